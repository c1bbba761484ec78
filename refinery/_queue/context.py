"""What one round of the queue works with, and the ways in which it is cut short."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from gastown._core.caller import RUN_MARKER
from gastown._core.errors import GtError
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import NETWORK_TIMEOUT
from gastown._core.system.process_table import Marker
from gastown._core.system.processes import end_processes
from gastown._core.town import Town
from polecat._state.requests import progress_of
from refinery._gates.verdict_cache import fingerprint
from refinery._queue.environments import environment_of


class Interrupted(Exception):
    """The round's work is out of date. The queue starts again from the database and git."""


class Obstacle(GtError):
    """Something that the person must clear away. `command`, if any, does so or shows it."""

    def __init__(self, message: str, hint: str, command: str) -> None:
        super().__init__(message, hint)
        self.command = command


class Refused(Obstacle):
    """A push, a hook or signing failed, so one request waits. Other errors pause the queue."""

    def __init__(self, kind: str, message: str, hint: str, command: str = "") -> None:
        super().__init__(message, hint, command)
        self.kind = kind
        """Refusals of one kind share an alert."""


class RunCanceller:
    """Lets another thread end a test run and have its result discarded."""

    def __init__(self, town: Town, rig: str) -> None:
        # Every Refinery of a rig uses this marker, so it can end its predecessor's test runs.
        self.marker: Marker = (RUN_MARKER, fingerprint(str(town.root), rig)[:16])
        self._town, self._rig = town, rig
        self.under_test: frozenset[str] = frozenset()
        self._cancelled = self._for_good = False
        self._lock = threading.Lock()

    def cancel(self, *, for_good: bool = False) -> None:
        with self._lock:
            self._cancelled, self._for_good = True, self._for_good or for_good
            end_processes(self.marker)

    def reset(self) -> bool:
        """Clear a cancellation. Return False if the Refinery is shutting down."""
        with self._lock:
            self._cancelled = self._for_good
            return not self._cancelled

    def check(self) -> None:
        # With no database nobody cancels a frozen run, and its timeout must not count as a result.
        if self._cancelled or self._town.is_frozen(self._rig):
            raise Interrupted


@dataclass
class RoundContext:
    town: Town
    rig: Rig
    settings: Settings
    canceller: RunCanceller
    branch: str
    """The target that this round lands on. All of its requests have that target."""
    target: str = ""
    """The target's commit when the round began."""
    _environments: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def repo(self) -> Path:
        return self.town.repo(self.rig.name)

    @property
    def worktree(self) -> Path:
        return self.town.rig_dir(self.rig.name) / "refinery" / "rig"

    @property
    def rules(self) -> str:
        return _rules_of(self.settings)

    def check_rules(self) -> None:
        """Raise `Interrupted` if the gates' settings or the rig's source changed in this round."""
        with reading(self.town) as db:
            if db.need(Rig, self.rig.name).url != self.rig.url:
                raise Interrupted
        if _rules_of(last_good_settings(self.town, self.rig.name)[0]) != self.rules:
            raise Interrupted

    def env(self, request: MergeRequest) -> dict[str, str]:
        """Return a request's environment. It is cached, as its file is deleted on merging."""
        if request.id not in self._environments:
            self._environments[request.id] = environment_of(self.town, request)
        return self._environments[request.id]

    def step(self, activity: str, limit: float = 3 * NETWORK_TIMEOUT) -> None:
        self.canceller.check()
        self.report(activity, limit)
        self.canceller.check()  # The report may have waited long for the database.

    def report(self, activity: str, limit: float) -> None:
        """Record progress for the Witness, and how many seconds the next step may take."""
        with writing(self.town) as db:
            progress = progress_of(db, self.rig.name)
            progress.steps, progress.activity, progress.limit = progress.steps + 1, activity, limit
            db.add(progress)


def _rules_of(settings: Settings) -> str:
    """Return a fingerprint of the settings that decide whether a candidate passes."""
    refinery = settings.refinery.model_dump(exclude={"patrol_interval", "batch_size", "pr_command"})
    set_up = settings.polecat.setup_command, *settings.polecat.setup_inputs
    return fingerprint(refinery, settings.verify.model_dump(), *set_up)
