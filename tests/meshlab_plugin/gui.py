"""A real MeshLab on a virtual screen, driven by keys. Each step waits for its effect, never for a time."""

import html
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from PIL import ImageGrab

from shapefilters.io.scripts import write_script
from shapefilters.meshlab_plugin.build import has_build_tools
from tests.commands import command

PROGRAMS = ("meshlab", "Xvfb", "xdotool", "openbox")
PATIENCE = 300  # Seconds. Only a broken test waits this long.
_LOST = 20  # Seconds. A MeshLab that is still finishing a script may miss a key or a click.
# Without these, MeshLab calls its makers' server when it starts, and asks for a letter after 50 meshes.
SETTINGS = "[General]\nlastTimeMeshLabVersionCheckedOnStart=Fri Jan 1 2100\ndontRemindMeToSendEmail=true\n"


def can_run():
    return all(map(shutil.which, PROGRAMS)) and has_build_tools()


def home_environment(home):
    """The environment of a user with an empty home. Downloaded headers stay in the real cache."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    return kept | {"HOME": str(home), "XDG_CACHE_HOME": cache, "PATH": f"{home}/.local/bin:{kept['PATH']}"}


def manifest_in(home):
    return next(Path(home).glob(".local/share/**/shapefilters.json"))


def install(home, *, probes=True):
    """Install the plugin as a user does, in a home of its own."""
    done = command("plugin", "install", env=home_environment(home))
    assert done.returncode == 0, done.stdout + done.stderr
    if probes:
        subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("probes.py"), manifest_in(home)], check=True
        )


class Gui(ExitStack):
    """MeshLab with some files open, for the length of a `with` block."""

    def __init__(self, home, folder, files=()):
        super().__init__()
        self.environment, self.folder, self._seen = home_environment(home), Path(folder), 0
        self.environment["TMPDIR"] = str(home)  # A MeshLab that is ended by a signal leaves its folder.
        self.entries = json.loads(manifest_in(home).read_text())["entries"]
        self._output = self.folder / "meshlab-output.txt"
        for name in ("MeshLab_64bit", "MeshLab_64bit_fp", "MeshLab_64bit_dp"):
            (settings := Path(home, f".config/VCG/{name}.conf")).parent.mkdir(parents=True, exist_ok=True)
            settings.write_text(SETTINGS)
        try:
            self._open(files)
        except BaseException:
            self.close()
            raise

    def _open(self, files):
        screen = self._start(
            "Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x800x24"
        )
        self.environment["DISPLAY"] = f":{int(screen.stdout.readline())}"
        self._start("openbox", "--startup", "echo").stdout.readline()
        with self._output.open("w") as output:
            self.process = self._start("meshlab", *files, stdout=output, stderr=output)
        self.main = self.window(r"^MeshLab 20.*\[")
        self.version = self.xdotool("getwindowname", self.main).split()[1]
        if files:
            self.log_until("All files opened", count=len(files))

    def _start(self, *command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL):
        process = subprocess.Popen(
            command, env=self.environment, cwd=self.folder, stdout=stdout, stderr=stderr
        )
        self.enter_context(process)
        self.callback(process.terminate)
        return process

    def xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout.strip()

    def wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                state = "is still running" if self.process.poll() is None else "has ended"
                raise AssertionError(f"No {what}. MeshLab {state}, and wrote:\n{self.output()[-3000:]}")
            time.sleep(0.1)
        return found

    def find(self, title):
        return self.xdotool("search", "--onlyvisible", "--limit", 1, "--name", title)

    def window(self, title):
        """Wait for a window, and give it the keyboard."""
        return self.focus(self.wait(lambda: self.find(title), f"window '{title}'"))

    def opened(self, title, ask):
        """As `window`, for one that must be asked for. A busy MeshLab can lose a key or a click."""
        asked = -PATIENCE

        def found():
            nonlocal asked
            if not (window := self.find(title)) and time.monotonic() > asked + _LOST:
                ask()
                asked = time.monotonic()
            return window

        return self.focus(self.wait(found, f"window '{title}'"))

    def focus(self, window):
        """Give a window the keyboard. A floating dialog is none of the window manager's."""
        asked = "windowactivate", window, "windowfocus", window, "getwindowfocus"
        self.wait(lambda: self.xdotool(*asked) == window, "focus")
        return window

    def gone(self, title):
        self.wait(lambda: not self.find(title), f"end of window '{title}'")

    def keys(self, *keys):
        self.xdotool("key", "--delay", 4, *keys)

    def type(self, text):
        self.xdotool("type", "--delay", 2, "--", text)

    def screen(self):
        return ImageGrab.grab(xdisplay=self.environment["DISPLAY"])

    def output(self):
        return self._output.read_text(errors="replace")

    def log_until(self, pattern, count=1):
        """Wait for a line of MeshLab's log. Returns the lines up to it, since the last such call."""

        def ends():
            found = list(re.finditer(rf"^LOG: \d .*(?:{pattern}).*\n", self.output()[self._seen :], re.M))
            if len(found) >= count:
                return self._seen + found[count - 1].end()
            assert not self.find("^Filter Failure$"), self.dismiss_failure()
            return 0

        start, self._seen = self._seen, self.wait(ends, f"line '{pattern}'")
        return [
            html.unescape(line)
            for line in re.findall(r"^LOG: \d (.*)", self.output()[start : self._seen], re.M)
        ]

    def click(self, window, across, above_bottom):
        width, height = map(
            int, re.search(r"(\d+)x(\d+)", self.xdotool("getwindowgeometry", window)).groups()
        )
        self.xdotool(
            "mousemove", "--window", window, round(across * width), height - above_bottom, "click", 1
        )

    def choose(self, title, **values):
        """Pick a filter from the menu, and fill its dialog. A list takes the place of the item to pick."""
        is_empty = not re.search("LOG: 0 (All files|Applied)", self.output())
        enabled = [entry for entry in self.entries if not is_empty or entry["class"] == "MeshCreation"]
        entry = next(entry for entry in enabled if entry["title"] == f"Shape: {title}")
        top = [e["title"] for e in enabled if not e["group"]]
        top += dict.fromkeys(e["group"] for e in self.entries if e["group"])
        path = ["Down"] * top.index(entry["group"] or entry["title"])
        if entry["group"]:
            path += ["Right", *["Down"] * [e for e in enabled if e["group"] == entry["group"]].index(entry)]

        def pick():
            self.focus(self.main)
            self.keys("alt+l", "a", *path, "Return")

        if not entry["parameters"]:
            pick()
            return None
        dialog = self.opened(f"^Shape: {title}$", pick)
        self.keys(*["Tab"] * (1 if self.version == "2020.09" else 2))
        for parameter in entry["parameters"]:
            self.keys("Tab")
            if (value := values.pop(parameter["name"], None)) is None:
                continue
            if parameter["type"] in ("RichMesh", "RichEnum"):
                self.keys("Home", *["Down"] * (parameter["choices"] or range(99)).index(value))
            elif parameter["type"] == "RichBool":
                self.keys(*["space"] * (str(value).lower() != parameter["value"]))
            else:
                self.type(str(value))
        assert not values
        return dialog

    def press_apply(self, dialog):
        self.click(dialog, 0.75, 20)

    def close_dialog(self, dialog):
        title = self.xdotool("getwindowname", dialog)
        self.click(dialog, 0.25, 20)
        self.gone(f"^{title}$")

    def apply(self, title, **values):
        """Run a filter by menu and dialog. Returns its lines of the log."""
        if dialog := self.choose(title, **values):
            self.press_apply(dialog)
        *lines, _ = self.log_until(f"Applied filter:? Shape: {title} in")
        if dialog:
            self.close_dialog(dialog)
        return lines

    def dismiss_failure(self):
        """Close the message of a filter that failed. Returns the reason, which is in the log too."""
        self.window("^Filter Failure$")
        self.keys("Return")
        self.gone("^Filter Failure$")
        return self.log_until(" failed: ")[-1]

    def layers(self):
        """The layers by id, as a filter sees them."""
        self.worker = int(self.apply("Probe Dump")[-1].split()[-1])
        layers, self.current = pickle.loads((self.folder / "layers.pickle").read_bytes())
        return layers

    def _name_file(self, title, text):
        self.window(title)
        self.type(text)
        self.keys("Return")
        self.gone(title)

    def browse(self, dialog, title, name):
        """Choose a file by the button in a dialog's last field."""
        self.opened(title, lambda: self.click(dialog, 0.9, 122))
        self._name_file(title, str(self.folder / name))

    def _script_dialog(self, button, name):
        """Press Open or Save in the dialog of the current script, and name the file."""
        self.focus(self.main)
        self.keys("alt+l", *["Down"] * self._has_applied(), "Return")
        dialog = self.window("^Dialog$")
        self.click(dialog, {"Save": 0.07, "Open": 0.19}[button], 25)
        self._name_file(f"^{button} Filter Script File$", str(self.folder / name))
        return self.focus(dialog)

    def _has_applied(self):
        """Whether the menu's first entry, which repeats the last filter, is enabled."""
        return bool(re.search(r"LOG: 0 Applied filter", self.output()))

    def save_script(self, name):
        self._script_dialog("Save", name)
        self.keys("Escape")
        self.gone("^Dialog$")

    def open(self, name):
        self.focus(self.main)
        self.keys("ctrl+i")
        self._name_file("^Import Mesh", str(self.folder / name))
        self.log_until("All files opened")

    def replay(self, entries, *, wait=True):
        """Open and apply a script. Returns the lines of the log, for each of its filters."""
        write_script(self.folder / "replayed.mlx", entries)
        self.click(self._script_dialog("Open", "replayed.mlx"), 0.66, 25)
        return [self.log_until("Re-Applied filter")[:-1] for _ in entries if wait]
