"""Sets the tasks that a task comes after, and refuses a wait that could never end."""

from collections.abc import Sequence

from gastown._core.errors import Conflict
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import GIVEN_UP, Task, TaskStatus
from polecat._state.order import chains_from, tasks_before
from polecat._state.tasks import find_task


def checked_after(db: Db, task: Task, wanted: Sequence[str]) -> list[str]:
    """Return the ids of the tasks that were named for this one to come after."""
    befores = list({found.id: found for found in (find_task(db, one) for one in wanted)}.values())
    for before in befores:
        if before.status == TaskStatus.REVERTED:
            raise Conflict(
                f"cannot start after {before.id}: it was reverted", "Leave that --after out."
            )
    if cycle := _cycle(db, task, befores):
        raise Conflict(
            f"cannot start {task.id} after {cycle[0]}: that makes a cycle,"
            f" {' after '.join([task.id, *cycle])}",
            "Leave that --after out.",
        )
    return [before.id for before in befores]


def still_awaited(db: Db, task: Task) -> list[str]:
    """Return the tasks that a retried one still comes after.

    It need not wait for one that was given up, or that in the end waits for it.
    """
    return [
        before.id
        for before in tasks_before(db, task)
        if before.status not in GIVEN_UP and not _cycle(db, task, [before])
    ]


def _cycle(db: Db, task: Task, befores: Sequence[Task]) -> list[str]:
    """Return the waits that lead from one of `befores` back to the task, if any do."""
    chains = (chain for chain in chains_from(db, befores) if chain[-1].id == task.id)
    return [link.id for link in next(chains, [])]
