"""What is known of the open work at one moment. All times are wall times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from deacon._overview.attention import AttentionItem
from gastown._core.daemon.health import Health
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest, QueueProgress
from witness._patrol.cases import Case


@dataclass(frozen=True)
class PolecatFacts:
    id: str
    task_id: str
    case: Case | None
    """None if it is too new to have been assessed."""
    changed_at: float
    """When something last happened to it."""


@dataclass(frozen=True)
class RigFacts:
    name: str
    settings: Settings
    frozen: bool
    parked: bool
    witness: Health
    refinery: Health
    tasks: Sequence[Task]
    """Those that have not ended."""
    polecats: Sequence[PolecatFacts]
    requests: Sequence[MergeRequest]
    """The open ones."""
    progress: QueueProgress
    resumed_at: float = 0.0
    """When it was last thawed, or its settings changed. Nothing can be late from before that."""
    starts_moved_at: float = 0.0
    """When a task last started, or something happened that may let one start."""
    queue_moved_at: float = 0.0
    """When a request last got an outcome, or something happened that may let one have it."""
    fruitless_restarts: int = 0
    """How often the Refinery has had to be restarted since then."""
    held_by_limits: Mapping[str, float] = field(default_factory=dict)
    """The queued tasks that have no agent to start on, each with the time when it will have."""


@dataclass(frozen=True)
class Facts:
    now: float
    deacon: Health
    settings: Settings
    """The town's own, which the Deacon goes by."""
    rigs: Sequence[RigFacts]
    awaited: Mapping[str, Task]
    """The tasks that queued ones come after, by id."""
    listed: Mapping[str, AttentionItem]
    """What is in the status already, by key."""
    woke_at: float = 0.0
    """When the machine last woke, or its clock was set. Nothing can be late from before that."""

    def settings_of(self, daemon: Health, rig: RigFacts) -> Settings:
        return rig.settings if daemon.daemon.rig else self.settings
