"""A task's status, and the only changes that it may go through."""

import re
import time
from typing import Any

from gastown._core.console.durations import rfc3339
from gastown._core.console.text import one_line, printable, storable
from gastown._core.errors import NotFound
from gastown._core.ledger.alerts import AlertSpec, raise_alert, resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import ENDED, FINAL, Task, TaskNote
from gastown._core.store.tables.polecats import TaskStatus as Status
from gastown._core.store.tables.pulls import PullRequest
from gastown.api._records import TaskInfo
from polecat._state.order import BEFORE, WAITS
from polecat._state.stacks import move_down
from polecat._state.story import Kind, entry, speaker, tell
from polecat._state.transitions import InvalidTransition

TASK_PREFIX = "gt"

_LONGEST_QUOTE, _MOST_FOLLOWED = 600, 5
_NOT_REVERTED = set(Status) - {Status.REVERTED}
_NEXT: dict[str, set[Status]] = {
    Status.QUEUED: {Status.RUNNING, Status.BLOCKED, Status.SUBMITTED, Status.CANCELLED},
    Status.RUNNING: _NOT_REVERTED - {Status.RUNNING},
    # A blocked task fails if its agent mailed POLECAT_DONE and ended while it was being started.
    Status.BLOCKED: _NOT_REVERTED - {Status.RUNNING, Status.BLOCKED},
    Status.SUBMITTED: _NOT_REVERTED - {Status.RUNNING, Status.SUBMITTED, Status.ANSWERED},
    Status.FAILED: {Status.QUEUED, Status.SUBMITTED, Status.CANCELLED},
    Status.CANCELLED: {Status.QUEUED, Status.SUBMITTED},
    Status.MERGED: {Status.REVERTED},
    Status.REVERTED: {Status.MERGED},  # Its undoing was reverted in turn.
    Status.ANSWERED: set(),
}


def looks_like_task_id(text: str) -> bool:
    """Tell a possibly mistyped id, such as `gt-4x7`, from a task's text, such as `gt-rename`."""
    return bool(re.fullmatch(rf"(?i){TASK_PREFIX}-(?:\w*\d\w*|[^\Waeiou]+)", text.strip()))


def find_task(db: Db, wanted: str) -> Task:
    if task := db.get(Task, wanted.strip().lower()):
        return task
    raise NotFound(f"there is no task '{wanted}'", "`gt task list` shows them.")


def followed(db: Db, task: Task) -> list[Task]:
    """Return the task that this one follows, then the one which that follows, and so on."""
    found: list[Task] = []
    while task.follows and len(found) < _MOST_FOLLOWED and (earlier := db.get(Task, task.follows)):
        found.append(task := earlier)
    return found


def set_status(
    db: Db, task: Task, status: Status, reason: str, *, catching_up: bool = False, **details: Any
) -> None:
    """Move a task to `status` and record the event `task_STATUS`. No other code assigns it.

    `catching_up` allows any move, for a restored record that may have missed several.
    """
    if status not in _NEXT[task.status] and not catching_up:
        raise InvalidTransition(f"task {task.id}", task.status, status, f"gt task show {task.id}")
    if status == Status.FAILED and not catching_up:
        reason = with_last_message(reason, task)
    task.status, task.reason, task.updated_at = status, storable(reason), time.time()
    resolve_alerts(db, f"task:{task.id}:")
    record(db, f"task_{status}", reason, task, **details)
    db.to_wake.add(f"{task.rig}/witness")
    if status in ENDED:  # A task of another rig may come after it.
        waiting = db.exec(WAITS.where(BEFORE.id == task.id))
        db.to_wake.update(f"{later.rig}/witness" for later, _ in waiting)
    if status == Status.MERGED:
        move_down(db, task)
    is_over = status in (*FINAL, Status.CANCELLED)
    if is_over and (pull := db.get(PullRequest, task.id)):
        db.to_wake.add(f"{task.rig}/refinery")  # It closes a pull request that it follows.
        if not pull.is_followed:
            db.delete(pull)
    if task.reverts and (undone := db.get(Task, task.reverts)):
        _follow_undoing(db, undone, task)


def _follow_undoing(db: Db, task: Task, undoing: Task) -> None:
    """A task is reverted for as long as its undoing stands."""
    if undoing.status == task.status == Status.MERGED:
        set_status(db, task, Status.REVERTED, f"{undoing.id} undid it", by=undoing.id)
    elif undoing.status == task.status == Status.REVERTED:
        set_status(db, task, Status.MERGED, f"its undoing, {undoing.id}, was reverted")


def with_last_message(reason: str, task: Task) -> str:
    """Add the agent's own last words, which often say more than what the Witness saw."""
    if task.last_message.strip().rpartition("\n")[2].strip() in reason:
        return reason  # It said nothing, or the reason has the end of its screen already.
    said = " ".join(printable(task.last_message).split())
    said = said if len(said) <= _LONGEST_QUOTE else f"…{said[-_LONGEST_QUOTE:]}"
    return f'{reason}. The agent\'s last message: "{said}"'


def set_aside(db: Db, task: Task, status: Status, reason: str) -> None:
    """Mark a task failed or blocked, and alert the Mayor, who alone can retry it."""
    set_status(db, task, status, reason)
    raise_alert(db, set_aside_alert(task), task)


def set_aside_alert(task: Task) -> AlertSpec:
    subject = f"Task {task.id} {'is blocked' if task.status == Status.BLOCKED else task.status}"
    return AlertSpec(
        f"task:{task.id}:{task.status}",
        f"{subject}: {one_line(task.text, 50)}",
        f'{task.reason}\n\nAdd -m "HINT" to tell the next agent what you know.',
        f"gt task retry {task.id}",
    )


def try_again(db: Db, task: Task, reason: str, max_attempts: int) -> bool:
    """Queue a task for a new polecat, or fail it if no attempts are left. Return True if queued."""
    if task.attempts >= max_attempts:
        set_aside(db, task, Status.FAILED, f"attempt {task.attempts}, the last, ended: {reason}")
        return False
    reason = f"attempt {task.attempts} ended: {reason}"
    set_status(db, task, Status.QUEUED, reason, ended_attempt=task.attempts)
    return True


def add_note(db: Db, task: Task, note: str) -> None:
    """Add to what the next polecat is told, and record whose words they are for the verifier."""
    sender = db.town.caller.sender
    tell(task, entry(Kind.NOTE, speaker(sender.author), note))
    db.add(TaskNote(task_id=task.id, sender=sender.address, author=sender.author, text=note))


def task_json(task: Task) -> TaskInfo:
    return {
        "id": task.id,
        "rig": task.rig,
        "status": task.status,
        "reason": task.reason,
        "attempts": task.attempts,
        "text": task.text,
        "author": task.author,
        "agent": task.agent,
        "target": task.target,
        "after": task.after,
        "after_all": task.after_all,
        "priority": task.priority,
        "context": task.context,
        "attachments": task.attachments,
        "reverts": task.reverts,
        "follows": task.follows,
        "issue_url": task.issue_url,
        "swarm": task.swarm_id,
        "salvage": task.salvage_id,
        "summary": task.summary,
        "created_at": rfc3339(task.created_at),
        "updated_at": rfc3339(task.updated_at),
    }
