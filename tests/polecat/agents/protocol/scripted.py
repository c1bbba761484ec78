"""Sets up the scripted protocol agent, and reads what it was told."""

import json
import shlex
import sys
from pathlib import Path
from textwrap import dedent

from gastown._core.settings.load import load_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.polecats import Polecat
from gastown._core.store.tables.rigs import Rig
from polecat._agents.registry import load_agent
from polecat._state.polecats import pane_of, workplace_of
from tests.support import protocol_agent
from tests.support.cli import gt
from tests.support.waiting import until


def command_line(source):
    script = Path.home() / "script.py"
    script.write_text(dedent(source))
    return shlex.join([sys.executable, "-S", protocol_agent.__file__, str(script)])


def settings_with(agents, **refinery):
    return Settings.model_validate({"agents": agents, "refinery": refinery})


def logged(key):
    """The entries of the agent's own log that have this key."""
    file = Path.home() / "agent.jsonl"
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [entry for entry in map(json.loads, lines) if key in entry]


def heard():
    return [entry["heard"] for entry in logged("heard")]


def choices():
    return [(entry["asked"], entry["choice"]) for entry in logged("asked")]


class Slung:
    def __init__(self, town, source):
        town.set(agents__scripted__acp=command_line(source))
        gt("sling", "Do the task", "--agent", "scripted", "--no-boot")
        self.town, self.name = town, town.rows(Polecat)[-1].name
        self.agent = load_agent("scripted", load_settings(town.town, town.rig))

    @property
    def seat(self):
        """Its workplace and its pane."""
        town, polecat = self.town.town, self.town.polecat(self.name)
        return workplace_of(town, self.town.rows(Rig)[0], polecat), pane_of(town, polecat)

    def read(self):
        return self.agent.read(*self.seat, "")

    def wait(self, activity, holds=lambda reading: True):
        def reading():
            assert not self.seat[1].dead, gt("peek", self.name).out
            found = self.read()
            return found.activity == activity and holds(found) and found

        return until(reading, step=0.1)

    def keys(self, *keys):
        self.town.tmux("send-keys", "-t", self.seat[1].id, *keys)

    def wait_shown(self, text):
        until(lambda: text in gt("peek", self.name).out, step=0.1)
