"""The state of the whole town, and what in it waits for the person."""

from typing import TypedDict

from gastown.api._operation import Operation
from gastown.api._records import DaemonInfo, LimitInfo, PolecatInfo, RequestInfo, SwarmInfo


class AttentionInfo(TypedDict):
    """Something that waits for the person, with the command that settles it."""

    key: str
    kind: str
    severity: str
    subject: str
    detail: str
    command: str
    rig: str | None
    since: str | None
    mail: str | None
    spawn_id: str | None


class TmuxInfo(TypedDict):
    socket_path: str
    running: bool


class RefineryStatus(DaemonInfo):
    queue_length: int
    activity: str | None


class LoopBrief(TypedDict):
    """A loop that has not ended."""

    id: str
    state: str
    """One of running, waiting (for a model), frozen, paused (on a question) and interrupted."""
    goal: str
    checkout: str
    detached: bool
    pid: int | None
    iterations: int
    max_iterations: int
    kept: int
    step: str
    metrics: str
    waits_for: str | None
    waits_until: str | None


class CollisionInfo(TypedDict):
    """Commits of running polecats that do not merge, as the Witness last found them."""

    polecats: list[str]
    """Two that conflict with each other, or one that conflicts with the target."""
    target: str
    files: list[str]


class RigStatus(TypedDict):
    name: str
    state: str
    branch: str
    witness: DaemonInfo
    refinery: RefineryStatus
    polecats: list[PolecatInfo]
    queued_tasks: list[str]
    held_by_limits: dict[str, str]
    """The queued tasks that have no agent to start on, each with the time when it will have."""
    queue: list[RequestInfo]
    swarms: list[SwarmInfo]
    loops: list[LoopBrief]
    ended_in_last_day: dict[str, int]
    collisions: list[CollisionInfo]


class TownStatus(TypedDict):
    town: str
    needs_you: list[AttentionInfo]
    news: list[AttentionInfo]
    """Unread word of work that ended well, newest first. Nothing waits for it to be read."""
    tmux: TmuxInfo
    deacon: DaemonInfo
    limits: list[LimitInfo]
    rigs: list[RigStatus]


class RigMode(TypedDict):
    frozen: bool
    observe_only: bool
    max_running: int


class TaskBrief(TypedDict):
    text: str
    after: str | None
    """The tasks that it comes after, with commas between them."""


class Overview(TypedDict):
    """The town's status, with what else it takes to put it into words."""

    status: TownStatus
    read_at: float
    """In seconds since the epoch."""
    complete: bool
    """False if the database could not be read, so that no rig is listed."""
    modes: dict[str, RigMode]
    """By rig."""
    tasks: dict[str, TaskBrief]
    """The tasks that are under way or have a polecat, by id."""


class ShowStatus(Operation[Overview], effect="reads"):
    """Show the whole town or one rig. Of each task's text it gives only the start."""

    rig: str | None = None
