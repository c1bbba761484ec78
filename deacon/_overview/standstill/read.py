"""Reads the facts about a rig's open work, with a few queries however much of it there is."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlmodel import col, func, or_, select

from deacon._overview.standstill.facts import PolecatFacts, RigFacts
from deacon._overview.standstill.turns import allowance
from gastown._core.daemon.health import Health
from gastown._core.daemon.identity import Daemon, daemons_of
from gastown._core.settings.load import settings_files
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.limits import AgentLimit
from gastown._core.store.tables.polecats import ENDED, LIVE, Polecat, Task, TaskStatus
from gastown._core.store.tables.queue import RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.clock import boot_id
from gastown._core.town import Town
from polecat._lifecycle.choice import held_by_limits
from polecat._state.order import BEFORE, WAITS
from polecat._state.requests import open_requests, progress_of
from witness._patrol.cases import Case
from witness._rules.model import State

_OPEN = [status for status in TaskStatus if status not in ENDED]
_MOVE_STARTS = ("spawning", "nuked", "alert", "alert_resolved", "limit_over", "task_edited")
_OUTCOMES = set(RequestStatus) - {RequestStatus.QUEUED, RequestStatus.PROCESSING}
_MOVE_THE_QUEUE = (*(f"request_{status}" for status in _OUTCOMES), "alert_resolved")
_MOST_EVENTS = 50
_WAITS_BETWEEN_RIGS = WAITS.where(BEFORE.rig != Task.rig)


def with_awaited_rigs(town: Town, rig: Rig) -> list[Rig]:
    """Return the rig, and then those with a task that its own wait for, however indirectly."""
    names = [rig.name]
    with reading(town) as db:
        waits = sorted({(task.rig, before.rig) for task, before in db.exec(_WAITS_BETWEEN_RIGS)})
        for name in names:
            names += [other for one, other in waits if one == name and other not in names]
        return [rig, *filter(None, (db.get(Rig, name) for name in names[1:]))]


def read_rig(
    db: Db, rig: Rig, settings: Settings, cases: Sequence[Case], daemons: Mapping[Daemon, Health]
) -> RigFacts:
    town = db.town
    witness, refinery = (daemons[daemon] for daemon in daemons_of(rig.name))
    tasks = select(Task).where(col(Task.status).in_(_OPEN), Task.rig == rig.name)
    found = RigFacts(
        rig.name,
        settings,
        town.is_frozen(rig.name),
        rig.parked,
        witness,
        refinery,
        tasks=db.exec(tasks.order_by("created_at")).all(),
        polecats=_polecats(db, rig.name, cases),
        requests=open_requests(db, rig.name),
        progress=progress_of(db, rig.name),
        resumed_at=last_change([town.thawed_file(rig.name), *settings_files(town, rig.name)]),
    )
    return _with_queue_history(db, _with_start_history(db, found))


def awaited_by(db: Db, rigs: Iterable[RigFacts]) -> dict[str, Task]:
    """Return the tasks that the rigs' queued tasks come after."""
    queued = (task for rig in rigs for task in rig.tasks if task.status == TaskStatus.QUEUED)
    ids = {before for task in queued for before in task.after_all}
    found = db.exec(select(Task).where(col(Task.id).in_(ids))).all() if ids else []
    return {task.id: task for task in found}


def last_change(files: Iterable[Path]) -> float:
    """Return when the latest of the files changed. A time in the future would hide every delay."""
    times = [0.0]
    for file in files:
        with suppress(OSError):
            times.append(file.stat().st_mtime)
    return max(moment for moment in times if moment <= time.time())


def _polecats(db: Db, rig: str, cases: Sequence[Case]) -> list[PolecatFacts]:
    """List those that are live now. Some may have come or gone since the cases were opened."""
    live = select(Polecat.id, Polecat.task_id).where(
        col(Polecat.phase).in_(LIVE), Polecat.rig == rig
    )
    by_id = {case.polecat.id: case for case in cases}
    not_working = [name for name, case in by_id.items() if case.verdict.state != State.WORKING]
    latest = select(Event.spawn_id, func.max(Event.at)).where(col(Event.spawn_id).in_(not_working))
    changed = dict(db.exec(latest.group_by(col(Event.spawn_id))).all()) if not_working else {}
    for name in not_working:
        case = by_id[name]
        # A state that the Witness has not recorded yet began after it last looked.
        is_new = case.stored.state != case.verdict.state and not case.polecat.pending
        if is_new and case.stored.boot == boot_id():
            changed[name] = time.time() - (time.monotonic() - case.stored.seen_at)
    return [
        PolecatFacts(name, task_id, by_id.get(name), changed.get(name, 0.0))
        for name, task_id in db.exec(live)
    ]


def _with_start_history(db: Db, rig: RigFacts) -> RigFacts:
    if not any(task.status == TaskStatus.QUEUED for task in rig.tasks):
        return rig
    since = time.time() - 2 * allowance(rig.witness, rig.settings)
    latest = _events(db, rig.name, _MOVE_STARTS, since, limit=1)
    reset = db.exec(select(func.max(AgentLimit.until)).where(AgentLimit.until <= time.time())).one()
    held = {task: choice.free_at for task, choice in held_by_limits(db, rig.name).items()}
    moved_at = max(latest[0].at if latest else 0.0, reset or 0.0)
    return replace(rig, starts_moved_at=moved_at, held_by_limits=held)


def _with_queue_history(db: Db, rig: RigFacts) -> RigFacts:
    due = [request.updated_at for request in rig.requests if request.status != RequestStatus.HELD]
    if not due:
        return rig
    kinds = (*_MOVE_THE_QUEUE, "daemon_restarted", "daemon_stopped")
    restarts = 0
    for event in _events(db, rig.name, kinds, min(due), _MOST_EVENTS):
        if event.kind != "daemon_restarted":
            return replace(rig, queue_moved_at=event.at, fruitless_restarts=restarts)
        restarts += event.details.get("daemon") == rig.refinery.daemon.address
    return replace(rig, fruitless_restarts=restarts)


def _events(db: Db, rig: str, kinds: Sequence[str], since: float, limit: int) -> Sequence[Event]:
    """List the latest events of the rig or of the whole town, newest first."""
    query = select(Event).where(
        Event.at > since,
        col(Event.kind).in_(kinds),
        or_(col(Event.rig) == rig, col(Event.rig).is_(None)),
    )
    return db.exec(query.order_by(col(Event.at).desc()).limit(limit)).all()
