"""Stores schedules, each with the environment that it was added in.

The environment holds keys, so it is in one owner-only file, as a task's is. That file is written
and deleted only under the database's write lock.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlmodel import select

from gastown._core.console.text import did_you_mean, one_line
from gastown._core.errors import Conflict, NotFound
from gastown._core.ledger.alerts import resolve_alert
from gastown._core.ledger.events import record
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import ENDED, Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.store.tables.schedules import Schedule
from gastown._core.system.files import private_dir, write_atomically
from gastown._core.town import Town
from polecat._sandbox.task_files import exports, read_exports

_NAME_OF_A_KEY = re.compile(r"(?i)(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)S?(?:_|$)")


def environment_file(town: Town, name: str) -> Path:
    return _folder(town) / name


def kept_keys(town: Town, name: str) -> list[str]:
    """Return the names of those kept variables that look like keys."""
    return sorted(filter(_NAME_OF_A_KEY.search, read_exports(environment_file(town, name))))


def alert_key(name: str) -> str:
    return f"schedule:{name}"


def schedules_of(db: Db, rig: str | None = None) -> Sequence[Schedule]:
    query = select(Schedule).order_by("name")
    return db.exec(query.where(Schedule.rig == rig) if rig else query).all()


def find_schedule(db: Db, wanted: str) -> Schedule:
    if schedule := db.get(Schedule, wanted.strip().lower()):
        return schedule
    near = did_you_mean(wanted, (schedule.name for schedule in schedules_of(db)))
    raise NotFound(f"there is no schedule '{wanted}'", f"{near}`gt schedule list` shows them.")


def open_task(db: Db, schedule: Schedule) -> Task | None:
    """Return the task of its last run, if that has not ended."""
    task = db.get(Task, schedule.last_task_id) if schedule.last_task_id else None
    return task if task and task.status not in ENDED else None


def why_paused(db: Db, rig: str) -> str | None:
    """Say what keeps the Deacon from slinging. What falls due meanwhile happens afterwards."""
    if db.need(Rig, rig).parked:
        return f"{rig} is parked"
    if db.town.is_frozen(rig):
        return f"{rig} is frozen"
    return "the restored database is not confirmed" if db.town.restored_file.exists() else None


def store(db: Db, schedule: Schedule, env: Mapping[str, str]) -> None:
    if db.get(Schedule, schedule.name):
        raise Conflict(
            f"cannot add the schedule {schedule.name}: there is one of that name",
            f"Choose another, or run `gt schedule remove {schedule.name}` first.",
        )
    db.need(Rig, schedule.rig)
    private_dir(_folder(db.town))
    write_atomically(environment_file(db.town, schedule.name), exports(env))
    db.add(schedule)
    reason = f"{schedule.name}, at {schedule.cron}: {one_line(schedule.text, 200)}"
    record(db, "schedule_added", reason, rig=schedule.rig, schedule=schedule.name)
    db.to_wake.add("deacon")


def forget(db: Db, schedule: Schedule) -> None:
    """The keys go first, so that no kill leaves them behind."""
    environment_file(db.town, schedule.name).unlink(missing_ok=True)
    db.delete(schedule)
    resolve_alert(db, alert_key(schedule.name))
    reason = f"{schedule.name} was removed"
    record(db, "schedule_removed", reason, rig=schedule.rig, schedule=schedule.name)


def forget_removed(db: Db) -> None:
    """After a restore, drop the schedules that were removed since the backup."""
    for schedule in schedules_of(db):
        if not (db.get(Rig, schedule.rig) and environment_file(db.town, schedule.name).exists()):
            forget(db, schedule)


def clear_stray_environments(town: Town) -> None:
    """Delete what a `gt schedule add` that was killed has left."""
    if any(_folder(town).glob("*")):
        with writing(town) as db:
            for file in _folder(town).iterdir():
                if not db.get(Schedule, file.name):
                    file.unlink()


def _folder(town: Town) -> Path:
    return town.state / "schedules"
