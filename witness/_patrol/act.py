"""Carries out a verdict: the intent is stored first, and the effect follows."""

import time
from contextlib import nullcontext
from dataclasses import replace

from sqlmodel import col, func, select

from gastown._core.caller import Sender
from gastown._core.errors import Busy
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.ledger.mail_store import DEACON
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import Phase, Polecat, WatchRecord
from gastown._core.store.tables.rigs import Rig
from gastown._core.tmux.client import look_again
from gastown._core.town import Town
from polecat._lifecycle.fallback import note_for_next_agent
from polecat._lifecycle.launch import Launch, end_agent_processes, launch, plan_launch, stop_agent
from polecat._lifecycle.nudges import (
    REMINDER_TOPIC,
    deliver_nudges,
    queue_nudge,
    waiting_since,
    withdraw_nudges,
)
from polecat._lifecycle.remove import mark_for_removal, remove_polecat
from polecat._sandbox.merged_check import how_it_landed
from polecat._sandbox.task_files import task_environment
from polecat._sandbox.worktree import services_of
from polecat._state.polecats import holding, sandbox_of
from polecat._state.removal_outcome import RemovalOutcome
from witness._patrol.cases import Case
from witness._patrol.limits import fall_back
from witness._patrol.messages import AFTER_STOP, MESSAGES, message_for
from witness._patrol.save import STALL_TOPIC, is_current, remember
from witness._rules.assess import after
from witness._rules.model import Action, State

_LAUNCHES = (Action.RESTART, Action.RESUME, Action.RELAUNCH, Action.FALL_BACK, Action.LAUNCH)
_REMOVALS = (Action.ROLL_BACK, Action.NUKE)
_NEED_LOCK = (*_LAUNCHES, *_REMOVALS, Action.STOP)
_RESUMES_AT_ONCE, _RESUME_WINDOW = 3, 2.0
_TOPICS = {Action.NUDGE: STALL_TOPIC, Action.REMIND: REMINDER_TOPIC}
_SOON = 0.25
_ANSWER_TIME = 0.3


def act(town: Town, case: Case, settings: Settings) -> float | None:
    """Take the verdict's action. Return the seconds until the next patrol, if it is due soon."""
    needs_lock = case.verdict.action in _NEED_LOCK
    try:
        # `gt done` keeps the lock until it exits.
        with holding(town, case.polecat, wait=5) if needs_lock else nullcontext():
            return _act(town, case, settings)
    except Busy:
        return 5.0


def deliver(town: Town, case: Case, settings: Settings) -> int:
    """Type the polecat's waiting nudges, and return how many were sent.

    The screen is then stored again, so that their echo is not taken for progress.
    """
    sent = deliver_nudges(town, case.polecat, settings)
    if sent and case.pane:
        time.sleep(_ANSWER_TIME)
        if looked := look_again(town, case.pane):
            with writing(town) as db:
                stored = db.get(WatchRecord, case.polecat.id)
                if stored and stored.memory.get("screen") is not None:
                    stored.memory = stored.memory | {
                        "screen": looked[1],
                        "history": looked[0].history,
                    }
                    stored.version += 1
    return sent


def _act(town: Town, case: Case, settings: Settings) -> float | None:
    finished = case.polecat.phase == Phase.COMPLETED
    fate = RemovalOutcome.FINISHED if finished else RemovalOutcome.UNFINISHED
    if case.verdict.action == Action.ROLL_BACK:
        fate = RemovalOutcome.INTERRUPTED
    elif reason := _how_its_work_landed(town, case):
        fate = RemovalOutcome.MERGED
        case = replace(case, verdict=replace(case.verdict, action=Action.NUKE, reason=reason))
    action, verdict = case.verdict.action, case.verdict
    message = _words_for_agent(town, case)
    with writing(town) as db:
        if not is_current(db, case) or town.is_frozen(case.polecat.rig):
            return _SOON
        resuming = action == Action.RESUME or case.polecat.pending == Launch.RESUME
        if resuming and not _claim_resume(db, case):
            remember(db, case, verdict.record)
            return _RESUME_WINDOW / 2
        if not remember(db, case, after(action, verdict.record)):
            return _SOON
        polecat = db.need(Polecat, case.polecat.id)
        _record_intent(db, polecat, case, fate, settings, message)
    if action in MESSAGES:
        deliver(town, case, settings)
        if action == Action.NUDGE and polecat.id not in waiting_since(town):
            # Ask for no patrol now: with many stalls at once, one for each nudge costs too much.
            return max(0.0, case.seen_at + settings.witness.nudge_timeout - time.monotonic())
    elif action in _LAUNCHES:
        launch(town, polecat, settings)
    elif action == Action.STOP:
        stop_agent(town, polecat, spare=services_of(sandbox_of(town, polecat)))
    elif action in _REMOVALS:
        remove_polecat(town, polecat, fate, verdict.reason)
    elif action == Action.END_AGENT:
        end_agent_processes(polecat, case.pane, spare=services_of(sandbox_of(town, polecat)))
    return 0.0


