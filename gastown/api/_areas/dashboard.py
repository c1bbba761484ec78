"""All that one frame of the dashboard, or of a daemon's live view, shows."""

from typing import TypedDict

from gastown.api._areas.history import EventInfo
from gastown.api._areas.status import Overview
from gastown.api._operation import Operation
from gastown.api._records import DaemonInfo, TaskInfo


class Vitals(TypedDict):
    """What was measured of a polecat. Times are in seconds."""

    alive: bool
    quiet_for: float
    """Since its last progress."""
    next_action_in: float | None
    cpu_seconds: float
    measured_at: float
    """On the monotonic clock."""
    memory_bytes: int | None
    task_tokens: int | None


class MailBrief(TypedDict):
    id: str
    sender: str
    subject: str
    body: str
    sent_at: float
    read: bool


class EndedTask(TaskInfo):
    request: str | None
    """The id of its latest merge request."""


class Board(TypedDict):
    overview: Overview
    vitals: dict[str, Vitals]
    """By spawn id."""
    swarm_listings: dict[str, str]
    """Each swarm's tasks, grouped by outcome, by the swarm's id."""
    ended: list[EndedTask]
    """The latest tasks that ended or were blocked, newest first, with the start of each text."""
    mail: list[MailBrief]
    """The Mayor's latest, newest first."""
    events: list[EventInfo]
    """The latest, newest first."""


class ReadBoard(Operation[Board], effect="reads_locally"):
    """Read the whole town or one rig, with each polecat's use of memory and processor."""

    rig: str | None = None


class DaemonBoard(TypedDict):
    daemon: DaemonInfo
    patrol_interval: float
    overview: Overview
    """Of its rig, or of the whole town for the Deacon."""
    events: list[EventInfo]
    """The latest that it caused, oldest first."""


class ReadDaemonBoard(Operation[DaemonBoard], effect="reads_locally"):
    """Read how one daemon is doing, what it looks after, and what it did."""

    address: str
    most_events: int
