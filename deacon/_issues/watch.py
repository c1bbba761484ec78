"""Has the Deacon look at each rig's issues, for as long as there is a reason to."""

import time
from functools import partial
from typing import TYPE_CHECKING

from sqlmodel import select

from deacon._issues import alerts
from deacon._issues.records import watched_tasks
from deacon._schedules.records import why_paused
from gastown._core.daemon.work import CycleContext, soonest
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.session import reading
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town

if TYPE_CHECKING:
    from deacon._issues.look import IssueReader


class IssueWatch:
    def __init__(self, town: Town) -> None:
        self._town = town
        self._readers: dict[str, IssueReader] = {}
        self._due: dict[str, float] = {}

    def check(self, context: CycleContext) -> float | None:
        """Start the looks that are due, and return the seconds until the next one."""
        with reading(self._town) as db:
            with_tasks = {task.rig for task in watched_tasks(db)}
            rigs = [(rig, why_paused(db, rig.name)) for rig in db.exec(select(Rig)).all()]
        waits = []
        for rig, paused in rigs:
            settings = last_good_settings(self._town, rig.name)[0].forge
            if not (settings.label or rig.name in with_tasks):
                if self._readers.pop(rig.name, None) or context.scheduled:
                    alerts.resolve_all_but(self._town, rig.name, ())
            elif paused:
                waits.append(settings.poll_interval)
            elif (wait := self._wait(rig, settings)) > 0:
                waits.append(wait)
            else:
                self._due[rig.name] = time.monotonic() + settings.poll_interval
                context.workers.start(f"issues of {rig.name}", partial(self._look, rig, settings))
        return soonest(*waits)

    def _wait(self, rig: Rig, settings: ForgeSettings) -> float:
        reader = self._readers.get(rig.name)
        if reader and (reader.rig.url, reader.settings) != (rig.url, settings):
            del self._readers[rig.name]
            return 0
        return self._due.get(rig.name, 0) - time.monotonic()

    def _look(self, rig: Rig, settings: ForgeSettings) -> float:
        # A town with no issues need not load all that a sling does.
        from deacon._issues.look import IssueReader

        reader = self._readers.setdefault(rig.name, IssueReader(self._town, rig, settings))
        reader.rig = rig
        wait = reader.look()
        self._due[rig.name] = time.monotonic() + wait
        return wait
