"""Records a request's outcome, in one transaction with its mail and the change to its task."""

import shlex
from collections.abc import Sequence

from gastown._core.caller import MAYOR
from gastown._core.console.quoting import title_of
from gastown._core.console.text import storable
from gastown._core.ledger.alerts import AlertSpec, raise_alert, resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import FINAL, TaskStatus
from gastown._core.store.tables.queue import OPEN, Bypass, MergeRequest, RequestStatus
from polecat._state.polecats import polecat_on
from polecat._state.requests import alert_prefix, marks_of, move_request, requests_of, task_of
from polecat._state.rework import hand_back, send_back
from polecat._state.tasks import set_aside, set_status
from refinery._gates.results import GateResult
from refinery._queue.context import Interrupted, RoundContext

WORKABLE = (RequestStatus.QUEUED, RequestStatus.PROCESSING)


def held_back(db: Db, request: MergeRequest) -> tuple[str, str] | None:
    """If the request's task keeps it from merging, return why, and the command that fixes it."""
    task = task_of(db, request)
    if task and task.status != TaskStatus.SUBMITTED:
        return f"its task is {task.status}", f"gt mq reject {request.id}"
    if task and (polecat := polecat_on(db, task.id)) and polecat.held:
        return f"you hold {polecat.address}", f"gt polecat release {polecat.address}"
    return None


def is_due(db: Db, request: MergeRequest) -> bool:
    return request.status in WORKABLE and not held_back(db, request)


def still_due(db: Db, requests: Sequence[MergeRequest]) -> list[MergeRequest]:
    """Read the requests again. Raise `Interrupted` if any of them should no longer merge."""
    rows = [db.need(MergeRequest, request.id) for request in requests]
    if db.town.is_frozen(rows[0].rig) or not all(is_due(db, row) for row in rows):
        raise Interrupted
    if [row.target for row in rows] != [request.target for request in requests]:
        raise Interrupted
    return rows


def mark_merged(
    context: RoundContext, commits: dict[str, str], *, by_us: bool, by_hand: bool = False
) -> None:
    """Mark requests merged. `commits` maps each id to the commit that put it on the target."""
    with writing(context.town) as db:
        for request_id, commit in commits.items():
            request = db.need(MergeRequest, request_id)
            if request.status != RequestStatus.MERGED:
                request.parent = request.parent if by_us else None
                request.bypass = request.bypass or (Bypass.BY_HAND if by_hand else None)
                request.target = context.branch  # It may have been given another just too late.
                record_merge(db, request, commit, by_us)


def record_merge(db: Db, request: MergeRequest, commit: str, by_us: bool) -> None:
    was_withdrawn = request.status not in OPEN
    request.landing, request.merge_commit, request.failure = False, commit, ""
    reason = f"it landed on {request.target} as {commit[:9]}"
    reason = ", ".join([reason if by_us else f"it is on {request.target}", *marks_of(request)])
    move_request(db, request, RequestStatus.MERGED, reason)
    task = task_of(db, request)
    if task and task.status not in (*FINAL, TaskStatus.RUNNING):
        if task.status != TaskStatus.SUBMITTED:
            set_status(db, task, TaskStatus.SUBMITTED, f"{request.id} was landing already")
        task.target = request.target
        set_status(db, task, TaskStatus.MERGED, reason)
        for other in requests_of(db, task.id):
            resolve_alerts(db, alert_prefix(other))
    fields = {"Branch": request.branch, "Issue": request.task_id, "MR": request.id}
    fields |= {
        "Target": request.target,
        "Merge-Commit": commit,
        "Marks": ", ".join(marks_of(request)),
    }
    send(db, f"{request.rig}/witness", f"MERGED {request.worker}", compose(fields))
    if was_withdrawn:
        text = f"The push had begun. To take it back, revert {commit[:9]}."
        subject = f"{request.id} landed before it could be withdrawn"
        send(db, MAYOR, subject, compose(fields, text), priority=1)


