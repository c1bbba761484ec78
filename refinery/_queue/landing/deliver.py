"""Lands requests that passed the gates, opens a pull request, or holds them for review."""

from collections.abc import Sequence

from gastown._core.ledger.restored import AFTER_RESTORE
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.queue import MergeRequest
from polecat._state.requests import marks_of, task_of
from refinery._gates.results import GateStatus
from refinery._queue.context import Refused, RoundContext
from refinery._queue.landing.push import land
from refinery._queue.outcomes import mark_held, mark_merged, still_due
from refinery._queue.pulls.publish import publish


def review_reason(db: Db, context: RoundContext, request: MergeRequest) -> str:
    """Return why the request will be held even if it passes, or "" if it will not."""
    task, refinery = task_of(db, request), context.settings.refinery
    if request.approved:
        return ""
    if db.town.restored_file.exists():
        return AFTER_RESTORE
    if request.no_merge or (task and task.no_merge):
        doubts = " and ".join(request.goal.get("doubts", []) if request.goal else [])
        return "it is not to merge without your approval" + (f", since {doubts}" if doubts else "")
    if refinery.effective_mode == "review":
        return "the rig is in review mode" if refinery.mode else "the rig has no test command"
    return ""


def hold_for_review(db: Db, context: RoundContext, request: MergeRequest) -> bool:
    waived = {"test": request.approved, "verify": request.overridden}
    doubts = [g for g in request.gates if g["status"] == GateStatus.HELD and not waived[g["gate"]]]
    reason = "; ".join(gate["summary"] for gate in doubts) or review_reason(db, context, request)
    if reason:
        marks = f" ({', '.join(marks_of(request))})" if marks_of(request) else ""
        detail = "\n\n".join(g["detail"] for g in doubts if not g["data"].get("unverified"))
        mark_held(db, request, reason + marks, f"gt mq approve {request.id}", detail)
    return bool(reason)


def deliver(context: RoundContext, requests: Sequence[MergeRequest]) -> bool:
    """Deliver requests that share one candidate. Return True if the target moved to it."""
    context.check_rules()
    context.step(f"landing {', '.join(request.id for request in requests)}")
    as_pull_request = context.settings.refinery.effective_mode == "pr"
    with writing(context.town) as db:
        rows = still_due(db, requests)
        if [row for row in rows if hold_for_review(db, context, row)]:
            return False
        for row in rows:
            row.landing = not as_pull_request
    if as_pull_request:
        publish(context, rows[0])
        return False
    try:
        landed = land(context, rows)
    except Refused:
        if len(rows) == 1:
            raise
        _split(context, rows)
        return False
    if landed:
        mark_merged(context, {row.id: str(row.merge_commit) for row in rows}, by_us=True)
    return landed


def _split(context: RoundContext, requests: Sequence[MergeRequest]) -> None:
    """Retry each request alone, so that the one that was refused does not block the others."""
    with writing(context.town) as db:
        for request in requests:
            row = db.need(MergeRequest, request.id)
            row.alone, row.candidate, row.landing = True, None, False
