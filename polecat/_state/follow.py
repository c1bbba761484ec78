"""What a follow-up is told of a task that it continues."""

from textwrap import indent

from gastown._core.console.text import printable
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Task, TaskStatus
from gastown._core.store.tables.queue import RequestStatus
from polecat._state.requests import requests_of
from polecat._state.story import in_words, shortened


def account_of(db: Db, earlier: Task, task: Task) -> str:
    how = "This task continues" if earlier.id == task.follows else "Before that came"
    parts = [
        f"{how} {earlier.id}, which is background only. {_outcome(db, earlier, task)} It asked:",
        indent(printable(shortened(earlier.text)), "  "),
        in_words(earlier.story),
    ]
    return "\n\n".join(filter(None, parts))


def _outcome(db: Db, earlier: Task, task: Task) -> str:
    if earlier.status == TaskStatus.ANSWERED:
        return "It ended in an answer, and changed nothing."
    if earlier.status != TaskStatus.MERGED:
        return f"It is {earlier.status}, and its work is not in your sandbox."
    if (earlier.rig, earlier.target) != (task.rig, task.target):
        return f"Its work landed on {earlier.target} of {earlier.rig}, which is not your target."
    merged = (r for r in requests_of(db, earlier.id) if r.status == RequestStatus.MERGED)
    commit = next((f" as {r.merge_commit[:9]}" for r in merged if r.merge_commit), "")
    return f"Its work landed on {earlier.target}{commit}."
