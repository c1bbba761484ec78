"""Sends a merge request back, so that a new polecat continues from its commit."""

from sqlmodel import bindparam, col, select

from gastown._core.ledger.alerts import AlertSpec, raise_alert
from gastown._core.settings.load import last_good_settings
from gastown._core.store.prepared import Prepared
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Polecat, Task, TaskStatus
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from polecat._agents.registry import find_protocol
from polecat._state.pulls import keep_for_rework
from polecat._state.requests import alert_prefix, move_request, task_of
from polecat._state.story import Kind, entry, tell
from polecat._state.tasks import set_aside, try_again

_AUTHORS = Prepared(
    select(Polecat.name).where(
        col(Task.status).in_((TaskStatus.SUBMITTED, TaskStatus.QUEUED)),
        Task.rig == bindparam("rig"),
        Polecat.task_id == Task.id,
        Polecat.exit == "COMPLETED",
    )
)


def send_back(
    db: Db,
    request: MergeRequest,
    status: RequestStatus,
    reason: str,
    detail: str,
    max_attempts: int,
) -> None:
    """Close a request and retry its task. If it has no task, alert the Mayor instead."""
    move_request(db, request, status, reason)
    task = task_of(db, request)
    if task is None:
        key, subject = f"{alert_prefix(request)}back", f"{request.branch} did not merge: {reason}"
        text = f"{detail}\n\nMend the branch and submit it again, or give it up.".strip()
        fault = AlertSpec(key, subject, text, f"gt mq reject {request.id}")
        raise_alert(db, fault, rig=request.rig)
    elif task.status == TaskStatus.SUBMITTED:
        hand_back(task, request, f"{reason}\n\n{detail}")
        keep_for_rework(db, request)
        task.no_merge |= request.no_merge
        if request.is_revert and status != RequestStatus.REJECTED:  # Nobody asked for an agent.
            why = f"{task.reverts} is not reverted, since {reason}. A retry has an agent mend that"
            set_aside(db, task, TaskStatus.BLOCKED, why)
        else:
            try_again(db, task, f"{request.id} was sent back: {reason}", max_attempts)


def hand_back(task: Task, request: MergeRequest, why: str) -> None:
    """Have the task's next polecat start from the request's commit, and know what is wrong."""
    task.start_commit, task.salvage_id = request.commit, None
    tell(task, entry(Kind.SENT_BACK, request.worker, why))


def author_of_rework(db: Db, task: Task) -> Polecat | None:
    """Return the polecat that finished the work which the task now starts from.

    Return None unless it had the agent that the task has now, or a fallback for that, and that
    agent kept a transcript.
    """
    if not task.start_commit:
        return None
    launched = select(Polecat).where(Polecat.task_id == task.id, Polecat.launches > 0)
    last = db.exec(launched.order_by(col(Polecat.created_at).desc())).first()
    is_author = last and last.exit == "COMPLETED" and _kept_transcript(db, last)
    return last if last and is_author and task.agent in (last.agent, last.stands_in_for) else None


def _kept_transcript(db: Db, polecat: Polecat) -> bool:
    """Tokens show it, but a protocol agent may have reported none."""
    if polecat.tokens:
        return True
    return find_protocol(polecat.agent, last_good_settings(db.town, polecat.rig)[0]) is not None


def names_kept_for_rework(db: Db, rig: str) -> set[str]:
    """Return the names of polecats whose work may yet come back, or has."""
    return _AUTHORS.values(db, rig=rig)
