"""Stores what a patrol found: each polecat's record, changes of state, and alerts."""

import zlib
from dataclasses import replace

from sqlmodel import bindparam, select, update

from gastown._core.console.text import last_lines
from gastown._core.ledger.alerts import (
    AlertSpec,
    any_open,
    raise_alert,
    resolve_alerts,
    restate_alert,
)
from gastown._core.ledger.events import record
from gastown._core.store.prepared import Prepared
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import Polecat, WatchRecord
from gastown._core.system.clock import boot_id
from gastown._core.town import Town
from gastown.api._records import answer_command
from polecat._lifecycle.nudges import withdraw_nudges
from polecat._state.limits import note_limit
from witness._patrol.cases import Case
from witness._patrol.load import dump_watch_state
from witness._rules.model import STALE, Action, AlertCause, State, WatchState

STALL_TOPIC = "stall"
_DIALOG_OPENING = 8

_SET = "gt config set --rig {rig} "
# For each kind of concern: its subject, severity, and the command that settles it.
_ALERTS = {
    "dialog": ("{polecat} is waiting on a dialog", "high", "gt polecat attach {polecat}"),
    "question": ("{polecat} asks a question", "high", "gt nudge {polecat} -m ANSWER"),
    "person": ("{polecat} is waiting for a person", "low", "gt polecat attach {polecat}"),
    "held": ("{polecat} is held", "low", "gt polecat release {polecat}"),
    "limit": ("A usage limit has paused {agent}", "medium", "gt polecat list --all"),
    "budget": (
        "{polecat} has spent its tokens",
        "high",
        _SET + "polecat.token_budget N",
    ),
    "memory": ("{polecat} went over its memory ceiling", "high", "gt why {polecat}"),
    "unknown": ("Polecats of {rig} cannot be observed", "high", "gt doctor"),
    "tmux": ("The tmux server ended; agents are being resumed", "medium", "gt status"),
    "observed": ("{polecat} needs a hand", "medium", _SET + "witness.observe_only false"),
}
_WATCH = WatchRecord.metadata.tables["watch"]
_STORE = (
    update(_WATCH)
    .where(_WATCH.c.spawn_id == bindparam("id"), _WATCH.c.version == bindparam("was"))
    .values(
        version=_WATCH.c.version + 1,
        boot=bindparam("boot"),
        seen_at=bindparam("at"),
        memory=bindparam("json"),
    )
)
_STORE_SEEN = Prepared(_STORE)
_STORE_CHANGE = Prepared(_STORE.values(state=bindparam("state"), concern=bindparam("key")))
_CONCERNS = select(_WATCH.c.concern).where(_WATCH.c.concern.is_not(None))


class Findings:
    """Collects a patrol's results, to store them in one transaction.

    If a polecat's state and alert are unchanged, only its record is kept, to save memory.
    """

    def __init__(self) -> None:
        self._records: list[dict[str, object]] = []
        self._changed: list[Case] = []

    def add(self, case: Case) -> None:
        if _has_changed(case):
            self._changed.append(case)
        else:
            self._records.append(_values(case, case.verdict.record))

    def store(self, town: Town) -> None:
        concerns_open = any_open(town, "watch:%")
        # If a power cut loses only records, the next patrol sees the same things again.
        with writing(town, durable=bool(self._changed)) as db:
            connection = db.raw
            for values in self._records:
                _STORE_SEEN.run(connection, values)
            for case in self._changed:
                remember(db, case, case.verdict.record)
            if concerns_open or self._changed:
                resolve_alerts(db, "watch:", but=set(db.exec(_CONCERNS)))


def remember(db: Db, case: Case, memory: WatchState) -> bool:
    """Store the case with this record. Return False if it has changed since it was loaded."""
    if _has_changed(case) and not is_current(db, case):
        return False
    key = _alert_key(case)
    values = _values(case, memory) | {"state": case.verdict.state, "key": key}
    if not _STORE_CHANGE.run(db.raw, values).rowcount:
        return False
    _note_change(db, case, key)
    return True


