"""Brings a backup's records up to date from the journal, and drops what must not be done twice."""

import time
from collections.abc import Iterable
from typing import Any

from sqlmodel import SQLModel, col, delete, select, update

from deacon._schedules.records import forget_removed
from gastown._core.caller import MAYOR
from gastown._core.ledger.alerts import open_alerts, raise_alert, resolve_alert
from gastown._core.ledger.mail_store import OPEN, SET_ASIDE
from gastown._core.store.journal import Change
from gastown._core.store.session import Db
from gastown._core.store.tables.ledger import Mail
from gastown._core.store.tables.polecats import (
    LIVE,
    Nudge,
    Polecat,
    Salvage,
    Task,
    TaskStatus,
    WatchRecord,
    Wisp,
)
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import MergeRequest, QueueProgress, RequestStatus, Swarm
from gastown._core.store.tables.rigs import DaemonRecord, Rig
from gastown._core.store.tables.schedules import Schedule
from gastown._core.system.clock import boot_id
from polecat._lifecycle.nudges import Status
from polecat._state.polecats import live_polecats
from polecat._state.tasks import set_aside_alert

_MODELS: dict[object, type[SQLModel]] = {
    model.__tablename__: model
    for model in (Rig, DaemonRecord, Task, Polecat, MergeRequest, PullRequest, Swarm, Schedule)
}
_ID_GAP = 1_000_000
"""More than the messages or events that a town makes between two backups."""


def replay(db: Db, changes: Iterable[Change]) -> set[str]:
    """Store the latest form of each row. Return the ids of the tasks whose status changed."""
    latest: dict[tuple[str, object], dict[str, Any]] = {}
    for table, row in changes:
        (key,) = SQLModel.metadata.tables[table].primary_key.columns.keys()
        latest[table, row.get(key)] = row
    before = dict(db.exec(select(Task.id, Task.status)).all())
    for (table, _), row in latest.items():
        model = _MODELS[table]
        required = {name for name, field in model.model_fields.items() if field.is_required()}
        if required <= row.keys():
            db.merge(model(**{name: row[name] for name in row.keys() & model.model_fields.keys()}))
    # The journal may begin in the middle of a story.
    db.exec(delete(Polecat).where(col(Polecat.task_id).not_in(select(Task.id))))
    after = db.exec(select(Task.id, Task.status))
    return {task_id for task_id, status in after if before.get(task_id) != status}


def settle_ledger(db: Db, changed_tasks: set[str], latest_event: int) -> None:
    """Make the mail, alerts and the like, which are as old as the backup, safe to go on from."""
    _skip_ids(db, latest_event)
    # These were probably acted on after the backup. Daemons go by the records in any case.
    unread = ~col(Mail.read), col(Mail.status) == OPEN, col(Mail.recipient) != MAYOR
    for_daemons = col(Mail.recipient).regexp_match("^deacon$|/(witness|refinery)$")
    db.exec(update(Mail).where(*unread, for_daemons).values(read=True, status=SET_ASIDE))
    db.exec(update(Mail).values(notify=False).where(col(Mail.notify)))
    unsettled = col(Nudge.status).in_((Status.WAITING, Status.SENDING))
    db.exec(update(Nudge).where(unsettled).values(status=Status.WITHDRAWN))
    db.exec(delete(QueueProgress))
    _watch_afresh(db)
    forget_removed(db)
    for alert in open_alerts(db):
        has_lost_its_rig = alert.rig is not None and db.get(Rig, alert.rig) is None
        if has_lost_its_rig or not _still_applies(db, alert.key, changed_tasks):
            resolve_alert(db, alert.key)
    for task in (db.need(Task, task_id) for task_id in sorted(changed_tasks)):
        if task.status in (TaskStatus.BLOCKED, TaskStatus.FAILED):
            raise_alert(db, set_aside_alert(task), task)


def _skip_ids(db: Db, latest_event: int) -> None:
    """Give no message or event the number of a forgotten one, which someone may still have."""
    floor = db.raw.execute("SELECT max(mail_floor) FROM polecat").fetchone()[0] or 0
    for table in ("mail", "event"):
        row = db.raw.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
        last = max(row[0] if row else 0, floor, latest_event) + _ID_GAP
        db.raw.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        db.raw.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))


def _watch_afresh(db: Db) -> None:
    """Start each polecat's clock again, so that no time without a Witness counts against it."""
    db.exec(delete(WatchRecord))
    for polecat in live_polecats(db):
        db.add(WatchRecord(spawn_id=polecat.id, boot=boot_id(), seen_at=time.monotonic()))
        if polecat.help_mail_id and not db.get(Mail, polecat.help_mail_id):
            polecat.help_mail_id = None
    live = select(Polecat.id).where(col(Polecat.phase).in_(LIVE))
    ended = col(Wisp.closed_at).is_(None), col(Wisp.spawn_id).not_in(live)
    db.exec(update(Wisp).where(*ended).values(closed_at=time.time()))


def _still_applies(db: Db, key: str, changed_tasks: set[str]) -> bool:
    """Any other alert is resolved by the daemon that raised it, once its fault is gone."""
    match key.split(":"):
        case ["task", task_id, *_]:
            return task_id not in changed_tasks
        case ["polecat", spawn_id, *_]:
            return db.need(Polecat, spawn_id).phase in LIVE
        case ["request", request_id, *_]:
            request = db.get(MergeRequest, request_id)
            sent_back = (RequestStatus.FAILED, RequestStatus.CONFLICT)
            return request is not None and not request.task_id and request.status in sent_back
        case ["salvage", salvage_id]:
            return db.get(Salvage, salvage_id) is not None
    return True
