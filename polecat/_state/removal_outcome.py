"""What the removal of a polecat means for its task."""

import time
from enum import StrEnum

from sqlmodel import func, select

from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.ledger.mail_store import DEACON
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Polecat, Task, TaskStatus
from polecat._state.story import Kind, entry, tell
from polecat._state.tasks import set_status, with_last_message

_FREE_INTERRUPTIONS = 3


class RemovalOutcome(StrEnum):
    FINISHED = "finished"
    """The polecat ran `gt done`, which has already set the task's status."""
    MERGED = "merged"
    """Its work is already on the target branch."""
    UNFINISHED = "unfinished"
    """The Deacon will queue the task again, or fail it if no attempts are left."""
    INTERRUPTED = "interrupted"
    """Whoever was making its sandbox died. The first few times, that costs the task no attempt."""
    FAILED = "failed"
    """The polecat could not start, and `gt sling` has shown the error."""
    CANCELLED = "cancelled"
    RETRY = "retry"


def settle_task(db: Db, polecat: Polecat) -> None:
    """Update the task of a polecat that has just been removed, unless the task has moved on."""
    task, reason = db.need(Task, polecat.task_id), polecat.removal_reason
    if task.status not in (TaskStatus.RUNNING, TaskStatus.BLOCKED):
        return
    if polecat.launches:
        why = task.reason if task.status == TaskStatus.BLOCKED else reason
        tell(task, entry(Kind.ENDED, polecat.name, with_last_message(why, task)))
    if polecat.fate == RemovalOutcome.CANCELLED:
        set_status(db, task, TaskStatus.CANCELLED, reason)
    elif polecat.fate == RemovalOutcome.MERGED:
        set_status(db, task, TaskStatus.MERGED, reason)
    elif polecat.fate == RemovalOutcome.FAILED:
        set_status(db, task, TaskStatus.FAILED, reason)
    elif polecat.fate == RemovalOutcome.RETRY:
        task.attempts = 0
        set_status(db, task, TaskStatus.QUEUED, reason)
    elif polecat.fate == RemovalOutcome.INTERRUPTED and _may_start_for_free(db, task):
        task.attempts -= 1
        set_status(db, task, TaskStatus.QUEUED, f"{reason}, which costs no attempt")
    elif task.status == TaskStatus.RUNNING:
        task.reason, task.updated_at = reason, time.time()
        fields = {"Polecat": polecat.address, "Issue": task.id, "Salvage": polecat.salvage_id}
        send(db, DEACON, f"RECOVERED_BEAD {task.id}", compose(fields, reason))


def _may_start_for_free(db: Db, task: Task) -> bool:
    """There is a limit, since it may be the task's own set-up that kills each spawner."""
    interrupted = select(func.count()).where(
        Polecat.task_id == task.id, Polecat.fate == RemovalOutcome.INTERRUPTED
    )
    return task.status == TaskStatus.RUNNING and db.exec(interrupted).one() <= _FREE_INTERRUPTIONS
