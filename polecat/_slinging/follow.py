"""Decides when a task that continues an earlier one starts."""

from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import GIVEN_UP, Task, TaskStatus
from gastown._core.town import Town


def waits_on(earlier: Task) -> list[str]:
    """Return what a follow-up comes after. Starting from unmerged work would get that landed."""
    return [] if earlier.status in GIVEN_UP else [earlier.id]


def follow_warnings(town: Town, task: Task) -> list[str]:
    with reading(town) as db:
        earlier = db.get(Task, task.follows) if task.follows else None
    if earlier and earlier.status == TaskStatus.BLOCKED:
        retry = f"`gt task retry {earlier.id} -m NOTE`"
        return [f"Warning: {earlier.id} is blocked, so {task.id} waits until {retry} succeeds."]
    if earlier and earlier.status in (TaskStatus.FAILED, TaskStatus.CANCELLED):
        return [
            f"Warning: {earlier.id} is {earlier.status}, so {task.id} starts without its work."
            f" `gt task retry {earlier.id} -m NOTE` carries on from that."
        ]
    return []
