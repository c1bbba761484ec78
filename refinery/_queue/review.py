"""The person approves, retries or rejects a request."""

import shlex
from collections.abc import Sequence

from gastown._core.errors import Conflict, GtError
from gastown._core.ledger.events import record
from gastown._core.settings.load import load_settings
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import FINAL, TaskStatus
from gastown._core.store.tables.queue import OPEN, MergeRequest, RequestStatus
from gastown._core.town import Town
from gastown.api._areas.queue import version_of
from polecat._state.pulls import pull_for
from polecat._state.requests import find_request, move_request, request_json, requests_of, task_of
from polecat._state.rework import hand_back, send_back
from polecat._state.tasks import add_note, set_status
from refinery._gates.results import GateStatus
from refinery._queue.environments import keep_environment


def approve(
    town: Town,
    wanted: str,
    *,
    override: bool = False,
    own_only: bool = False,
    version: str | None = None,
) -> MergeRequest:
    """Approve a request. It must still pass the guard and the tests on the present target."""
    with writing(town) as db:
        request = find_request(db, wanted)
        _check_unchanged("approve", request, version)
        _check_approvable(db, request, override)
        _approve(db, request, override, own_only)
    return request


def approve_all(
    town: Town, wanted: Sequence[str], *, override: bool, own_only: bool
) -> list[MergeRequest]:
    with writing(town) as db:
        try:
            requests = {found.id: found for found in (find_request(db, each) for each in wanted)}
            for request in requests.values():
                _check_approvable(db, request, override)
            for request in requests.values():
                _approve(db, request, override, own_only)
        except GtError as error:
            error.hint += " None was approved." * (len(wanted) > 1)
            raise
    return list(requests.values())


def _approve(db: Db, request: MergeRequest, override: bool, own_only: bool) -> None:
    warned = any(g["gate"] == "verify" and g["status"] == GateStatus.HELD for g in request.gates)
    if (override or warned) and not request.overridden:
        request.overridden = True
        reason = f"the person set aside the verifier's findings on {request.id}"
        task = task_of(db, request)
        record(db, "verify_overridden", reason, task, rig=request.rig, request=request.id)
    if own_only:
        request.own_only = True
    else:
        request.asked = [*request.asked, *request.strangers]
    request.approved = True
    had_ended = request.status not in OPEN
    _requeue(db, request, "the person approved it")
    if had_ended:  # An open request keeps its environment, whose keys this shell may lack.
        keep_environment(db, request)


def retry(town: Town, wanted: str) -> MergeRequest:
    """Queue the same commit again, to be tested in the caller's environment."""
    with writing(town) as db:
        request = find_request(db, wanted)
        if request.status == RequestStatus.MERGED:
            raise _is_merged("retry", request)
        if request.status == RequestStatus.REJECTED:
            town.caller.require_person("bring back a rejected request")
        if request.status != RequestStatus.QUEUED and not request.landing:
            request.candidate = None
        request.opening_pull_request = False
        if town.caller.is_person and (pull := pull_for(db, request)):
            pull.rounds = 0
        _requeue(db, request, "it was retried")
        keep_environment(db, request)
    return request


def reject(
    town: Town, wanted: str, message: str, *, rework: bool, version: str | None = None
) -> MergeRequest:
    with writing(town) as db:
        request = find_request(db, wanted)
        _check_unchanged("reject", request, version)
        task = task_of(db, request)
        if request.status == RequestStatus.MERGED:
            raise _is_merged("reject", request)
        if task and request.status not in OPEN:
            raise Conflict(
                f"cannot reject {request.id}: it is {request.status} already",
                f"`gt task show {task.id}` says what became of its task.",
            )
        request.approved, request.own_only = False, False
        if rework:
            _rework(db, request, message)
            return request
        reason = f"it was rejected: {message}" if message.strip() else "it was rejected"
        move_request(db, request, RequestStatus.REJECTED, reason)
        if task and task.status == TaskStatus.SUBMITTED:
            hand_back(task, request, reason)
            set_status(db, task, TaskStatus.CANCELLED, f"{request.id}: {reason}")
    return request


def reopen_task(db: Db, request: MergeRequest) -> None:
    """Make its task wait for this request, and for no other."""
    task = task_of(db, request)
    if task is None:
        return
    if task.status in (TaskStatus.RUNNING, *FINAL):
        raise Conflict(
            f"cannot queue {request.branch}: its task {task.id} is {task.status}",
            f"Let its polecat finish, or run `gt task cancel {task.id}` first."
            if task.status == TaskStatus.RUNNING
            else "Sling a new task.",
        )
    for other in requests_of(db, task.id):
        if other.id != request.id and other.status in OPEN:
            raise Conflict(
                f"cannot queue {request.branch}: its task {task.id} has {other.id} open",
                f"Run `gt mq reject {other.id}` first.",
            )
    task.target = request.target
    if task.status != TaskStatus.SUBMITTED:
        set_status(db, task, TaskStatus.SUBMITTED, f"{request.id} was queued by hand")


def _check_unchanged(verb: str, request: MergeRequest, version: str | None) -> None:
    if version not in (None, version_of(request_json(request))):
        raise Conflict(
            f"cannot {verb} {request.id}: it has changed since it was shown",
            f"It is {request.status}, at {request.commit[:9]}. Read it again.",
        )


def _check_approvable(db: Db, request: MergeRequest, override: bool) -> None:
    if request.status == RequestStatus.MERGED:
        raise _is_merged("approve", request)
    blocked = request.status == RequestStatus.FAILED and request.failure == "verify"
    if blocked and not override:
        raise Conflict(
            f"cannot approve {request.id}: the verifier blocked it",
            f"Read `gt mq status {request.id}`. To land it all the same, add --override.",
        )
    if request.status not in OPEN and not blocked:
        raise Conflict(
            f"cannot approve {request.id}: it is {request.status} ({request.reason})",
            f"`gt mq retry {request.id}` puts it through the gates again.",
        )
    in_pr_mode = load_settings(db.town, request.rig).refinery.effective_mode == "pr"
    # What others have pushed to it goes through the gates, which may hold it.
    is_at_a_gate = (pull := pull_for(db, request)) and pull.is_followed and not request.waits_for
    if (request.waits_for or request.pull_request) and in_pr_mode:
        if request.strangers or is_at_a_gate:
            return
        raise Conflict(
            f"cannot approve {request.id} here: it is a pull request",
            f"Merge it there: {request.pull_request or 'it is about to open'}",
        )


def _requeue(db: Db, request: MergeRequest, reason: str) -> None:
    reopen_task(db, request)
    request.failure, request.strangers = "", []
    move_request(db, request, RequestStatus.QUEUED, reason)


def _rework(db: Db, request: MergeRequest, message: str) -> None:
    task = task_of(db, request)
    if task is None:
        raise Conflict(
            f"cannot send {request.id} back: it was submitted by hand, and has no task",
            f'Run `gt sling "what to change" --base {request.commit[:9]}'
            f" --target {shlex.quote(request.target)}`.",
        )
    if not message.strip():
        raise GtError("cannot send it back without a reason", "Say what to change, with -m.")
    if db.town.caller.is_person:
        task.attempts = 0
    attempts = load_settings(db.town, request.rig).deacon.max_attempts
    send_back(db, request, RequestStatus.REJECTED, "changes were asked for", "", attempts)
    add_note(db, task, message)


def _is_merged(verb: str, request: MergeRequest) -> Conflict:
    return Conflict(f"cannot {verb} {request.id}: it has merged", "Sling a task to change it.")
