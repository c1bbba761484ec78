"""One run of a schedule: a sling on the person's behalf, exactly once."""

import time
from functools import partial
from pathlib import Path

from deacon._schedules.cron import next_run
from deacon._schedules.records import alert_key, environment_file, open_task, why_paused
from gastown._core.caller import Author, Caller
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import AlertSpec, raise_alert, resolve_alert, restate_alert
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_store import DEACON
from gastown._core.login import with_latest_login
from gastown._core.rigs.lookup import rig_named
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.schedules import Schedule
from gastown._core.town import Town
from polecat._sandbox.task_files import read_exports
from polecat._slinging.first_run import settings_for_work
from polecat._slinging.sling import SlingOptions, sling_text


class _NoLongerDue(Exception):
    """The schedule was run, paused or removed while its sling was being checked."""


def run_schedule(town: Town, seen: Schedule) -> None:
    """Sling its task, or skip this run if the last is open. If that fails, the run stays due."""
    try:
        if not _skip(town, seen):
            _sling(town, seen)
    except _NoLongerDue:
        pass
    except Exception as error:
        _report(town, seen, error)
        if not isinstance(error, GtError):
            raise


def _skip(town: Town, seen: Schedule) -> bool:
    with writing(town) as db:
        schedule = _still_due(db, seen)
        if task := open_task(db, schedule):
            _move_on(db, schedule)
            reason = f"{schedule.name} did not run, since its last task, {task.id}, is open"
            record(db, "schedule_skipped", reason, rig=schedule.rig, schedule=schedule.name)
    return task is not None


def _sling(town: Town, schedule: Schedule) -> None:
    env = read_exports(environment_file(town, schedule.name))
    if not env:
        raise GtError("the environment that it kept is gone", "Remove it, and add it again.")
    folder = Path(schedule.folder) if Path(schedule.folder).is_dir() else town.root
    person = Caller(Author.PERSON, DEACON, None, folder, with_latest_login(town, env), town.root)
    town = Town(town.root, person)
    options = SlingOptions(
        schedule.agent, no_merge=schedule.no_merge, target=schedule.target, wait=False
    )
    rig, settings = rig_named(town, schedule.rig), settings_for_work(town, schedule.rig)
    sling_text(town, rig, schedule.text, options, settings, partial(_note_run, schedule))


def _note_run(seen: Schedule, db: Db, task: Task) -> None:
    schedule = _still_due(db, seen)
    if open_task(db, schedule):  # It has just been retried.
        raise _NoLongerDue
    schedule.last_task_id = task.id
    _move_on(db, schedule)
    record(db, "schedule_ran", f"the schedule {seen.name} slung it", task, schedule=seen.name)


def _still_due(db: Db, seen: Schedule) -> Schedule:
    schedule = _unchanged(db, seen)
    if schedule is None or why_paused(db, schedule.rig):
        raise _NoLongerDue
    return schedule


def _unchanged(db: Db, seen: Schedule) -> Schedule | None:
    schedule = db.get(Schedule, seen.name)
    is_same = schedule and (schedule.created_at, schedule.due_at) == (seen.created_at, seen.due_at)
    return schedule if is_same else None


def _move_on(db: Db, schedule: Schedule) -> None:
    """Count from now, so that any number of missed runs come to one."""
    schedule.due_at = next_run(schedule.cron, schedule.zone, max(time.time(), schedule.due_at))
    resolve_alert(db, alert_key(schedule.name))


def _report(town: Town, seen: Schedule, error: Exception) -> None:
    text = (
        f"{error}\nIt is tried again at each of the Deacon's patrols. To give it another"
        f" environment, run `gt schedule remove {seen.name}`, and add it again."
    )
    subject = f"The schedule {seen.name} cannot sling its task"
    alert = AlertSpec(alert_key(seen.name), subject, text, "gt nudge deacon", "medium")
    with writing(town) as db:
        if _unchanged(db, seen) and not raise_alert(db, alert, rig=seen.rig):
            restate_alert(db, alert)
