"""A merge request's status and its allowed moves, and the queries that find requests."""

import time
from collections.abc import Sequence

from sqlmodel import bindparam, col, select

from gastown._core.console.durations import rfc3339
from gastown._core.console.text import storable
from gastown._core.errors import NotFound
from gastown._core.ledger.alerts import resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.store.prepared import Exists
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.store.tables.queue import (
    OPEN,
    Bypass,
    MergeRequest,
    QueueProgress,
    RequestStatus,
)
from gastown._core.town import Town
from gastown.api._records import RequestInfo
from polecat._state.transitions import InvalidTransition

# A request can become merged from any other status, since a push that has begun cannot be called
# back. It can become queued from any other too, by `gt mq retry`.
_NEXT: dict[str, set[RequestStatus]] = {
    RequestStatus.QUEUED: set(RequestStatus),
    RequestStatus.PROCESSING: set(RequestStatus) - {RequestStatus.PROCESSING},
    RequestStatus.HELD: set(RequestStatus) - {RequestStatus.PROCESSING, RequestStatus.HELD},
    RequestStatus.CONFLICT: {RequestStatus.QUEUED, RequestStatus.MERGED, RequestStatus.REJECTED},
    RequestStatus.FAILED: {RequestStatus.QUEUED, RequestStatus.MERGED, RequestStatus.REJECTED},
    RequestStatus.REJECTED: {RequestStatus.QUEUED, RequestStatus.MERGED, RequestStatus.REJECTED},
    RequestStatus.MERGED: set(),
}

_BYPASSES: dict[str, str] = {
    Bypass.PUSHED: "pushed by its agent without the gates",
    Bypass.BY_HAND: "merged by hand without the gates",
}

_OPEN = select(MergeRequest).where(
    col(MergeRequest.status).in_(OPEN), MergeRequest.rig == bindparam("rig")
)
_ANY_OPEN = Exists(_OPEN)


def pin_name(request_id: str) -> str:
    """Return the name to `pin` a request's commit under. Pin it before storing the request."""
    return f"requests/{request_id}"


def queue_request(db: Db, request: MergeRequest, about: Polecat | Task | None) -> None:
    db.add(request)
    reason = f"{request.id} asks to merge {request.commit[:9]} from {request.branch}"
    record(db, "request_queued", reason, about, rig=request.rig, request=request.id)
    db.to_wake.add(f"{request.rig}/refinery")


def open_requests(db: Db, rig: str) -> Sequence[MergeRequest]:
    """Return a rig's open requests, the most urgent first and then the oldest."""
    return db.exec(_OPEN.order_by("priority", "created_at"), params={"rig": rig}).all()


def has_open_requests(town: Town, rig: str) -> bool:
    return _ANY_OPEN(town, rig=rig)


def requests_of(db: Db, task_id: str) -> Sequence[MergeRequest]:
    query = select(MergeRequest).where(MergeRequest.task_id == task_id)
    return db.exec(query.order_by("created_at")).all()


def request_from(db: Db, polecat: Polecat) -> MergeRequest | None:
    own = [found for found in requests_of(db, polecat.task_id) if found.branch == polecat.branch]
    return own[-1] if own else None


def announce_request(db: Db, polecat: Polecat) -> bool:
    """Send MERGE_READY for a finished polecat. Return False if it queued no request."""
    request = request_from(db, polecat)
    if request:
        body = compose({"Branch": request.branch, "Issue": request.task_id, "MR": request.id})
        send(db, f"{polecat.rig}/refinery", f"MERGE_READY {polecat.name}", body)
    return request is not None


def find_request(db: Db, wanted: str) -> MergeRequest:
    """Find a request by its id. Given a task's id, find that task's latest request."""
    key = wanted.strip().lower()
    if request := db.get(MergeRequest, key) or next(reversed(requests_of(db, key)), None):
        return request
    raise NotFound(f"there is no merge request '{wanted}'", "`gt mq list --all` shows them.")


def task_of(db: Db, request: MergeRequest) -> Task | None:
    return db.get(Task, request.task_id) if request.task_id else None


def alert_prefix(request: MergeRequest) -> str:
    return f"request:{request.id}:"


def verifier_alert_prefix(rig: str) -> str:
    """Return how the keys of the alerts about a rig's failing comparators start."""
    return f"verifier:{rig}:"


def move_request(
    db: Db, request: MergeRequest, status: RequestStatus, reason: str, *, quiet: bool = False
) -> None:
    """Move a request to `status`, resolve its alerts and record the event `request_STATUS`.

    No other code assigns `status`. A `quiet` move changes only the status and the reason. The
    Refinery makes one whenever it picks a request up or puts it back, which must not wake it
    again or look like a retry.
    """
    if status not in _NEXT[request.status]:
        show = f"gt mq status {request.id}"
        raise InvalidTransition(f"request {request.id}", request.status, status, show)
    request.status, request.reason = status, storable(reason)
    if quiet:
        return
    request.updated_at, request.retry_at, request.waits_for = time.time(), None, None
    if status != RequestStatus.QUEUED:  # A retry asks at once, but does not lengthen the wait.
        request.outage_since = None
    resolve_alerts(db, alert_prefix(request))
    kind, task = f"request_{status}", task_of(db, request)
    record(db, kind, f"{request.id}: {reason}", task, rig=request.rig, request=request.id)
    db.to_wake |= {f"{request.rig}/refinery", f"{request.rig}/witness"}


def withdraw_requests(db: Db, task: Task, reason: str) -> None:
    for request in requests_of(db, task.id):
        if request.status in OPEN:
            move_request(db, request, RequestStatus.REJECTED, reason)


def progress_of(db: Db, rig: str) -> QueueProgress:
    """Return the rig's progress row, or a new unsaved one if its queue has never run."""
    return db.get(QueueProgress, rig) or QueueProgress(rig=rig)


def marks_of(request: MergeRequest) -> list[str]:
    """Return a label, such as "untested", for each gate that was not run or was set aside."""
    words = {"test": "untested", "verify": "unverified"}
    marks = [
        words[gate["gate"]]
        for gate in request.gates
        if gate["status"] == "unchecked" or gate.get("data", {}).get("unverified")
    ]
    marks += ["verifier overridden"] * request.overridden
    return marks + ([_BYPASSES[request.bypass]] if request.bypass else [])


def request_json(request: MergeRequest) -> RequestInfo:
    return {
        "id": request.id,
        "rig": request.rig,
        "issue": request.task_id,
        "worker": request.worker,
        "branch": request.branch,
        "target": request.target,
        "commit": request.commit,
        "status": request.status,
        "reason": request.reason,
        "priority": request.priority,
        "created_at": rfc3339(request.created_at),
        "updated_at": rfc3339(request.updated_at),
        "marks": marks_of(request),
        "failure": request.failure or None,
        "approved": request.approved,
        "merge_commit": request.merge_commit if request.status == RequestStatus.MERGED else None,
        "pull_request": request.pull_request,
        "summary": request.summary,
        "checks": request.checks,
        "review": request.review,
        "waits_for": request.waits_for,
    }
