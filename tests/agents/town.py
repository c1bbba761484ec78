"""A town with one rig and one polecat on a real CLI, driven only through `gt`."""

import os
from contextlib import contextmanager
from pathlib import Path

from gastown._core.tmux.client import tmux
from gastown._core.town import find_town
from gastown.api._client import current_caller
from tests.agents.homes import PROTOCOL_CLIS
from tests.support.cli import gt
from tests.support.repos import make_remote
from tests.support.waiting import until

NAME = "ash"
HOUSE_RULE = "Indent with tabs."
_FILES = dict.fromkeys(("README.md", "CLAUDE.md", "AGENTS.md", "GEMINI.md"), HOUSE_RULE)
# Long enough for a CLI to start on a busy machine.
PATIENCE = 180


class Crew:
    def __init__(self, tmp, cli, files=_FILES):
        self.cli, self.origin = cli, make_remote(tmp / "origin.git", files)
        self.sandbox = None
        os.environ["GT_TOWN_ROOT"] = str(tmp / "my town")
        gt("install")
        gt("rig", "add", "shop", self.origin)
        self.set("witness.patrol_interval", "1s")
        self.set("refinery.mode", "review")
        self.set("refinery.verify", "skip")

    def set(self, key, value):
        gt("config", "set", key, value)

    def sling(self, text="Add a greeting.", *flags):
        slung = gt("sling", text, "--name", NAME, "--agent", self.cli, "--json", *flags).json
        self.sandbox, self.task = Path(slung["clone_path"]), slung["issue"]
        return slung

    def status(self):
        return gt("polecat", "status", NAME, "--json").json

    def screen(self):
        return gt("peek", NAME, expect=None).out

    def nudge(self, text):
        return gt("nudge", NAME, "-m", text, "--json").json["result"]

    def mail(self):
        return gt("mail", "inbox", "mayor", "--all", "--json").json

    def type(self, *keys):
        """As a person at its keyboard would."""
        target = f"={self.status()['session_name']}:"
        assert tmux(find_town(current_caller()), "send-keys", "-t", target, *keys).ok

    def approve(self):
        """Say yes to the permission dialog on its screen."""
        keys = ("y", "Enter") if self.cli in PROTOCOL_CLIS else ("Enter",)
        self.type(*("1",) if self.cli == "claude" else keys)

    def until(self, check):
        with self._explained():
            return until(check, PATIENCE, 0.2)

    def until_state(self, state):
        return self.until(lambda: (now := self.status())["state"] == state and now)

    def until_gone(self):
        self.until(lambda: not gt("polecat", "list", "--json").json)

    def let_patrols_pass(self, count):
        def patrols():
            return gt("witness", "status", "--json").json["patrols"]

        first = patrols()
        self.until(lambda: patrols() >= first + count)

    @contextmanager
    def _explained(self):
        try:
            yield
        except AssertionError:
            print(self.screen(), gt("polecat", "status", NAME, expect=None).out)
            print(
                *(
                    log.read_text()[-3000:]
                    for log in find_town(current_caller()).logs.glob("*witness*")
                )
            )
            raise
