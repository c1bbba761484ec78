"""A real project in a folder of its own, to be set up by hand or given to a town."""

import itertools
import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

from gastown._core.rigs.detect_commands import detect_commands
from gastown._core.system.removal import remove_tree
from polecat._warm.entries import entries_in
from polecat._warm.spares import has_spare
from polecat._warm.spent import spent_in
from tests.bench.meters import run
from tests.projects.developer import shell
from tests.projects.sources import developers_machine, from_npm, from_pypi
from tests.released.releases import unpack
from tests.support.isolation import end_processes_of, private_environment
from tests.support.private_copy import PrivateCopy
from tests.support.repos import git
from tests.support.waiting import until

TASKS = 8
_IGNORES = "printf '%s\\n' .venv node_modules __pycache__ '*.egg-info' '*.so' build > .gitignore"
_AGENT = """
touch "$GT_TOWN_ROOT.marks/$GT_POLECAT.started"
sleep 0.6; until [ -e "$GT_TOWN_ROOT.marks/go" ]; do sleep 0.2; done
echo "$GT_BRANCH" > "$GT_POLECAT-$$.txt"; git add "$GT_POLECAT-$$.txt"; git commit -qm 'Add a line'
touch "$GT_TOWN_ROOT.marks/$GT_POLECAT.done"; gt done; sleep 1000
"""


@dataclass(frozen=True)
class _Project:
    name: str
    unpack: Callable[[Path], None]
    prepare: str = ""
    test: str = ""
    """In place of the detected command, which would also ask a server about vulnerabilities."""


PROJECTS = {
    # Its requirements pin an earlier release of itself, for its documentation.
    "pip": _Project(
        "Jinja", partial(from_pypi, "jinja2", "3.1.6"), "sed -i /^jinja2==/d requirements/dev.txt"
    ),
    "uv": _Project("MarkupSafe", partial(from_pypi, "markupsafe", "3.0.3")),
    "npm": _Project(
        "minimist",
        partial(from_npm, "minimist", "1.2.8"),
        "npm install --silent --package-lock-only --ignore-scripts",
        "npm run tests-only",
    ),
    "pnpm": _Project(
        "minimist",
        partial(from_npm, "minimist", "1.2.8"),
        "pnpm install --silent --lockfile-only --ignore-scripts",
        "pnpm run tests-only",
    ),
}


@contextmanager
def workshop(tool):
    folder = Path(tempfile.mkdtemp(prefix="gt-bench-", dir="/tmp")).resolve()
    try:
        with mock.patch.dict(os.environ, private_environment(folder), clear=True):
            os.environ.update(developers_machine(folder))
            yield Workshop(folder, tool)
    finally:
        end_processes_of(folder / "home")
        remove_tree(folder)


class Workshop:
    def __init__(self, folder, tool):
        self.folder, self._tool, project = folder, tool, PROJECTS[tool]
        self.checkout, self._numbers = folder / "project", itertools.count()
        project.unpack(self.checkout)
        self.run(f"{_IGNORES}\n{project.prepare}\ngit init -q; git add -A; git commit -qm Start")
        detected = detect_commands(self.checkout)
        self.set_up, self.test = detected.setup, project.test or detected.test

    def __str__(self):
        return f"{PROJECTS[self._tool].name} ({self._tool})"

    def run(self, script, folder=None):
        return shell(folder or self.checkout, script)

    def check_out(self):
        worktree = self.folder / f"by-hand-{next(self._numbers)}"
        git(self.checkout, "worktree", "add", "-q", "--detach", worktree)
        return worktree

    def by_hand(self):
        worktree = self.check_out()
        self.run(self.set_up, worktree)
        return worktree

    def copy_by_hand(self, ready, own_part=""):
        """A virtual environment's pip would install in the original, so its scripts are mended."""
        worktree = self.check_out()
        if (ready / ".venv").exists():
            scripts = "$(grep -lI ^ .venv/bin/*)"
            self.run(f"cp -a {ready}/.venv .; sed -i s,{ready}/,$PWD/, {scripts}", worktree)
        else:
            self.run(f"cp -a {ready}/node_modules .", worktree)
        self.run(own_part, worktree)
        return worktree

    @contextmanager
    def town(self, *, released=False):
        python, root = Path(sys.executable), self.folder / f"town-{next(self._numbers)}"
        if released:
            copy = PrivateCopy(self.folder / "released")
            copy.install(source=unpack("0.1.0", self.folder / "released-source"))
            python = copy.python
        try:
            yield BenchTown(self, python, root)
        finally:
            end_processes_of(self.folder / "home")


