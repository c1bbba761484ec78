"""Undoing a task that has merged."""

from typing import TypedDict

from gastown.api._operation import Operation
from gastown.api._records import TaskInfo


class RevertInfo(TaskInfo):
    """The new task, which undoes the one in `reverts`."""

    request: str


class QueuedRevert(TypedDict):
    undoing: RevertInfo
    landing: str
    """A sentence that says where and how it lands."""


class RevertTask(Operation[QueuedRevert], allowed="not_polecats", action="revert a task"):
    """Send the undoing of a merged task through the merge queue, with no agent."""

    task: str
    no_merge: bool = False
    boot: bool = True
