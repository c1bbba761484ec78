"""Merge request records. The Refinery works through them."""

import time
from collections.abc import Sequence

from sqlmodel import col, select

from gastown._durations import rfc3339
from gastown._events import record
from gastown._mail.office import send
from gastown._mail.protocol import compose
from gastown._store.session import Db
from gastown._store.tables.polecats import Polecat, Task
from gastown._store.tables.queue import OPEN, MergeRequest, RequestStatus
from gastown._text import storable


def pin_name(request_id: str) -> str:
    """For `gastown._repo.pin`. Pin the commit before the request is stored."""
    return f"requests/{request_id}"


def queue_request(db: Db, request: MergeRequest, about: Polecat | Task | None) -> None:
    db.add(request)
    reason = f"{request.id} asks to merge {request.commit[:9]} from {request.branch}"
    record(db, "request_queued", reason, about, rig=request.rig, request=request.id)
    db.to_wake.add(f"{request.rig}/refinery")


def open_requests(db: Db, rig: str) -> Sequence[MergeRequest]:
    """Oldest first within a priority."""
    query = select(MergeRequest).where(col(MergeRequest.status).in_(OPEN), MergeRequest.rig == rig)
    return db.exec(query.order_by("priority", "created_at")).all()


def requests_of(db: Db, task_id: str) -> Sequence[MergeRequest]:
    query = select(MergeRequest).where(MergeRequest.task_id == task_id)
    return db.exec(query.order_by("created_at")).all()


def request_from(db: Db, polecat: Polecat) -> MergeRequest | None:
    own = [found for found in requests_of(db, polecat.task_id) if found.branch == polecat.branch]
    return own[-1] if own else None


def announce_request(db: Db, polecat: Polecat) -> bool:
    """Send MERGE_READY for a finished polecat. False if it queued no request."""
    request = request_from(db, polecat)
    if request:
        body = compose({"Branch": request.branch, "Issue": request.task_id, "MR": request.id})
        send(db, f"{polecat.rig}/refinery", f"MERGE_READY {polecat.name}", body)
    return request is not None


def withdraw_requests(db: Db, task: Task, reason: str) -> None:
    for request in requests_of(db, task.id):
        if request.status in OPEN:
            request.status, request.reason = RequestStatus.REJECTED, storable(reason)
            request.updated_at = time.time()
            record(db, "request_rejected", reason, task, request=request.id)
            db.to_wake.add(f"{task.rig}/refinery")


def request_json(request: MergeRequest) -> dict[str, object]:
    return {
        "id": request.id,
        "rig": request.rig,
        "issue": request.task_id,
        "worker": request.worker,
        "branch": request.branch,
        "commit": request.commit,
        "status": request.status,
        "reason": request.reason,
        "priority": request.priority,
        "created_at": rfc3339(request.created_at),
    }
