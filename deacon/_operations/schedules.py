"""Adding, listing and removing schedules."""

import time

from deacon._schedules import records
from deacon._schedules.cron import in_words, next_run, zone_name, zone_of
from gastown._core.caller import Caller
from gastown._core.console.durations import rfc3339
from gastown._core.console.text import checked, storable
from gastown._core.daemon.control import boot, refuse_parked
from gastown._core.daemon.identity import DEACON
from gastown._core.ledger.alerts import open_alerts
from gastown._core.rigs.create import where_work_lands
from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.schedules import Schedule
from gastown._core.town import check_name, find_town
from gastown.api._areas.schedules import (
    AddedSchedule,
    AddSchedule,
    ListSchedules,
    RemoveSchedule,
    ScheduleInfo,
)
from polecat._sandbox.task_files import callers_environment
from polecat._slinging.first_run import settings_for_work, town_and_rig
from polecat._slinging.sling import SlingOptions, check_sling, checked_target


def add_schedule(caller: Caller, request: AddSchedule) -> AddedSchedule:
    name, text = check_name(request.name, "schedule").lower(), checked(request.text, "the task")
    cron, zone = " ".join(request.cron.split()), zone_of(caller.env)
    due_at, when = next_run(cron, zone, time.time()), in_words(cron)
    options = SlingOptions(checked(request.agent, "the agent"), target=request.target)

    def check(settings: Settings) -> None:
        check_sling(text, options, settings, caller.env)

    town, rig = town_and_rig(caller, request.rig, check)
    refuse_parked(rig)
    settings = settings_for_work(town, rig.name)
    check(settings)
    target = checked_target(town, rig, options, settings, rig.branch)
    schedule = Schedule(
        name=name,
        rig=rig.name,
        cron=cron,
        zone=zone,
        text=text,
        agent=request.agent,
        target=None if request.target is None else target.branch,
        no_merge=request.no_merge,
        folder=storable(str(caller.folder)),
        due_at=due_at,
    )
    with writing(town) as db:
        records.store(db, schedule, callers_environment(town))
    started = boot(town, rig.name) if request.boot else []
    with reading(town) as db:
        info = _info(db, schedule)
    return AddedSchedule(
        schedule=info,
        when=when,
        landing=where_work_lands(town, rig, target.branch, no_merge=request.no_merge),
        started_daemons=[daemon.address for daemon in started],
        warnings=target.warnings,
    )


def list_schedules(caller: Caller, request: ListSchedules) -> list[ScheduleInfo]:
    town = find_town(caller)
    rig = rig_named(town, request.rig).name if request.rig else None
    with reading(town) as db:
        return [_info(db, schedule) for schedule in records.schedules_of(db, rig)]


def remove_schedule(caller: Caller, request: RemoveSchedule) -> ScheduleInfo:
    with writing(find_town(caller)) as db:
        schedule = records.find_schedule(db, request.name)
        info = _info(db, schedule)
        records.forget(db, schedule)
    return info


def _info(db: Db, schedule: Schedule) -> ScheduleInfo:
    last = db.get(Task, schedule.last_task_id) if schedule.last_task_id else None
    return ScheduleInfo(
        name=schedule.name,
        rig=schedule.rig,
        cron=schedule.cron,
        timezone=zone_name(schedule.zone),
        text=schedule.text,
        agent=schedule.agent or None,
        target=schedule.target,
        no_merge=schedule.no_merge,
        next_run=rfc3339(schedule.due_at),
        waits_for=_waits_for(db, schedule),
        last_task=schedule.last_task_id,
        last_status=last.status if last else None,
        environment_file=str(records.environment_file(db.town, schedule.name)),
        keys=records.kept_keys(db.town, schedule.name),
        created_at=rfc3339(schedule.created_at),
    )


def _waits_for(db: Db, schedule: Schedule) -> str | None:
    if paused := records.why_paused(db, schedule.rig):
        return paused
    if not DEACON.process(db.town):
        return "the Deacon is not running; `gt up` starts it"
    if any(alert.key == records.alert_key(schedule.name) for alert in open_alerts(db)):
        return "its sling fails; `gt status` says why"
    return None