def mark_failed(context: RoundContext, request: MergeRequest, gates: Sequence[GateResult]) -> None:
    """Send back a request that failed the last of `gates`."""
    failed, branch = gates[-1], context.branch
    detail = failed.detail
    if failed.gate == "test":
        detail = (
            f"The tests pass on {branch} without your change, and fail with it merged in."
            f" {_update_advice(context)} to see the failure. The output ended:\n\n{detail}"
        )
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        row.failure = "tests" if failed.gate == "test" else failed.gate
        row.gates = [gate.as_json() for gate in gates]
        _send_back_and_mail(db, context, row, RequestStatus.FAILED, failed.summary, detail, {})


def mark_conflict(
    context: RoundContext,
    request: MergeRequest,
    files: list[str],
    advice: str = "",
    against: str = "",
) -> None:
    names = ", ".join(files[:50]) + (f" and {len(files) - 50} more" if len(files) > 50 else "")
    reason = f"it conflicts with {against or context.branch} in {names}"
    detail = advice or (
        f"{_update_advice(context)} and resolve the conflicts, keeping what both sides meant."
    )
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        row.failure = "conflict"
        _send_back_and_mail(
            db, context, row, RequestStatus.CONFLICT, reason, detail, {"Conflict-Files": names}
        )


def mark_unmergeable(context: RoundContext, request: MergeRequest, reason: str) -> None:
    """Reject a request and block its task, for a cause that another attempt would not fix."""
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        move_request(db, row, RequestStatus.REJECTED, reason)
        if task := task_of(db, row):
            hand_back(task, row, reason)
            set_aside(db, task, TaskStatus.BLOCKED, f"{row.id} did not merge: {reason}")
        else:
            send(db, MAYOR, f"{row.branch} did not merge: {reason}", compose({"MR": row.id}))


def mark_held(db: Db, request: MergeRequest, reason: str, command: str, detail: str = "") -> None:
    move_request(db, request, RequestStatus.HELD, reason)
    alert_held(db, request, command, detail)


def alert_held(db: Db, request: MergeRequest, command: str, detail: str = "") -> None:
    task = task_of(db, request)
    subject = f"{request.id} waits for you: {title_of(task.text if task else request.branch, 50)}"
    parts = (request.reason, detail, f"`gt mq status {request.id}` shows its diff and its gates.")
    text = "\n\n".join(part for part in parts if part)
    fault = AlertSpec(f"{alert_prefix(request)}held", subject, text, command, "medium")
    raise_alert(db, fault, task, rig=request.rig)


def mark_waiting(db: Db, request: MergeRequest, reason: str) -> None:
    """Keep a request queued and record why. Waking the Refinery would make it retry at once."""
    reason = storable(reason)
    if request.status in WORKABLE:
        if request.reason != reason:
            task, text = task_of(db, request), f"{request.id}: {reason}"
            record(db, "request_waits", text, task, rig=request.rig, request=request.id)
        move_request(db, request, RequestStatus.QUEUED, reason, quiet=True)


def _update_advice(context: RoundContext) -> str:
    verb = "rebase" if context.settings.refinery.strategy == "rebase" else "merge"
    return f"Run `git {verb} {shlex.quote(f'origin/{context.branch}')}`"


def _send_back_and_mail(
    db: Db,
    context: RoundContext,
    request: MergeRequest,
    status: RequestStatus,
    reason: str,
    detail: str,
    more: dict[str, str],
) -> None:
    request.candidate = None
    send_back(db, request, status, reason, detail, context.settings.deacon.max_attempts)
    kind = "REWORK_REQUEST" if status == RequestStatus.CONFLICT else "MERGE_FAILED"
    fields = {"Branch": request.branch, "Issue": request.task_id, "MR": request.id}
    fields |= {"Target": context.branch, "Failure-Type": request.failure, "Error": reason}
    send(db, f"{request.rig}/witness", f"{kind} {request.worker}", compose(fields | more, detail))
