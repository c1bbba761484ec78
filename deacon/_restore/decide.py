"""Decides what has become of a task or a polecat since its record was made. No I/O."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from gastown._core.store.tables.polecats import ENDED, FINAL, Phase, Polecat, TaskStatus


def still_there(
    polecats: Iterable[Polecat], running: Container[str], on_disk: Container[str]
) -> set[str]:
    """Return the ids of the polecats that have not been removed.

    `running` and `on_disk` have the ids of those with a live agent, and with a sandbox under their
    name. A name or a task passes on only after a removal, so each belongs to its latest polecat.
    """
    kept, taken = set(), set[str]()
    for polecat in sorted(polecats, key=lambda p: (p.id in running, p.created_at), reverse=True):
        is_latest = taken.isdisjoint((polecat.address, polecat.task_id))
        taken |= {polecat.address, polecat.task_id}
        is_there = polecat.id in running or polecat.id in on_disk
        if is_latest and is_there and polecat.phase != Phase.REMOVED:
            kept.add(polecat.id)
    return kept


class TaskFacts(NamedTuple):
    status: str
    """As it is on record."""
    has_files: bool = True
    is_worked_on: bool = False
    """It has a polecat that has not finished."""
    has_new_polecat: bool = False
    """It has had a polecat that was not on record."""
    has_open_request: bool = False
    has_landed: bool = False


def task_outcome(facts: TaskFacts) -> tuple[TaskStatus, str] | None:
    """Return a task's status and the reason for it, or None if its record stands."""
    if facts.status in FINAL:
        return None
    if facts.is_worked_on:
        if facts.status == TaskStatus.BLOCKED and not facts.has_new_polecat:
            return None
        found = TaskStatus.RUNNING, "a polecat is working on it"
    elif facts.has_landed:
        found = TaskStatus.MERGED, "its work has landed"
    elif not facts.has_files:
        if facts.status in ENDED:
            return None
        found = TaskStatus.CANCELLED, "it has ended, and the record of how was lost"
    elif facts.has_open_request:
        found = TaskStatus.SUBMITTED, "its work is in the merge queue"
    elif facts.has_new_polecat:
        found = TaskStatus.BLOCKED, "its polecat is gone, and the record of why was lost"
    else:
        return None
    return None if found[0] == facts.status else found
