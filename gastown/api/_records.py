"""The plain data that operations of several areas return. It is also what `--json` prints.

Times are RFC 3339 strings in UTC. A field that has been released is never removed or renamed.
"""

from typing import Any, TypedDict

from gastown._core.console.durations import epoch_of, roughly
from gastown._core.errors import Busy, Conflict, Forbidden, GtError, NotFound

_ERRORS = {error.kind: error for error in (GtError, NotFound, Conflict, Forbidden, Busy)}


class ErrorInfo(TypedDict):
    """An error as data, for an operation that goes on after one part of it has failed."""

    kind: str
    message: str
    hint: str


def error_info(error: GtError) -> ErrorInfo:
    return ErrorInfo(kind=error.kind, message=error.message, hint=error.hint)


def error_from(first: ErrorInfo, *more: ErrorInfo) -> GtError:
    """Make one error that has all the messages, with the kind and the hint of the first."""
    message = "\n".join(info["message"] for info in (first, *more))
    return _ERRORS[first["kind"]](message, first["hint"])


class TaskInfo(TypedDict):
    id: str
    rig: str
    status: str
    reason: str
    attempts: int
    text: str
    author: str
    agent: str
    target: str
    after: str | None
    """The first of `after_all`."""
    after_all: list[str]
    priority: int
    context: str
    attachments: list[str]
    reverts: str | None
    follows: str | None
    issue_url: str | None
    swarm: str | None
    salvage: str | None
    summary: str
    created_at: str
    updated_at: str


class RequestInfo(TypedDict):
    """A merge request."""

    id: str
    rig: str
    issue: str | None
    worker: str
    branch: str
    target: str
    commit: str
    status: str
    reason: str
    priority: int
    created_at: str
    updated_at: str
    marks: list[str]
    failure: str | None
    approved: bool
    merge_commit: str | None
    pull_request: str | None
    summary: str
    checks: str | None
    review: str | None
    waits_for: str | None


class DialogInfo(TypedDict):
    """A request for permission that `gt answer` can settle."""

    id: str
    text: str
    """The exact command or edit."""


class LimitInfo(TypedDict):
    """An agent on which no polecat starts for now."""

    agent: str
    seen_at: str
    until: str
    reason: str
    words: str
    """What the agent said."""
    failed: bool
    """It is at no limit, but did not start as a fallback. A task that names it may still try."""


class PolecatInfo(TypedDict):
    """A live polecat, as the Witness assesses it."""

    rig: str
    name: str
    state: str
    reason: str
    action: str
    next_action: str
    next_action_at: str | None
    issue: str
    agent: str
    branch: str
    clone_path: str
    session_name: str
    session_running: bool
    pid: int | None
    spawn_id: str
    slot: int
    held: bool
    nudges: int
    restarts: int
    created_at: str
    stands_in_for: str | None
    """Its task's agent, while `agent` is a fallback."""
    dialog: DialogInfo | None


def answer_command(address: str, dialog_id: str) -> str:
    """The decision comes last, where it is easily changed to `deny`."""
    return f"gt answer {address} --dialog {dialog_id} allow"


def what_is_next(polecat: PolecatInfo, now: float) -> str:
    """Say what the Witness will do and when, as in "nudge in 5m". Empty if nothing is planned."""
    action, due = polecat["next_action"].replace("_", " "), polecat["next_action_at"]
    if polecat["action"] != "none":
        return f"{action} now"
    return f"{action} in {roughly(epoch_of(due) - now)}" if due else ""


class MemberInfo(TaskInfo):
    """A task in a swarm, or one that is being waited for."""

    outcome: str


class SwarmInfo(TypedDict):
    id: str
    name: str
    rig: str
    completed: int
    total: int
    merged: int
    answered: int
    held: int
    failed: int
    cancelled: int
    reverted: int
    open: int
    created_at: str
    completed_at: str | None
    tasks: list[MemberInfo]


class DaemonInfo(TypedDict):
    address: str
    role: str
    rig_name: str | None
    running: bool
    pid: int | None
    started_at: str | None
    patrols: int
    last_ping: str | None
    last_patrol: dict[str, Any] | None
    restarts: int
