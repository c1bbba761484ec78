"""One look at a rig's issues. What is remembered between looks only saves requests."""

import time
from collections.abc import Sequence

from deacon._issues import alerts
from deacon._issues.closed import cancel_if_closed
from deacon._issues.records import tasks_of, watched_tasks
from deacon._issues.take import NotVouchedFor, take
from gastown._core.errors import GtError
from gastown._core.settings.label_environment import label_environment
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from polecat._sandbox.task_files import task_environment
from refinery._forge.connect import Connection, connect
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import Issue

_ASKED_AGAIN = 2
"""How many issues a look asks about again, so that its cost does not grow with their number."""


class IssueReader:
    def __init__(self, town: Town, rig: Rig, settings: ForgeSettings) -> None:
        self._town, self.rig, self.settings = town, rig, settings
        self._connection: Connection | None = None
        self._asked_at: dict[int, float] = {}
        self._failures = 0

    def look(self) -> float:
        """Return the seconds until the next look."""
        wait = self.settings.poll_interval
        try:
            self._look()
        except GtError as error:
            trouble = error.trouble if isinstance(error, ForgeError) else None
            if trouble not in (Trouble.AWAY, Trouble.RATE_LIMIT):
                self._connection = None  # The token or the remote may be another by then.
            self._failures += 1
            if self._failures > 1 or trouble != Trouble.AWAY:  # One lost answer is no news.
                alerts.cannot_read(self._town, self.rig.name, error)
            return max(wait, error.wait) if isinstance(error, ForgeError) else wait
        self._failures = 0
        return wait

    def _look(self) -> None:
        rig, label = self.rig.name, self.settings.label
        with reading(self._town) as db:
            tasks = [task for task in watched_tasks(db) if task.rig == rig]
        if not (tasks or label):
            return
        connection = self._connection = self._connection or self._connect(tasks)
        labelled = connection.forge.labelled_issues(label) if label else []
        with reading(self._town) as db:
            new = {issue.number: issue for issue in labelled if not tasks_of(db, rig, issue)}
        unsure = {task.issue_number or 0 for task in tasks} - {issue.number for issue in labelled}
        for number in self._whose_turn(new.keys() | unsure):
            try:
                if number in new:
                    self._take(connection, new[number])
                for task in (task for task in tasks if task.issue_number == number):
                    cancel_if_closed(self._town, connection, task)
            except ForgeError as error:
                if error.trouble != Trouble.MISSING:  # One that is hidden from us is not closed.
                    raise
            self._asked_at[number] = time.monotonic()
        with reading(self._town) as db:
            left = [number for number, issue in new.items() if not tasks_of(db, rig, issue)]
        self._asked_at = {n: at for n, at in self._asked_at.items() if n in unsure or n in left}
        alerts.resolve_all_but(self._town, rig, left)

    def _connect(self, tasks: Sequence[Task]) -> Connection:
        if self.settings.label:
            env = label_environment(self._town, self.rig.name)
        else:
            env = task_environment(self._town, max(tasks, key=lambda task: task.created_at).id)
        return connect(self._town, self.rig, self.settings, env)

    def _whose_turn(self, numbers: set[int]) -> list[int]:
        """Return those that were never asked about, and a few that have waited longest."""
        again = sorted(numbers & self._asked_at.keys(), key=self._asked_at.__getitem__)
        return sorted(numbers - self._asked_at.keys()) + again[:_ASKED_AGAIN]

    def _take(self, connection: Connection, issue: Issue) -> None:
        try:
            take(self._town, self.rig, connection, issue, self.settings)
        except ForgeError:
            raise
        except NotVouchedFor as error:
            alerts.not_vouched_for(self._town, self.rig.name, issue, error)
        except GtError as error:
            alerts.cannot_sling(self._town, self.rig.name, self.settings.label, error)
