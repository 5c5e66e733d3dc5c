#!/usr/bin/env bash
# Runs the plugin's tests against MeshLab 2025.07, with the project installed as a wheel.
# Needs root and debootstrap. FOLDER gets a Debian sid of about 4 GB, which later runs reuse.
#   sudo tests/meshlab_plugin/in_sid.sh FOLDER
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
sid=$(realpath -m "${1:?Name a folder for Debian sid.}")

[ -x "$sid/usr/bin/apt-get" ] || debootstrap --variant=minbase sid "$sid"
# The same way to the network as outside: proxies, certificates and apt's settings.
cp -L /etc/resolv.conf /etc/hosts "$sid/etc/"
apt-config dump Acquire | grep -i 'proxy\|::check-' > "$sid/etc/apt/apt.conf.d/99outside" || true
install -D /etc/ssl/certs/ca-certificates.crt "$sid/outside.crt"

rm -rf "$sid/project" && mkdir "$sid/project"
git -C "$project" ls-files -zco --exclude-standard | tar -C "$project" --ignore-failed-read --null -T - -c | tar -C "$sid/project" -x

unshare --mount --pid --fork bash -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" \
    env -i HOME=/root PATH=/venv/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 PIP_CERT=/outside.crt bash -e' "$sid" <<'INSIDE'
apt-get update -qq
# Debian's MeshLab does not depend on the libraries in the last line, but its own plugins need them.
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    meshlab xvfb xdotool openbox libgl1-mesa-dri python3-venv \
    g++ pkg-config qtbase5-dev libqt5opengl5-dev libglew-dev libeigen3-dev \
    libgomp1 libmuparser2v5 lib3ds-1-3 libopenctm1 libqhull-r8.0 < /dev/null
python3 -m venv /venv
cd /project
pip install --quiet . pytest pytest-xdist
pytest tests/meshlab_plugin < /dev/null
INSIDE
