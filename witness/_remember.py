"""Stores what a patrol found: each polecat's record, changes of state, and alerts."""

from collections.abc import Sequence

from sqlmodel import col, select, update

from gastown._alerts import Fault, raise_alert, resolve_alerts
from gastown._clock import boot_id
from gastown._events import record
from gastown._store.session import Db
from gastown._store.tables.polecats import Polecat, WatchRecord
from gastown._text import last_lines
from polecat._nudges import withdraw_nudges
from witness._cases import Case
from witness._model import STALE, Concern, Record, State

STALL_TOPIC = "stall"

# For each kind of concern: its subject, severity, and the command that settles it.
_ALERTS = {
    "dialog": ("{polecat} is waiting on a dialog", "high", "gt polecat attach {polecat}"),
    "person": ("{polecat} is waiting for a person", "low", "gt polecat attach {polecat}"),
    "held": ("{polecat} is held", "low", "gt polecat release {polecat}"),
    "limit": ("A usage limit has paused {agent}", "medium", "gt polecat list --all"),
    "budget": ("{polecat} has spent its tokens", "high", "gt config set polecat.token_budget N"),
    "memory": ("{polecat} went over its memory ceiling", "high", "gt why {polecat}"),
    "unknown": ("Polecats of {rig} cannot be observed", "high", "gt doctor"),
    "tmux": ("The tmux server ended; agents are being resumed", "medium", "gt status"),
    "observed": ("{polecat} needs a hand", "medium", "gt polecat status {polecat}"),
}


def remember(db: Db, findings: Sequence[tuple[Case, Record]]) -> list[Case]:
    """Store each case with that record, unless the world has moved on. Returns those stored."""
    ids = [case.polecat.id for case, _ in findings]
    query = select(WatchRecord.spawn_id, WatchRecord.version).where(
        col(WatchRecord.spawn_id).in_(ids)
    )
    versions = dict(db.exec(query).all())
    stored, rows = [], []
    for case, memory in findings:
        if versions.get(case.polecat.id) != case.stored.version:
            continue
        concern = _alert_key(case)
        if (case.verdict.state, concern) != (case.stored.state, case.stored.concern):
            if not is_current(db, case):
                continue
            _note_change(db, case, concern)
        stored.append(case)
        rows.append(
            {
                "spawn_id": case.polecat.id,
                "version": case.stored.version + 1,
                "boot": boot_id(),
                "seen_at": case.seen_at,
                "state": case.verdict.state,
                "concern": concern,
                "memory": vars(memory),
            }
        )
    if rows:
        db.exec(update(WatchRecord), params=rows)
    return stored


def resolve_cleared_concerns(db: Db) -> None:
    resolve_alerts(db, "watch:", but={key for key in db.exec(select(WatchRecord.concern)) if key})


def is_current(db: Db, case: Case) -> bool:
    """Whether the polecat's row still is as it was when it was assessed."""
    return db.need(Polecat, case.polecat.id).model_dump() == case.polecat.model_dump()


def _alert_key(case: Case) -> str | None:
    if not (concern := case.verdict.concern):
        return None
    shared = case.polecat.rig if concern.shared == "rig" else concern.shared
    return f"watch:{concern.kind}:{shared or case.polecat.id}"


def _note_change(db: Db, case: Case, key: str | None) -> None:
    polecat, verdict = case.polecat, case.verdict
    if verdict.state != case.stored.state:
        screen = last_lines(case.seen.screen.text, 30) if verdict.state in STALE else ""
        record(db, verdict.state, verdict.reason, polecat, was=case.stored.state, screen=screen)
        if verdict.state not in (State.STALLED, State.UNRESPONSIVE, State.UNKNOWN):
            withdraw_nudges(db, polecat, STALL_TOPIC)
    if key and verdict.concern and key != case.stored.concern:
        raise_alert(db, _fault(key, verdict.concern, polecat), polecat)


def _fault(key: str, concern: Concern, polecat: Polecat) -> Fault:
    subject, severity, command = _ALERTS[concern.kind]
    names = {"polecat": polecat.address, "rig": polecat.rig, "agent": polecat.agent}
    subject, command = subject.format_map(names), command.format_map(names)
    # Each rig notices the end of one tmux server in its own time, and a runaway runs away again.
    recurs = concern.kind not in ("tmux", "memory")
    return Fault(key, subject, concern.text, command, severity, recurs)
