"""Tries merges of commits from several repositories, and writes to none of them."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gastown._core.system.git import NO_HOOKS, git, try_git
from witness._collisions.overlap import fork_points

_TIMEOUT = 30.0
_PLAIN_MERGES = ("unspecified", "set", "unset", "text", "binary")


class Work(NamedTuple):
    fork: str
    """The latest commit of the target that the branch has."""
    changes: dict[str, str]
    """For each file changed since then, its old and new mode and blob."""


class Trial:
    """Runs git in the rig's repository, so that nothing in a polecat's settings is obeyed."""

    def __init__(self, rig_repo: Path, scratch: Path) -> None:
        self._repo, self._scratch = rig_repo, scratch
        self._moves: dict[tuple[str, str], frozenset[str]] = {}
        self._indexed = ""
        self._env = {
            "GIT_OBJECT_DIRECTORY": str(scratch / "objects"),
            "GIT_INDEX_FILE": str(scratch / "index"),
            # A partial clone would otherwise fetch what it lacks.
            "GIT_ALLOW_PROTOCOL": "none",
        }
        (scratch / "objects/info").mkdir(parents=True)
        self.borrow()

    def borrow(self, *repos: Path) -> None:
        """Read the objects of these repositories from now on, besides the rig's."""
        lines = (os.fsencode(f"{repo / 'objects'}\n") for repo in (self._repo, *repos))
        (self._scratch / "objects/info/alternates").write_bytes(b"".join(lines))

    def work(self, target: str, tips: Collection[str]) -> dict[str, Work]:
        """Return what each tip has changed since it left the target.

        Git runs twice for all of them, since starting it costs more than a small diff does.
        """
        listed = self._run("rev-list", "--parents", *tips, f"^{target}", "--").splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, listed)}
        found = {tip: Work(self._fork(target, tip, fork_points(tip, parents)), {}) for tip in tips}
        pairs = "".join(f"{tip} {work.fork}\n" for tip, work in found.items() if tip != work.fork)
        words = iter(self._diff("--stdin", "--raw", stdin=pairs.encode()))
        changes: dict[str, str] = {}
        for word in words:
            if word.startswith(":"):
                changes[next(words)] = word
            else:
                changes = found[word].changes
        return found

    def _fork(self, target: str, tip: str, candidates: set[str]) -> str:
        if len(candidates) == 1:
            return candidates.pop()
        return target if target in candidates else self._run("merge-base", target, tip)

    def moved(self, old: str, new: str) -> frozenset[str]:
        """Return the files in which two commits of the target differ."""
        if old == new:
            return frozenset()
        if (old, new) not in self._moves:
            self._moves[old, new] = frozenset(self._diff("--name-only", old, new))
        return self._moves[old, new]

    def conflicts(self, one: str, other: str, target: str) -> list[str]:
        """Return the files that conflict in a merge. There are none if git cannot try it."""
        command = "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other
        merged = try_git(self._repo, *command, extra_env=self._env, timeout=_TIMEOUT)
        files = [name for name in merged.text.split("\0")[1:] if name]
        return self._without_drivers(files, target) if merged.code == 1 and files else []

    def _without_drivers(self, files: Sequence[str], target: str) -> list[str]:
        """Leave out the files with a merge driver, such as `union`, which only a checkout uses."""
        if self._indexed != target:
            self._run(*NO_HOOKS, "-c", "core.splitIndex=false", "read-tree", target)
            self._indexed = target
        names = os.fsencode("\0".join(files))
        words = self._words("check-attr", "--cached", "-z", "--stdin", "merge", stdin=names)
        drivers = zip(words[::3], words[2::3], strict=True)
        return [name for name, driver in drivers if driver in _PLAIN_MERGES]

    def _diff(self, *args: str, stdin: bytes | None = None) -> list[str]:
        options = "-r", "-z", "--no-renames", "--ignore-submodules=none"
        return self._words("diff-tree", *options, *args, "--", stdin=stdin)

    def _words(self, *args: str, stdin: bytes | None = None) -> list[str]:
        return self._run(*args, stdin=stdin).split("\0")[:-1]

    def _run(self, *args: str, stdin: bytes | None = None) -> str:
        return git(self._repo, *args, extra_env=self._env, stdin=stdin, timeout=_TIMEOUT)


@contextmanager
def trial_in(rig_repo: Path) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory(prefix="gt-") as scratch:
        yield Trial(rig_repo, Path(scratch))
