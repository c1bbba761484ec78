"""Which tasks come after which."""

from collections.abc import Iterator, Sequence

from sqlalchemy.orm import aliased
from sqlmodel import col, func, select, true

from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import GIVEN_UP, SUCCEEDED, Task, TaskStatus

BEFORE = aliased(Task)
_AWAITED = func.json_each(func.json_insert(Task.also_after, "$[#]", Task.after)).table_valued(
    "value"
)
PAIRS = (
    select(Task, BEFORE)
    .select_from(Task)
    .join(_AWAITED, true())
    .join(BEFORE, col(BEFORE.id) == _AWAITED.c.value)
)
"""Each task, with each of those that it comes after."""
WAITS = PAIRS.where(Task.status == TaskStatus.QUEUED)
"""The same, for the tasks that have yet to start."""

_HAS_SUCCEEDED = select(BEFORE.id).where(
    BEFORE.id == _AWAITED.c.value,
    col(BEFORE.status).in_(SUCCEEDED)
    | ((col(BEFORE.id) == Task.stacked_on) & col(BEFORE.status).not_in(GIVEN_UP)),
)
MUST_WAIT = (
    select(_AWAITED.c.value)
    .where(_AWAITED.c.value.is_not(None), ~_HAS_SUCCEEDED.correlate(_AWAITED, Task).exists())
    .exists()
)
"""Whether a task comes after one that has not succeeded, and that it is not stacked on."""


def tasks_before(db: Db, task: Task) -> list[Task]:
    return [found for name in task.after_all if (found := db.get(Task, name))]


def still_before(db: Db, task: Task) -> list[Task]:
    """Return the tasks that this one comes after, and must still wait for."""
    return [before for before in tasks_before(db, task) if not lets_start(before, task)]


def lets_start(before: Task, task: Task) -> bool:
    is_base = before.id == task.stacked_on and before.status not in GIVEN_UP
    return is_base or before.status in SUCCEEDED


def chains_from(db: Db, firsts: Sequence[Task]) -> Iterator[list[Task]]:
    """Yield a shortest chain of waits to each of these tasks, and to each that they wait for."""
    chains, seen = [[task] for task in firsts], {task.id for task in firsts}
    for chain in chains:
        yield chain
        if chain[-1].status == TaskStatus.QUEUED:
            further = [task for task in tasks_before(db, chain[-1]) if task.id not in seen]
            seen.update(task.id for task in further)
            chains += [[*chain, task] for task in further]
