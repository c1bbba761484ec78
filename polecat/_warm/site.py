"""A worktree that is to be set up, and what is needed for that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gastown._core.environments.repoint import Repointer
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.user_commands import Outcome, run_command
from gastown._core.town import Town
from polecat._checkout.worktree import Likeness
from polecat._sandbox.worktree import hook_failure
from polecat._warm.entries import cache_of


@dataclass(frozen=True)
class Site:
    town: Town
    rig: Rig
    settings: Settings
    path: Path
    like: Likeness
    """What `make_worktree` was given."""
    own: Repointer
    env: Mapping[str, str]
    target: str
    """The branch that the work is to land on. Only its commits fill the cache."""
    check: Callable[[], None]
    """Raises an error if the worktree is no longer wanted."""

    @property
    def cache(self) -> Path:
        return cache_of(self.town, self.rig.name)

    def tell(self, line: str) -> None:
        self.town.caller.listener.show_output(line)

    def run(self, command: str, job: str, *, lasting: bool, shown: bool = True) -> Outcome:
        """Run a part of the set-up. Raise an error if it was cut short, and so says nothing."""
        command = self.own.command(command, may_copy=True)
        if shown:
            self.tell(f"Setting up: {command}")
        outcome = run_command(
            command,
            cwd=self.path,
            env=self.env,
            timeout=self.settings.polecat.setup_timeout,
            job_id=job,
            leave_running=lasting,
            echo=self.tell if shown else None,
        )
        if outcome.timed_out or outcome.code < 0:
            raise hook_failure("set-up", command, outcome, self.settings)
        return outcome
