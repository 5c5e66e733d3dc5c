#!/usr/bin/env bash
# Runs shapefilters from this checkout, after installing whatever it still needs.
#   ./shapefilters.sh ARGUMENT...          as the shapefilters command
#   ./shapefilters.sh test [ARGUMENT...]   the tests, with pytest's arguments
# The Python environment is .venv, or the folder in SHAPEFILTERS_VENV.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
venv=${SHAPEFILTERS_VENV:-$root/.venv}

packages=(libgl1 libopengl0)
python3 -c "import ensurepip" 2>/dev/null || packages+=(python3 python3-venv)
extras=""
if [ "${1:-}" = test ]; then
    extras="[test]"
    # A browser for the report; MeshLab, a screen and build tools for the menu.
    packages+=(chromium meshlab xvfb xauth xdotool openbox libgl1-mesa-dri)
    packages+=(g++ pkg-config qtbase5-dev libqt5opengl5-dev libglew-dev libeigen3-dev)
    packages+=(r-base-core r-cran-vegan) # The peer of the statistics.
fi

if command -v apt-get >/dev/null; then
    missing=()
    for package in "${packages[@]}"; do
        dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing+=("$package")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        echo "Installing system packages: ${missing[*]}" >&2
        as_root=(env DEBIAN_FRONTEND=noninteractive)
        [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
        "${as_root[@]}" apt-get update -qq >&2
        "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    fi
fi

stamp="$venv/installed$extras"
if ! cmp -s "$root/setup.cfg" "$stamp"; then
    echo "Installing Python packages into $venv" >&2
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --editable "$root$extras" >&2
    cp "$root/setup.cfg" "$stamp"
fi

export PATH="$venv/bin:$PATH"
if [ -n "$extras" ]; then
    cd "$root"
    exec pytest --numprocesses auto --maxprocesses 4 --dist loadgroup "${@:2}"
fi
exec shapefilters "$@"
