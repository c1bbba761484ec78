"""Which tasks came from which issues. A task's record is never deleted, so nothing else is kept."""

from collections.abc import Sequence

from sqlmodel import col, select

from gastown._core.console.text import printable
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import ENDED, Task
from refinery._forge.records import Issue


def tasks_of(db: Db, rig: str, issue: Issue) -> list[Task]:
    """Those of other rigs count too, since two rigs may share a repository."""
    same_number = db.exec(select(Task).where(Task.issue_number == issue.number))
    return [task for task in same_number if came_from(task, rig, issue)]


def came_from(task: Task, rig: str, issue: Issue) -> bool:
    """The title tells a repository that was renamed from another that has taken its place."""
    has_title = task.text.startswith(printable(issue.title.strip()))
    return task.issue_url == issue.url or (task.rig == rig and has_title)


def watched_tasks(db: Db) -> Sequence[Task]:
    """Return the tasks that the closing of their issue would cancel."""
    from_issue = col(Task.issue_number).is_not(None), ~col(Task.issue_was_closed)
    return db.exec(select(Task).where(col(Task.status).not_in(ENDED), *from_issue)).all()
