"""What every recipe says about its set-up command."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path


class Unfit(Exception):
    """A copy of this set-up's result might differ from a fresh one. The text says why."""


@dataclass(frozen=True)
class Kept:
    """What is kept of a set-up, and how a copy of it is completed."""

    outputs: list[str]
    """Files and folders, by their paths in the worktree."""
    own_part: str = ""
    """The command that builds and installs the project itself."""
    facts: list[str] = field(default_factory=list)
    """What `Recipe.facts` must find once that has run."""


class Recipe(ABC):
    kind: str
    patterns: Sequence[str] = ()
    """The files of the project that the result depends on."""
    user_files: Sequence[str] = ()
    """The same in the home folder."""
    probe: str
    """A command that prints which versions of the tools are used."""

    def __init__(self, command: str) -> None:
        self.command = command

    def inputs(self, worktree: Path) -> Iterator[Path]:
        for pattern in self.patterns:
            yield from worktree.glob(pattern)

    @abstractmethod
    def fill(self, worktree: Path, run: Callable[[str], None]) -> Kept:
        """Install the dependencies with `run`, and leave nothing of the project among them."""

    def facts(self, worktree: Path) -> list[str]:
        """Return what the project's own part says about dependencies, beyond the inputs."""
        return []
