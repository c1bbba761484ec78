"""Waiting for work to end."""

from collections.abc import Sequence
from typing import TypedDict

from gastown.api._operation import Operation
from gastown.api._records import MemberInfo


class WaitInfo(TypedDict):
    merged: bool
    """True if all of the tasks merged."""
    succeeded: bool
    """True if each of them merged or was answered."""
    timed_out: bool
    tasks: list[MemberInfo]


class WaitResult(TypedDict):
    waited: WaitInfo
    explanations: dict[str, str]
    """Why each task has its outcome, by id. It may be empty."""


class Wait(Operation[WaitResult], effect="reads_locally"):
    """Wait until tasks or swarms have ended, or can go no further without the person.

    The listener is warned once of each thing that holds the work up.
    """

    awaited: Sequence[str]
    """The ids of tasks, and the ids or names of swarms."""
    timeout: float | None = None
    """In seconds. The work goes on after it."""