class BenchTown:
    def __init__(self, shop, python, root):
        self._shop, self._python, self._root = shop, python, root
        self._marks, agent = root.with_suffix(".marks"), root.with_suffix(".sh")
        self._marks.mkdir()
        agent.write_text(_AGENT)
        git(shop.folder, "clone", "-q", "--bare", shop.checkout, origin := f"{root}.git")
        self.gt("install")
        self.gt("rig", "add", "shop", origin)
        for key, value in (
            ("polecat.agent", f"sh {agent}"),
            ("polecat.setup_command", shop.set_up),
            ("refinery.test_command", shop.test),
        ):
            self.gt("config", "set", "--rig", "shop", key, value)
        self.gt("up")

    def gt(self, *args):
        env = ("env", f"--chdir={self._marks}", f"GT_TOWN_ROOT={self._root}")
        return run(*env, self._python, "-P", "-m", "gastown", *args)

    def own_part(self):
        return entries_in(self._root / "shop/.warm")[0].manifest.own_part

    def start_eight(self):
        """Return the seconds until all their agents run, and see the tasks to their end."""
        start = self._begin(go=False)
        self._sling_eight()
        seconds = self._marked("started", TASKS) - start
        (self._marks / "go").touch()
        self._landed(TASKS, start)
        self._settle()
        return seconds

    def land_eight(self):
        start = self._begin(go=True)
        self._sling_eight()
        return self._landed(TASKS, start) - start

    def one_task(self):
        """Return the seconds until its agent runs, and those from `gt done` until it has landed."""
        start = self._begin(go=False)
        self.gt("sling", "Add a line", "shop")
        started = self._marked("started", 1)
        self._settle(polecats=1)  # A real agent works for longer than the next spare takes.
        (self._marks / "go").touch()
        times = started - start, self._landed(1, start) - self._marked("done", 1)
        self._settle()
        return times

    def _sling_eight(self):
        self.gt("swarm", "create", "eight", *(f"Add line {n}" for n in range(TASKS)))

    def _begin(self, *, go):
        for mark in self._marks.iterdir():
            mark.unlink()
        if go:
            (self._marks / "go").touch()
        return time.time()

    def _marked(self, what, count):
        until(lambda: len(list(self._marks.glob(f"*.{what}"))) >= count, 1800, 0.2)
        return max(mark.stat().st_mtime for mark in self._marks.glob(f"*.{what}"))

    def _landed(self, count, since):
        query = f"SELECT updated_at FROM task WHERE status = 'merged' AND updated_at > {since}"
        until(lambda: len(self._ask(query)) >= count, 1800, 0.2)
        return max(self._ask(query))[0]

    def _settle(self, polecats=0):
        def is_quiet():
            cache = self._root / "shop/.warm"
            live = self._ask("SELECT 1 FROM polecat WHERE phase != 'removed'")
            is_tidy = not (spent_in(cache) or any(cache.glob("scratch-*")))
            return len(live) == polecats and is_tidy and has_spare(entries_in(cache)[0])

        until(is_quiet, 300, 0.2)
        os.sync()

    def _ask(self, query):
        with closing(sqlite3.connect(self._root / ".gt/town.db", timeout=60)) as database:
            return database.execute(query).fetchall()