def _has_changed(case: Case) -> bool:
    now, before = (case.verdict.state, _alert_key(case)), (case.stored.state, case.stored.concern)
    return now != before or _has_met_limit(case)


def _has_met_limit(case: Case) -> bool:
    return case.verdict.record.limit_occasion not in ("", case.past.limit_occasion)


def _values(case: Case, memory: WatchState) -> dict[str, object]:
    return {
        "id": case.polecat.id,
        "was": case.stored.version,
        "boot": boot_id(),
        "at": case.seen_at,
        "json": dump_watch_state(memory),
    }


def is_current(db: Db, case: Case) -> bool:
    """Return whether the polecat's row is still as it was when it was assessed."""
    polecat = db.get(Polecat, case.polecat.id)
    return polecat is not None and polecat.model_dump() == case.polecat.model_dump()


def with_skipped_action(case: Case) -> Case:
    """Add an alert to a case whose action is skipped because of `observe_only`."""
    verdict = case.verdict
    if verdict.action == Action.NONE or verdict.concern:
        return case
    text = f"{verdict.state}: {verdict.reason}\nWithout observe_only the Witness would act."
    return replace(case, verdict=replace(verdict, concern=AlertCause("observed", text)))


def alert_of(case: Case) -> AlertSpec | None:
    """Return the alert that the case keeps open."""
    key, concern = _alert_key(case), case.verdict.concern
    return _alert_for(key, concern, case.polecat) if key and concern else None


def _alert_key(case: Case) -> str | None:
    if not (concern := case.verdict.concern):
        return None
    shared = case.polecat.rig if concern.shared == "rig" else concern.shared
    key = f"watch:{concern.kind}:{shared or case.polecat.id}"
    if concern.kind == "question":  # It may be answered and ask another between two patrols.
        return f"{key}:{zlib.crc32(concern.text.encode(errors='replace')):08x}"
    if concern.kind == "dialog" and not concern.occasion:
        # So may a dialog. Only its first letters count, since a cursor or a countdown moves.
        return f"{key}#{''.join(filter(str.isalpha, concern.text))[:_DIALOG_OPENING]}"
    return f"{key}:{concern.occasion}" if concern.occasion else key


def _note_change(db: Db, case: Case, key: str | None) -> None:
    polecat, verdict = case.polecat, case.verdict
    if verdict.state != case.stored.state:
        screen = last_lines(case.seen.screen.text, 30) if verdict.state in STALE else ""
        record(db, verdict.state, verdict.reason, polecat, was=case.stored.state, screen=screen)
        if verdict.state not in (State.STALLED, State.UNRESPONSIVE, State.UNKNOWN):
            withdraw_nudges(db, polecat, STALL_TOPIC)
    if _has_met_limit(case):
        said, until = case.seen.reading, verdict.record.limit_until
        note_limit(db, polecat, said.detail, until, is_guess=said.limit_resets_at is None)
    if key != case.stored.concern and (alert := alert_of(case)):
        raise_alert(db, alert, polecat)
    elif verdict.action == Action.STOP and (alert := alert_of(case)):
        restate_alert(db, alert)  # A new budget has to cover what it has used since.


def _alert_for(key: str, concern: AlertCause, polecat: Polecat) -> AlertSpec:
    subject, severity, command = _ALERTS[concern.kind]
    names = {"polecat": polecat.address, "rig": polecat.rig, "agent": polecat.agent}
    subject, command = subject.format_map(names), command.format_map(names)
    if concern.kind == "dialog" and concern.occasion:
        subject = f"{polecat.address} is waiting on a dialog: allow or deny"
        command = answer_command(polecat.address, concern.occasion)
    # These two are raised only once. Each rig notices the end of a tmux server at a different time,
    # and an agent that went over its memory ceiling is likely to do so again.
    recurs = concern.kind not in ("tmux", "memory")
    is_question = concern.kind == "question"
    return AlertSpec(key, subject, concern.text, command, severity, recurs, is_question)
