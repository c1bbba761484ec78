"""What has happened: the event log, and the story of one task or polecat."""

from collections.abc import Sequence
from typing import Any, TypedDict

from gastown.api._areas.status import AttentionInfo
from gastown.api._operation import Operation
from gastown.api._records import PolecatInfo, TaskInfo


class EventInfo(TypedDict):
    id: int
    time: str
    kind: str
    actor: str
    rig: str | None
    polecat: str | None
    issue: str | None
    reason: str
    details: dict[str, Any]


class WorkPlace(TypedDict):
    """A place that has some of a task's work, with a command to get at it."""

    where: str
    command: str


class Story(TypedDict):
    task: TaskInfo
    polecat: str | None
    """The address of the polecat that was asked about. None if the task was."""
    events: list[EventInfo]
    now: str | None
    """How the Witness assesses the polecat, while there is one."""
    asker: PolecatInfo | None
    """That polecat, if it has a permission dialog open."""
    last_screen: str
    work: list[WorkPlace]


class TellStory(Operation[Story], effect="reads"):
    """Tell the story of a task, of a merge request's task, or of the last polecat of a name."""

    subject: str
    rig: str | None = None


class Recovery(TypedDict):
    about: str
    """A task's id, a rig's name, or "town"."""
    times: dict[str, int]
    """How often each kind of recovery happened, by its description."""


class TaskOutcome(TypedDict):
    task: TaskInfo
    state: str
    """The task's status, or "held" if its request is."""
    marks: list[str]
    """Such as "untested", for each gate that its merged work did not pass through."""
    needs: list[AttentionInfo]


class Summary(TypedDict):
    tasks: list[TaskOutcome]
    """Those that ended in the time, and those that are open, oldest first."""
    needs: list[AttentionInfo]
    """What waits for the person now, other than for one of `tasks`."""
    recovered: list[Recovery]
    news: list[EventInfo]
    """Outcomes that belong to no task, such as a loop's."""


class Feed(TypedDict):
    events: list[EventInfo]
    summary: Summary | None


class ReadFeed(Operation[Feed], effect="reads_locally"):
    """List events, oldest first."""

    rig: str | None = None
    polecat: str | None = None
    task: str | None = None
    kinds: Sequence[str] = ()
    """Each matches the kinds that start with it."""
    since: float | None = None
    """In seconds since the epoch."""
    routine: bool = False
    """Include the steps that always come with an event that says more."""
    limit: int = 0
    """Give only the latest so many. 0 gives all."""
    after: int = 0
    """Give only those with a higher id."""
    summarize: bool = False
    """Add what it all came to, whatever `kinds`, `limit` and `after` say."""
