"""Starts the runs that are due, and has APScheduler wake the Deacon for the next one."""

import time
from datetime import UTC, datetime
from functools import partial

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from deacon._schedules.records import (
    alert_key,
    clear_stray_environments,
    schedules_of,
    why_paused,
)
from gastown._core.daemon.work import CycleContext
from gastown._core.ledger.alerts import is_open
from gastown._core.ledger.mail_store import DEACON
from gastown._core.store.session import reading
from gastown._core.store.tables.schedules import Schedule
from gastown._core.store.wake import wake
from gastown._core.town import Town

_WHILE_PAUSED = 30.0


class Timetable:
    """What is due is in the database alone, so an alarm that is lost or repeated does no harm."""

    def __init__(self, town: Town) -> None:
        self._town = town
        self._scheduler = AsyncIOScheduler(timezone=UTC, executors={"default": DebugExecutor()})

    def start(self) -> None:
        """Call this from the running event loop."""
        self._scheduler.start()

    def check(self, context: CycleContext) -> None:
        """Every cycle sets the alarm afresh, and so does the one that follows a sleep."""
        now, alarms = time.time(), []
        with reading(self._town) as db:
            schedules = [(each, why_paused(db, each.rig)) for each in schedules_of(db)]
        for schedule, paused in schedules:
            if schedule.due_at > now:
                alarms.append(schedule.due_at)
            elif paused:
                alarms.append(now + _WHILE_PAUSED)
            elif context.scheduled or not is_open(self._town, alert_key(schedule.name)):
                context.workers.start(f"schedule {schedule.name}", partial(self._run, schedule))
        if alarms:
            self._scheduler.add_job(
                partial(wake, self._town, DEACON),
                "date",
                run_date=datetime.fromtimestamp(min(alarms), UTC),
                id="next run",
                replace_existing=True,
                misfire_grace_time=None,
            )
        if context.scheduled:
            context.workers.start("environments", partial(clear_stray_environments, self._town))

    def _run(self, schedule: Schedule) -> float:
        # A town with no schedule need not load all that a sling does.
        from deacon._schedules.run import run_schedule

        run_schedule(self._town, schedule)
        return 0.0
