"""Any command whose inputs the person has named. All that it makes is kept."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gastown._core.system.git import git
from polecat._warm.recipes.recipe import Kept, Recipe, Unfit
from polecat._warm.trees import stamps_of


class Named(Recipe):
    kind = "set-up"
    probe = "python3 --version; node --version"

    def __init__(self, command: str, patterns: Sequence[str]) -> None:
        super().__init__(command)
        self.patterns = patterns

    def inputs(self, worktree: Path) -> Iterator[Path]:
        for pattern in self.patterns:
            if not (found := list(worktree.glob(pattern))):
                raise Unfit(f"nothing matches '{pattern}' of polecat.setup_inputs")
            yield from found

    def fill(self, worktree: Path, run: Callable[[str], None]) -> Kept:
        before, changed = stamps_of(worktree), _changed(worktree)
        run(self.command)
        if edited := _changed(worktree) - changed:
            raise Unfit(f"it changes {min(edited)}, which git tracks")
        after = stamps_of(worktree)
        touched = {name for name in before if after.get(name) != before[name]}
        if edited := touched - _listed(worktree, "ls-files", "-z", "--recurse-submodules"):
            raise Unfit(f"it changes {min(edited)}, which was there already")
        added = after.keys() - before.keys()
        return Kept(sorted(name for name in added if os.path.dirname(name) not in added))


def _changed(worktree: Path) -> set[str]:
    return _listed(worktree, "diff", "--name-only", "-z", "--ignore-submodules=none", "HEAD", "--")


def _listed(worktree: Path, *args: str) -> set[str]:
    return set(git(worktree, *args).split("\0")) - {""}
