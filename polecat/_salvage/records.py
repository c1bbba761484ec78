"""The list of salvages, and their expiry."""

import time
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sqlmodel import bindparam, col, select

from gastown._core.console.durations import epoch_of, rfc3339, roughly
from gastown._core.console.text import storable
from gastown._core.errors import GtError, NotFound
from gastown._core.ledger.alerts import AlertSpec, raise_alert, resolve_alert
from gastown._core.ledger.events import record
from gastown._core.store.connection import DatabaseLost
from gastown._core.store.prepared import Exists
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import HAS_LANDED, Polecat, Salvage, Task, TaskStatus
from gastown._core.town import Town
from gastown.api._areas.salvage import SalvageInfo
from polecat._salvage.store import Label, Owner, delete, read_label

_LONGEST_NOTICE = 7 * 86400.0
_IN_HAND = (TaskStatus.QUEUED, TaskStatus.RUNNING)
_OLD = select(Salvage).where(col(Salvage.created_at) < bindparam("before"))
_ANY_OLD = Exists(_OLD)


def salvage_store(town: Town, rig: str) -> Path:
    return town.state / "salvage" / rig


def salvages_of(db: Db, rig: str) -> Sequence[Salvage]:
    return db.exec(select(Salvage).where(Salvage.rig == rig).order_by("created_at")).all()


def stored_salvages(town: Town, known: Container[str] = ()) -> list[Salvage]:
    """Read the salvages from the disk, apart from the `known` ones. This needs no database."""
    found = []
    for manifest in sorted(town.state.glob("salvage/*/[!.]*/manifest.json")):
        store, salvage_id = manifest.parents[1], manifest.parent.name
        if salvage_id in known:
            continue
        try:
            label = read_label(store, salvage_id)
        except NotFound:  # It has just expired.
            continue
        except GtError as error:
            written = str(rfc3339(manifest.stat().st_mtime))
            label = Label(Owner(store.name, "", "", ""), written, error.message, 0)
        found.append(
            Salvage(
                id=salvage_id,
                **asdict(label.owner),
                summary=storable(label.summary),
                size=label.size,
                created_at=epoch_of(label.created_at),
            )
        )
    return found


def all_salvages(town: Town) -> list[Salvage]:
    """List them oldest first, also those that a lost or restored database does not know."""
    rows: dict[str, Salvage] = {}
    with suppress(DatabaseLost), reading(town) as db:
        rows = {row.id: row for row in db.exec(select(Salvage))}
    return sorted([*rows.values(), *stored_salvages(town, rows)], key=lambda row: row.created_at)


def find_salvage(town: Town, wanted: str) -> Salvage:
    for salvage in all_salvages(town):
        if salvage.id == wanted.strip().lower():
            return salvage
    raise NotFound(f"there is no salvage '{wanted}'", "`gt salvage list` shows them.")


def salvage_json(salvage: Salvage) -> SalvageInfo:
    return {
        "id": salvage.id,
        "rig": salvage.rig,
        "polecat": salvage.polecat,
        "issue": salvage.task_id,
        "created_at": rfc3339(salvage.created_at),
        "summary": salvage.summary,
        "size": salvage.size,
    }


def old_salvages(db: Db, rig: str, retention: float, now: float) -> Sequence[Salvage]:
    found = db.exec(_OLD, params={"before": now - retention})
    return [salvage for salvage in found if salvage.rig == rig]


def expire_salvage(town: Town, rig: str, retention: float, *, dry_run: bool = False) -> list[str]:
    """Delete what is past `retention`, and return the ids.

    The work of a task that has not merged may exist nowhere else, so the Mayor gets notice first.
    """
    now, notice = time.time(), min(retention, _LONGEST_NOTICE)
    if not _ANY_OLD(town, before=now - retention):
        return []
    expired = []
    with (reading if dry_run else writing)(town) as db:
        for salvage in old_salvages(db, rig, retention, now):
            task = db.need(Task, salvage.task_id)
            if task.status in _IN_HAND:
                continue
            if _is_spare(db, salvage, task) or now - (salvage.warned_at or now) >= notice:
                expired.append(salvage.id)
            elif not (salvage.warned_at or dry_run):
                salvage.warned_at = now
                raise_alert(db, _expiry_notice(salvage, task, notice), task)
    for salvage_id in () if dry_run else expired:
        delete(salvage_store(town, rig), salvage_id)
        with writing(town) as db:
            if row := db.get(Salvage, salvage_id):
                _forget(db, row)
    return expired


def _is_spare(db: Db, salvage: Salvage, task: Task) -> bool:
    """An answer is refused unless its sandbox is clean, but earlier attempts may have had work."""
    polecat = db.get(Polecat, salvage.spawn_id)
    return task.status in HAS_LANDED or (polecat is not None and polecat.exit == "ANSWERED")


def _expiry_notice(salvage: Salvage, task: Task, notice: float) -> AlertSpec:
    return AlertSpec(
        f"salvage:{salvage.id}",
        f"The salvage {salvage.id} will be deleted in {roughly(notice)}",
        f"It may be the only copy of work on {task.id}, which is {task.status}: {salvage.summary}",
        f"gt salvage restore {salvage.id} DIR",
        "medium",
    )


def _forget(db: Db, salvage: Salvage) -> None:
    task = db.need(Task, salvage.task_id)
    if task.salvage_id == salvage.id:
        task.salvage_id = None
    resolve_alert(db, f"salvage:{salvage.id}")
    record(db, "salvage_expired", f"{salvage.id} is past salvage.retention", task)
    db.delete(salvage)
