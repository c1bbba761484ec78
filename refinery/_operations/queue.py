"""Looking at the merge queue, and submitting, retrying, rejecting and approving requests."""

from typing import cast

from sqlmodel import col, select

from gastown._core.caller import Caller
from gastown._core.console.text import checked
from gastown._core.daemon.identity import Daemon
from gastown._core.rigs.lookup import choose_rig, rig_named, rigs_in_view
from gastown._core.store.session import reading
from gastown._core.store.tables.queue import OPEN, MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town, find_town
from gastown.api._areas.queue import (
    ApproveRequest,
    ApproveRequests,
    GateInfo,
    ListForReview,
    ListRequests,
    QueuedRequest,
    RejectRequest,
    RequestDetails,
    RetryRequest,
    ShownRequest,
    ShowRequest,
    SubmitBranch,
)
from gastown.api._records import RequestInfo
from polecat._slinging.sling import check_priority
from polecat._state.requests import find_request, request_json, task_of
from refinery._queue.diff import diff_of
from refinery._queue.review import approve, approve_all, reject, retry
from refinery._queue.submit import submit


def list_requests(caller: Caller, request: ListRequests) -> list[RequestInfo]:
    town = find_town(caller)
    rigs = [rig.name for rig in rigs_in_view(town, request.rig)]
    query = select(MergeRequest).where(col(MergeRequest.rig).in_(rigs))
    if not request.finished_too:
        query = query.where(col(MergeRequest.status).in_(OPEN))
    with reading(town) as db:
        return list(map(request_json, db.exec(query.order_by("rig", "priority", "created_at"))))


def list_for_review(caller: Caller, request: ListForReview) -> list[str]:
    requests = list_requests(caller, ListRequests(request.rig))
    held = (each for each in requests if each["status"] == RequestStatus.HELD)
    return [each["id"] for each in held if not each["waits_for"]]  # The rest are on the forge.


def show_request(caller: Caller, request: ShowRequest) -> ShownRequest:
    town = _town_with(caller, request.rig)
    with reading(town) as db:
        found = find_request(db, checked(request.request, "the id"))
        rig, task = db.need(Rig, found.rig), task_of(db, found)
    details = RequestDetails(
        **request_json(found),
        gates=cast(list[GateInfo], found.gates),
        diff=diff_of(town, rig, found),
    )
    goal = found.goal["turns"][0] if found.goal else None
    return ShownRequest(request=details, task_text=task.text if task else goal)


def submit_branch(caller: Caller, request: SubmitBranch) -> QueuedRequest:
    check_priority(request.priority)
    town = find_town(caller)
    submitted = submit(
        town,
        choose_rig(town, request.rig),
        checked(request.branch or "", "the branch"),
        task_id=request.task,
        priority=request.priority,
        no_merge=request.no_merge,
        target=request.target,
    )
    return _queued(town, submitted)


def retry_request(caller: Caller, request: RetryRequest) -> QueuedRequest:
    town = _town_with(caller, request.rig)
    return _queued(town, retry(town, checked(request.request, "the id")))


def reject_request(caller: Caller, request: RejectRequest) -> RequestInfo:
    town = _town_with(caller, request.rig)
    wanted, message = checked(request.request, "the id"), checked(request.message, "the message")
    return request_json(
        reject(town, wanted, message, rework=request.rework, version=request.version)
    )


def approve_request(caller: Caller, request: ApproveRequest) -> QueuedRequest:
    town = _town_with(caller, request.rig)
    wanted = checked(request.request, "the id")
    approved = approve(
        town, wanted, override=request.override, own_only=request.own_only, version=request.version
    )
    return _queued(town, approved)


def approve_requests(caller: Caller, request: ApproveRequests) -> list[QueuedRequest]:
    town = _town_with(caller, request.rig)
    wanted = [checked(each, "the id") for each in request.requests]
    approved = approve_all(town, wanted, override=request.override, own_only=request.own_only)
    return [_queued(town, each) for each in approved]


def _town_with(caller: Caller, rig: str | None) -> Town:
    """Find the caller's town. If they named a rig, check that it has one of that name."""
    town = find_town(caller)
    if rig:
        rig_named(town, rig)
    return town


def _queued(town: Town, request: MergeRequest) -> QueuedRequest:
    running = Daemon("refinery", request.rig).process(town) is not None
    return QueuedRequest(request=request_json(request), refinery_running=running)
