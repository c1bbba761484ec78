"""Polecats with commits, a target that moves, and a `CollisionWatch` on a fake clock."""

from pathlib import Path

from gastown._core.daemon.work import CycleContext
from gastown._core.rigs.repo import fetch_target
from gastown._core.settings.load import load_settings
from gastown._core.store.tables.polecats import Nudge
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.run import subprocesses_started
from tests.support.cli import gt
from tests.support.repos import commit, git
from tests.support.stand_in import install_claude
from tests.support.town import IDLE
from witness._collisions.pace import CollisionWatch
from witness._patrol.cases import current_cases

INTERVAL = 300.0


class Scene:
    """It stands in for the daemon's workers too, and runs each job at once."""

    def __init__(self, town):
        self.town, self.rig, self.now = town, town.rig, 0.0
        self.seed = town.origin.with_suffix(".seed")
        self.looks = self.programs = 0
        install_claude(town)
        self.restart()

    def restart(self):
        self.watch = CollisionWatch(self.town.town, self.rig, lambda: self.now)

    def polecat(self, name, files=None, *flags, agent=IDLE):
        flags = "--name", name, "--agent", agent, "--rig", self.rig, "--no-boot", "--json", *flags
        sandbox = Path(gt("sling", "Do the task", *flags).json["clone_path"])
        if files:
            commit(sandbox, files)
        return sandbox

    def land(self, files):
        commit(self.seed, files)
        git(self.seed, "push", "-q", "origin", "main")
        fetch_target(self.town.town, self.town.rows(Rig)[0], "main")

    def cycle(self, after=INTERVAL, *, scheduled=True):
        """Sets `looks` and `programs` to how many the watch started in this cycle."""
        self.now += after
        settings = load_settings(self.town.town, self.rig)
        cases = current_cases(self.town.town, self.rig, settings)
        tips = {case.polecat.id: case.seen.commit for case in cases}
        self.looks, before = 0, subprocesses_started()
        wait = self.watch.start_if_due(CycleContext(settings, scheduled, None, self), tips)
        self.programs = subprocesses_started() - before
        return wait

    def start(self, _, job):
        self.looks += 1
        job()
        return True

    def shown(self):
        (rig,) = [each for each in gt("status", "--json").json["rigs"] if each["name"] == self.rig]
        return {" ".join(each["polecats"]): each["files"] for each in rig["collisions"]}

    def messages(self):
        return [nudge for nudge in self.town.rows(Nudge) if nudge.topic == "conflict"]
