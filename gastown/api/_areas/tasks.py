"""Handing out tasks, and looking at, editing, cancelling and retrying them."""

from collections.abc import Sequence
from typing import TypedDict

from gastown.api._operation import Operation
from gastown.api._records import RequestInfo, TaskInfo

TASK_STATUSES: Sequence[str] = (
    *("queued", "running", "blocked", "submitted"),
    *("merged", "answered", "failed", "cancelled", "reverted"),
)


class SlingInfo(TypedDict):
    """The polecat's name, branch and sandbox are None while the task waits its turn."""

    issue: str
    rig: str
    status: str
    target: str
    name: str | None
    branch: str | None
    clone_path: str | None
    base: str | None


class SlingResult(TypedDict):
    slung: SlingInfo
    start: str | None
    """The id and subject of the commit that the polecat starts from."""
    waits_for: list[str]
    """The tasks that it comes after, and that have yet to succeed."""
    held_until: str | None
    """When a usage limit ends, if that leaves it no agent to start on."""
    attachments: list[str]
    landing: str
    """A sentence that says where and how the work lands."""
    started_daemons: list[str]
    warnings: list[str]


class Sling(Operation[SlingResult]):
    """Give a task to a new polecat. In a checkout that has no town or rig yet, make them."""

    text: str
    rig: str | None = None
    agent: str = ""
    name: str | None = None
    base: str | None = None
    include_dirty: bool = False
    after: Sequence[str] = ()
    no_merge: bool = False
    boot: bool = True
    may_be_id: bool = False
    """If the text looks like a task's id, start that task again."""
    target: str | None = None
    wait: bool = True
    """If False, return once the task is queued. The Witness then starts it."""
    priority: int | None = None
    attach: Sequence[str] = ()
    """Paths of files, which may be relative to the caller's folder."""
    follow: str | None = None
    """An earlier task that this one continues."""


class EditTask(Operation[TaskInfo], allowed="not_polecats", action="edit a task"):
    """Change a task that is waiting to start. What is left out stays as it is."""

    task: str
    text: str | None = None
    priority: int | None = None
    agent: str = ""


class RetryTask(Operation[SlingResult]):
    """Start a blocked, failed or cancelled task again."""

    task: str
    note: str = ""
    agent: str = ""
    fresh: bool = False
    boot: bool = True
    target: str | None = None
    attach: Sequence[str] = ()


class ListTasks(Operation[list[TaskInfo]], effect="reads"):
    """List the tasks of one rig, of the rig that the caller is in, or of all, oldest first."""

    rig: str | None = None
    status: str | None = None
    every_rig: bool = False


class TaskDetails(TaskInfo):
    polecat: str | None
    requests: list[RequestInfo]


class ShowTask(Operation[TaskDetails], effect="reads"):
    """Show a task with its polecat and its merge requests."""

    task: str


class CancelResult(TypedDict):
    task: TaskInfo
    salvage: str | None
    """Where its polecat's unsaved work went."""


class CancelTask(Operation[CancelResult]):
    """Cancel a task. Its polecat is salvaged and removed, and its request does not merge."""

    task: str
