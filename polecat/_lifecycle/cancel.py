"""Cancels a task or a swarm, together with the polecats and the merge requests."""

import time
from collections.abc import Callable

from gastown._core.console.text import plural
from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import FINAL, Polecat, Task, TaskStatus
from gastown._core.store.tables.queue import Swarm
from gastown._core.town import Town
from polecat._lifecycle.nuke import nuke
from polecat._lifecycle.remove import mark_for_removal
from polecat._sandbox.task_files import clear_ended_tasks
from polecat._state.polecats import polecat_on
from polecat._state.removal_outcome import RemovalOutcome
from polecat._state.requests import withdraw_requests
from polecat._state.swarms import find_swarm, tally
from polecat._state.tasks import find_task, set_status


def cancel_task(
    town: Town,
    task_id: str,
    reason: str = "the task was cancelled",
    on_cancel: Callable[[Db, Task], None] = lambda db, task: None,
) -> tuple[Task, Polecat | None]:
    """Cancel a task, and salvage and remove its polecat if it has one. Return both.

    `on_cancel` runs first in the transaction that cancels it, and may raise to prevent that.
    """
    with writing(town) as db:
        task = find_task(db, task_id)
        on_cancel(db, task)
        polecat = mark_cancelled(db, task, reason)
    removed = nuke(town, polecat, RemovalOutcome.CANCELLED, reason) if polecat else None
    clear_ended_tasks(town)
    return task, removed


def cancel_swarm(town: Town, wanted: str) -> tuple[Swarm, dict[str, str | None]]:
    """Cancel what is left of a swarm. Return it, and each of those tasks with its salvage.

    All are marked at once, so that none starts in the room that another leaves.
    """
    reason = "its swarm was cancelled"
    with writing(town) as db:
        swarm = find_swarm(db, wanted)
        tasks = [member.task for member in tally(db, swarm).members]
        left = [task for task in tasks if task.status not in (*FINAL, TaskStatus.CANCELLED)]
        polecats = [mark_cancelled(db, task, reason) for task in left]
        if left:  # Whoever cancels it needs no mail to say that it has ended.
            swarm.completed_at = swarm.completed_at or time.time()
            summary = f"{swarm.name}: {plural(len(left), 'task')} cancelled"
            record(db, "swarm_cancelled", summary, rig=swarm.rig, swarm=swarm.id)
    salvages: dict[str, str | None] = {task.id: None for task in left}
    for polecat in filter(None, polecats):
        try:
            removed = nuke(town, polecat, RemovalOutcome.CANCELLED, reason)
            salvages[polecat.task_id] = removed.salvage_id
        except GtError as error:  # The others must still be stopped.
            town.caller.listener.warn(f"Warning: {error.message}. The Witness will try again.")
    clear_ended_tasks(town)
    return swarm, salvages


def mark_cancelled(db: Db, task: Task, reason: str) -> Polecat | None:
    """Record the cancellation, and return the polecat that is now to be removed."""
    if polecat := polecat_on(db, task.id):
        mark_for_removal(db, polecat, RemovalOutcome.CANCELLED, reason)
    if task.status != TaskStatus.CANCELLED:
        set_status(db, task, TaskStatus.CANCELLED, reason)
    withdraw_requests(db, task, reason)
    return polecat
