"""The person's terminal: an 80x24 pane of a tmux of its own, which is not the town's."""

import shlex
import subprocess

from tests.support.cli import INSTALLED
from tests.support.waiting import until


class Terminal:
    def __init__(self, folder):
        self._socket = folder / "person.sock"

    def _tmux(self, *args):
        argv = ["tmux", "-u", "-S", self._socket, "-f", "/dev/null", *args]
        return subprocess.run(argv, capture_output=True, text=True, timeout=60).stdout

    def start(self, *args):
        command = f"{shlex.join([INSTALLED, *args])}; echo exit $?; sleep 1000"
        self._tmux("new-session", "-d", "-x", "80", "-y", "24", command)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def sees(self, text):
        return until(
            lambda: text in (screen := self._tmux("capture-pane", "-p")) and screen, 120, 0.2
        )
