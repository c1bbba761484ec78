"""A rig on a forge, with the test as its agents, and its queue and follower run in this process."""

import os
import time
from pathlib import Path

from gastown._core.settings.load import load_settings
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import MergeRequest
from polecat._lifecycle.spawn import dispatch
from refinery._queue.pulls.follower import Follower
from refinery._queue.queue import Queue
from tests.support.cli import gt
from tests.support.repos import commit, git
from tests.support.town import IDLE

RIG, POLL = "store", 30


def add_rig(town, world, source):
    town.rig = RIG
    gt("rig", "add", RIG, source)
    (town.folder / "token").write_text(world.token)
    town.set(RIG, forge__kind=world.kind, forge__token_command=f"cat {town.folder}/token")
    town.set(RIG, refinery__mode="pr", refinery__verify="skip")
    town.set(RIG, refinery__test_command="! ls | grep bad")


def push_as_reviewer(folder, remote, branch, files):
    clone = folder / f"clone-{os.urandom(4).hex()}"
    git(folder, "clone", "-q", "--branch", branch, remote, clone)
    made = commit(clone, files, f"Suggest {', '.join(files)}")
    git(clone, "push", "-q", "origin", branch)
    return made


class Desk:
    def __init__(self, town, world, source):
        self.t, self.town, self.world = town, town.town, world
        self.ahead = 0.0
        add_rig(town, world, source)
        self.restart()

    def restart(self):
        self.queue = Queue(self.town, RIG)
        self.follower = Follower(self.town, RIG, lambda: time.time() + self.ahead)

    def poll(self, times=1, after=POLL):
        """Each time is `after` seconds later."""
        for _ in range(times):
            self.ahead += after
            self.follower.advance()

    def sling(self, *flags, text="Do the task"):
        """Returns the sandbox."""
        command = ("sling", text, RIG, "--agent", self.t.script(IDLE), "--no-boot", "--json")
        slung = gt(*command, *flags).json
        self.task_id = slung["issue"]
        return Path(slung["clone_path"])

    def done(self, sandbox, files, summary="It is done."):
        commit(sandbox, files, f"Write {', '.join(files)}")
        gt("done", "-m", summary, cwd=sandbox)
        return git(sandbox, "rev-parse", "HEAD")

    def deliver(self):
        self.queue.advance()
        self.poll()

    def open(self, files=None, *flags, **options):
        """Take a new task as far as its pull request, and return the number of that."""
        self.done(self.sling(*flags, **options), files or {"a": "1\n"})
        self.deliver()
        return self.pull["number"]

    def rework(self):
        """Returns the sandbox of the next polecat."""
        self.t.patrol()
        spawned = dispatch(self.town, RIG, load_settings(self.town, RIG))
        return self.town.sandbox(RIG, spawned.polecat.name)

    def push(self, files, branch=None):
        branch = branch or self.pull["branch"]
        return push_as_reviewer(self.t.folder, self.world.remote, branch, files)

    @property
    def pull(self):
        return self.world.pulls()[-1]

    @property
    def task(self):
        return self.t.task(self.task_id)

    @property
    def request(self):
        rows = self.t.rows(MergeRequest, MergeRequest.task_id == self.task_id)
        return max(rows, key=lambda request: request.created_at)

    @property
    def stored(self):
        return self.t.rows(PullRequest, PullRequest.id == self.task_id)[0]

    @property
    def alerts(self):
        return [alert for alert in self.t.alerts() if not alert.resolved_at]

    def replies(self, number):
        return [text for _, text in self.world.said_on(number) if text.startswith("<!-- gt")]
