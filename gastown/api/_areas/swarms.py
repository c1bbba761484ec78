"""Handing out a batch of tasks, and following it."""

from collections.abc import Sequence
from typing import TypedDict

from gastown.api._operation import Operation
from gastown.api._records import SwarmInfo


class CreatedSwarm(TypedDict):
    swarm: SwarmInfo
    max_running: int
    landing: str
    """A sentence that says where and how the new tasks' work lands."""


class CreateSwarm(Operation[CreatedSwarm]):
    """Queue a batch of tasks: all of them, or none. A text that is a task's id adds that task."""

    name: str
    texts: Sequence[str] = ()
    rig: str | None = None
    agent: str = ""
    no_merge: bool = False
    boot: bool = True
    task_lists: Sequence[str] = ()
    """Texts that each hold several tasks, one a line or as a Markdown list."""
    source: str | None = None
    """The file that a list came from, to name it in an error."""
    target: str | None = None
    priority: int | None = None


class CancelledSwarm(TypedDict):
    swarm: SwarmInfo
    cancelled: dict[str, str | None]
    """Each task that this cancelled, with the salvage that has its polecat's unsaved work."""


class CancelSwarm(Operation[CancelledSwarm], allowed="not_polecats", action="cancel a swarm"):
    """Cancel each task of a swarm that has not succeeded."""

    swarm: str


class SwarmReport(TypedDict):
    swarm: SwarmInfo
    listing: str
    """Its tasks by outcome, worded as in the mail that announces its end."""


class ShowSwarm(Operation[SwarmReport], effect="reads"):
    """Show a swarm by its id or name, or else the latest."""

    swarm: str | None = None


class ListSwarms(Operation[list[SwarmInfo]], effect="reads"):
    """List swarms, oldest first."""

    rig: str | None = None
