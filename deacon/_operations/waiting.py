"""Waiting for work to end."""

import time
from collections.abc import Sequence

from sqlmodel import col, select

from gastown._core.caller import Caller
from gastown._core.daemon.identity import daemons_of
from gastown._core.errors import GtError, NotFound
from gastown._core.ledger.restored import AFTER_RESTORE
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import SUCCEEDED, Polecat, Task, WatchRecord
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town, find_town
from gastown.api._areas.waiting import Wait, WaitInfo, WaitResult
from polecat._state.swarms import Member, Outcome, find_swarm, member_of, tally

_POLL = 0.25
_ASKING = ("watch:dialog:", "watch:question:")


def wait(caller: Caller, request: Wait) -> WaitResult:
    town = find_town(caller)
    if not request.awaited:
        raise GtError("cannot wait: no task or swarm was named", "Name at least one.")
    if request.timeout is not None and not request.timeout >= 0:
        raise GtError(f"cannot wait for {request.timeout} seconds", "Give 0 or more.")
    deadline = time.monotonic() + (float("inf") if request.timeout is None else request.timeout)
    warned = set[str]()
    while True:
        with reading(town) as db:
            found = {m.task.id: m for wanted in request.awaited for m in _members(db, wanted)}
        members = list(found.values())
        still_open = [member.task for member in members if member.outcome == Outcome.OPEN]
        notes = {_why_rig_is_idle(town, rig) for rig in {task.rig for task in still_open}}
        for note in (notes | _waits_for_person(town, still_open)) - warned - {""}:
            warned.add(note)
            caller.listener.warn(note)
        if not still_open or time.monotonic() >= deadline:
            break
        time.sleep(_POLL)
    return WaitResult(
        waited=WaitInfo(
            merged=all(member.outcome == Outcome.MERGED for member in members),
            succeeded=all(member.task.status in SUCCEEDED for member in members),
            timed_out=bool(still_open),
            tasks=[member.as_json() for member in members],
        ),
        explanations={member.task.id: member.why for member in members},
    )


def _members(db: Db, wanted: str) -> Sequence[Member]:
    if task := db.get(Task, wanted.strip().lower()):
        return [member_of(db, task)]
    try:
        return tally(db, find_swarm(db, wanted)).members
    except GtError:
        raise NotFound(
            f"there is no task or swarm '{wanted}'", "`gt task list` and `gt swarm list` show them."
        ) from None


def _why_rig_is_idle(town: Town, rig_name: str) -> str:
    with reading(town) as db:
        rig = db.need(Rig, rig_name)
    if db.town.is_frozen(rig.name):
        return f"Waiting, but {rig.name} is frozen until `gt thaw`."
    if town.restored_file.exists():
        return f"Waiting, but {AFTER_RESTORE}."
    if rig.parked:
        return f"Waiting, but {rig.name} is parked until `gt rig unpark {rig.name}`."
    if not all(daemon.process(town) for daemon in daemons_of(rig.name)):
        return f"Waiting, but not all the daemons of {rig.name} run. `gt up` starts them."
    return ""


def _waits_for_person(town: Town, tasks: Sequence[Task]) -> set[str]:
    query = select(Polecat, WatchRecord.concern).where(
        WatchRecord.spawn_id == Polecat.id, col(Polecat.task_id).in_([task.id for task in tasks])
    )
    notes = set()
    with reading(town) as db:
        for polecat, concern in db.exec(query):
            if polecat.waiting_for or (concern or "").startswith(_ASKING):
                notes.add(f"Waiting, but {polecat.address} needs an answer. See `gt status`.")
            elif (concern or "").startswith("watch:budget:"):
                notes.add(f"Waiting, but {polecat.address} has spent its tokens. See `gt status`.")
    return notes
