"""Changes a task that is waiting to start."""

import time

from sqlmodel import select

from gastown._core.caller import Author
from gastown._core.console.text import one_line
from gastown._core.errors import Conflict
from gastown._core.ledger.events import record
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import FINAL, Polecat, Task, TaskStatus
from gastown._core.town import Town
from polecat._lifecycle.choice import insist_on_agent
from polecat._sandbox.task_files import callers_environment, write_task_files
from polecat._slinging.sling import transcript_of
from polecat._state.polecats import polecat_on
from polecat._state.requests import requests_of


def edit(
    town: Town, task_id: str, text: str | None, priority: int | None, agent: str | None
) -> Task:
    """Change what is given. The Witness claims a task under the same lock, so it sees all or none.

    A new agent gets the caller's environment, which is where it was found and has its keys.
    """
    transcript, changes = transcript_of(town.caller), []
    with writing(town) as db:
        task = db.need(Task, task_id)
        _check_may_edit(db, task, new_text=text is not None)
        if text is not None:
            task.text, task.edited_by, task.edited_at = text, town.caller.author, time.time()
            task.transcript = transcript or task.transcript
            changes.append(f"its text is now: {one_line(text, 200)}")
        if priority is not None:
            task.priority = priority
            changes.append(f"its priority is now {priority}")
        if agent:
            task.agent = agent
            insist_on_agent(db, task)
            db.to_wake.add(f"{task.rig}/witness")  # A usage limit may have held it.
            changes.append(f"its agent is now {one_line(agent)}")
        record(db, "task_edited", "; ".join(reversed(changes)), task)
        write_task_files(town, task, callers_environment(town) if agent else None)
    return task


def _check_may_edit(db: Db, task: Task, *, new_text: bool) -> None:
    if task.status != TaskStatus.QUEUED:
        started = task.status in (TaskStatus.RUNNING, TaskStatus.SUBMITTED, TaskStatus.BLOCKED)
        state = f"has started, and is {task.status}" if started else f"is {task.status}"
        raise Conflict(f"cannot edit {task.id}: it {state}", _instead(db, task))
    if not new_text:
        return
    launched = select(Polecat.id).where(Polecat.task_id == task.id, Polecat.launches > 0)
    if task.start_commit or db.exec(launched).first():
        raise Conflict(
            f"cannot change the text of {task.id}: it has started, and waits for another attempt",
            f'Add to it with `gt task retry {task.id} -m "NOTE"`.',
        )
    if Author.PERSON in (task.author, task.edited_by):  # The verifier goes by these words.
        db.town.caller.require_person("rewrite a task that is in the person's own words")


def _instead(db: Db, task: Task) -> str:
    if task.status == TaskStatus.RUNNING and (polecat := polecat_on(db, task.id)):
        return f'Tell its agent with `gt nudge {polecat.address} "TEXT"`, or cancel the task.'
    if task.status == TaskStatus.SUBMITTED and (requests := requests_of(db, task.id)):
        return f'Send it back with `gt mq reject {requests[-1].id} --rework -m "NOTE"`.'
    if task.status in FINAL:
        return f'Sling a new task that knows of it: `gt sling "TEXT" --follow {task.id}`.'
    return f'Start it again with `gt task retry {task.id} -m "NOTE"`, which takes --agent too.'