def _words_for_agent(town: Town, case: Case) -> str:
    if case.verdict.action == Action.FALL_BACK:
        return note_for_next_agent(town, case.polecat, case.seen.reading)
    return message_for(town, case.polecat, case.verdict) if case.verdict.action in MESSAGES else ""


def _how_its_work_landed(town: Town, case: Case) -> str | None:
    """If the agent has ended and its work is on the target, say how it got there."""
    polecat = case.polecat
    if polecat.phase != Phase.RUNNING or case.verdict.state not in (State.DEAD, State.ZOMBIE):
        return None
    with reading(town) as db:
        rig = db.need(Rig, polecat.rig)
    return how_it_landed(town, rig, polecat, task_environment(town, polecat.task_id))


def _claim_resume(db: Db, case: Case) -> bool:
    """Record that this agent resumes now. Return False if too many have just been launched.

    An agent is heavy as it starts, so only a few in the town resume at a time.
    """
    now = time.time()
    recent = select(func.count()).where(col(Polecat.launched_at).between(now - _RESUME_WINDOW, now))
    if db.exec(recent).one() >= _RESUMES_AT_ONCE:
        return False
    db.need(Polecat, case.polecat.id).launched_at = now
    case.polecat.launched_at = now
    return True


def _record_intent(
    db: Db, polecat: Polecat, case: Case, fate: RemovalOutcome, settings: Settings, message: str
) -> None:
    action, reason, limits = case.verdict.action, case.verdict.reason, settings.witness
    if action in MESSAGES:
        topic = _TOPICS.get(action, action)
        queue_nudge(db, polecat, message, Sender(db.town.caller.address), topic)
        if action == Action.CARRY_ON:
            withdraw_nudges(db, polecat, Action.ASK_PAUSE)
        count = f"{case.verdict.record.nudges + 1} of {limits.max_nudges}: "
        record(db, action, count + reason if action == Action.NUDGE else reason, polecat)
    elif action == Action.ESCALATE:
        body = compose({"Polecat": polecat.address, "Issue": polecat.task_id}, reason)
        send(db, DEACON, f"UNRESPONSIVE {polecat.address}", body, priority=1)
        record(db, action, reason, polecat)
    elif action == Action.RESTART:
        polecat.restarts += 1
        withdraw_nudges(db, polecat, STALL_TOPIC)
        plan_launch(db, polecat, Launch.RESTART, f"You were restarted, since {reason}")
        record(db, action, f"{polecat.restarts} of {limits.max_restarts}: {reason}", polecat)
    elif action in (Action.RESUME, Action.RELAUNCH):
        plan_launch(db, polecat, Launch.RESUME, f"You were interrupted: {reason}. Carry on.")
        record(db, action, reason, polecat)
    elif action == Action.FALL_BACK:
        fall_back(db, polecat, case.seen, reason, message, settings)
    elif action == Action.STOP and not polecat.pending:
        plan_launch(db, polecat, Launch.RESUME, AFTER_STOP)
        withdraw_nudges(db, polecat, Action.ASK_PAUSE)
        record(db, action, reason, polecat)
    elif action in _REMOVALS:
        mark_for_removal(db, polecat, fate, reason)
    elif action == Action.END_AGENT:
        record(db, action, reason, polecat)
