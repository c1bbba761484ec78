"""The merge queue. Wherever a request is named, a task's id stands for its latest request.

A request's id is unique in the town, so a `rig` that is given beside it only has to exist.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

from gastown.api._operation import Operation
from gastown.api._records import RequestInfo


def version_of(request: RequestInfo) -> str:
    """Return a text that changes with the request's commit, its target, or why it is held."""
    return f"{request['commit']} {request['target']} {request['updated_at']}"


class ListRequests(Operation[list[RequestInfo]], effect="reads"):
    """List the open requests of one rig, of the caller's rig, or of all, in the queue's order."""

    rig: str | None = None
    finished_too: bool = False


class ListForReview(
    Operation[list[str]], effect="reads_locally", allowed="person", action="review"
):
    """List the ids of the held requests, in the queue's order."""

    rig: str | None = None


class GateInfo(TypedDict):
    """What the guard, the tests or the verifier said about a request."""

    gate: str
    status: str
    summary: str
    detail: str
    data: dict[str, Any]


class RequestDetails(RequestInfo):
    gates: list[GateInfo]
    diff: str


class ShownRequest(TypedDict):
    request: RequestDetails
    task_text: str | None


class ShowRequest(Operation[ShownRequest], effect="reads_locally"):
    """Show a request with its gate results and its diff."""

    request: str
    rig: str | None = None


class QueuedRequest(TypedDict):
    request: RequestInfo
    refinery_running: bool
    """If it is not, the request waits until it is started."""


class SubmitBranch(Operation[QueuedRequest]):
    """Queue a branch of the caller's checkout or of the origin; by default, the one they are on."""

    branch: str | None = None
    rig: str | None = None
    task: str | None = None
    priority: int | None = None
    """From 0, which goes first, to 4."""
    no_merge: bool = False
    target: str | None = None


class RetryRequest(Operation[QueuedRequest], allowed="not_polecats", action="retry a request"):
    """Queue the same commit again, to be tested in the caller's environment."""

    request: str
    rig: str | None = None


class RejectRequest(Operation[RequestInfo], allowed="not_polecats", action="reject a request"):
    """Take a request out of the queue and cancel its task, or with `rework` send the task back."""

    request: str
    rig: str | None = None
    message: str = ""
    rework: bool = False
    version: str | None = None
    """From `version_of`. If the request has changed since, nothing is done."""


class ApproveRequest(Operation[QueuedRequest], allowed="person", action="approve a request"):
    """Let a held request land, or with `override` one that the verifier has blocked."""

    request: str
    rig: str | None = None
    override: bool = False
    own_only: bool = False
    """Leave out the commits that are not its task's own."""
    version: str | None = None
    """From `version_of`. If the request has changed since, nothing is done."""


class ApproveRequests(Operation[list[QueuedRequest]], allowed="person", action="approve a request"):
    """Approve all of these requests, or none."""

    requests: Sequence[str]
    rig: str | None = None
    override: bool = False
    own_only: bool = False
