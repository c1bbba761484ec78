"""Cancels a task whose issue was closed, unless its own work closed it."""

from deacon._issues.records import came_from
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import RequestStatus
from gastown._core.town import Town
from polecat._lifecycle.cancel import cancel_task
from polecat._state.requests import requests_of
from refinery._forge.connect import Connection
from refinery._forge.records import PullState


class _MovedOn(Exception):
    """The task changed while the forge was being asked, so the next look decides."""


def cancel_if_closed(town: Town, connection: Connection, seen: Task) -> None:
    assert seen.issue_number is not None
    issue = connection.forge.issue(seen.issue_number)
    if issue.is_open or not came_from(seen, seen.rig, issue):
        return
    # A merge comes before the closing that it causes, so it must be asked about afterwards.
    if _has_merged(town, connection, seen):
        return

    def note(db: Db, task: Task) -> None:
        requests = requests_of(db, task.id)
        is_landing = any(each.landing or each.status == RequestStatus.MERGED for each in requests)
        if task.status != seen.status or is_landing:
            raise _MovedOn
        task.issue_was_closed = True

    try:
        cancel_task(town, seen.id, f"its issue, #{issue.number}, was closed", note)
    except _MovedOn:
        return


def _has_merged(town: Town, connection: Connection, task: Task) -> bool:
    """Ask the forge, since the Refinery may not have heard yet."""
    with reading(town) as db:
        branches = {request.branch for request in requests_of(db, task.id)}
    pulls = (connection.forge.find_pull(connection.head(branch)) for branch in branches)
    return any(pull and pull.state == PullState.MERGED for pull in pulls)
