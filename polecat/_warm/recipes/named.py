"""Any command whose inputs the person has named. All that it makes is kept."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gastown._core.system.git import git
from polecat._warm.recipes.recipe import Kept, Recipe, Unfit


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
        before, changed = _untracked(worktree), _changed(worktree)
        run(self.command)
        if edited := _changed(worktree) - changed:
            raise Unfit(f"it changes {min(edited)}, which git tracks")
        return Kept(sorted(_untracked(worktree) - before))


def _untracked(worktree: Path) -> set[str]:
    """Ignored files too. A folder that holds nothing of git's is one entry."""
    return _listed(worktree, "ls-files", "-z", "--others", "--directory")


def _changed(worktree: Path) -> set[str]:
    return _listed(worktree, "diff", "--name-only", "-z", "--ignore-submodules=none", "HEAD", "--")


def _listed(worktree: Path, *args: str) -> set[str]:
    return {name.rstrip("/") for name in git(worktree, *args).split("\0") if name}
