"""Assesses a polecat whose agent is running. Nothing here does I/O."""

from dataclasses import replace

from gastown._core.console.durations import roughly
from gastown._core.console.text import one_line, plural
from polecat._agents.interface import Activity
from witness._rules.budget import assess_spent, is_spent
from witness._rules.limits import assess_limit
from witness._rules.looks import soonest_look
from witness._rules.model import (
    Action,
    AlertCause,
    Assessment,
    Observation,
    Policy,
    State,
    WatchState,
)
from witness._rules.progress import fresh_start, is_circling, note_progress
from witness._rules.turns import assess_question, with_prompting

_TYPING_PAUSE = 10.0
_DIALOG_SETTLES = 2.0
_MOST_REVIVALS = 3


def assess_alive(seen: Observation, past: WatchState, policy: Policy, now: float) -> Assessment:
    record = note_progress(seen, past, policy, now)
    record.tokens = seen.task_tokens
    if policy.memory_ceiling and (used := seen.memory or 0) > policy.memory_ceiling:
        reason = f"it uses {used >> 20} MB, over memory_ceiling ({policy.memory_ceiling >> 20} MB)"
        concern = AlertCause("memory", reason)
        return Assessment(State.WORKING, reason, record, Action.END_AGENT, concern=concern)
    if waiting := _waiting(seen, past, record, policy):
        ends_it = waiting.action in (Action.RELAUNCH, Action.FALL_BACK)
        return _defer_to_person(seen, waiting, policy) if ends_it else waiting
    record.limit_at = None
    if record.asked_pause:
        reason = "its token budget was raised"
        return Assessment(State.WORKING, reason, fresh_start(record, now), Action.CARRY_ON)
    if seen.reading.clears > record.briefed:
        record = replace(fresh_start(record, now), briefed=seen.reading.clears - 1, reminders=0)
        return Assessment(State.WORKING, "its conversation was cleared", record, Action.BRIEF)
    is_stalled = now >= _stall_time(record, policy)
    if asking := assess_question(seen, record, policy, is_stalled=is_stalled):
        return asking
    record.asks = False
    if is_stalled:
        verdict = _stalled(seen, record, policy)
    else:
        verdict = _working(seen, _clear_nudges(record), policy)
        verdict.recheck_in = soonest_look(seen, past, verdict, policy)
    in_doubt = is_stalled or record.watches_files or is_circling(record)
    verdict.needs_files = in_doubt and seen.files_at is None
    return _defer_to_person(seen, verdict, policy)


def _waiting(
    seen: Observation, past: WatchState, record: WatchState, policy: Policy
) -> Assessment | None:
    """Assess an agent that waits on a dialog, its token budget, an answer or a usage limit.

    Return None if it waits on none of these.
    """
    reading, spent = seen.reading, is_spent(seen, policy)
    if not (spent or seen.waiting_for or reading.activity in (Activity.DIALOG, Activity.LIMIT)):
        return None
    record = fresh_start(record, record.clock)
    if reading.activity == Activity.DIALOG:
        reason = f"it asks: {one_line(reading.detail, 200)}"
        reason += f" ({reading.advice})" if reading.advice else ""
        if reading.in_flux:
            return Assessment(State.WAITING, reason, record, recheck_in=_DIALOG_SETTLES)
        concern = AlertCause("dialog", reading.detail)
        if dialog := reading.dialog:
            concern = AlertCause("dialog", dialog.text, occasion=dialog.id)
        return Assessment(State.WAITING, reason, record, concern=concern)
    if spent:
        return assess_spent(seen, past, record, policy)
    if seen.waiting_for:
        return Assessment(State.WAITING, f"it asked for help: {seen.waiting_for}", record)
    return assess_limit(seen, record, policy)


def _stall_time(record: WatchState, policy: Policy) -> float:
    """Return the time at which the polecat counts as stalled, if it makes no more progress."""
    ceiling = max(_ceiling(record, policy)[1], policy.stall_threshold)
    return min(record.progress_at + policy.stall_threshold, record.work_at + ceiling)


def _ceiling(record: WatchState, policy: Policy) -> tuple[str, float]:
    """Return the name and the value of the longest time that it may go without real work."""
    if record.sleeps and policy.wakeup_ceiling > policy.busy_ceiling:
        return "wakeup_ceiling", policy.wakeup_ceiling
    return "busy_ceiling", policy.busy_ceiling


def _clear_nudges(record: WatchState) -> WatchState:
    """Reset the count of nudges after progress.

    The count is kept if the agent has stalled several times in a row with no commit or changed
    file, so that one which only reacts to each nudge is escalated in the end.
    """
    if record.nudged_at is None and record.escalated_at is None:
        return replace(record, nudges=0) if record.nudges and not record.revivals else record
    nudges = record.nudges if record.revivals >= _MOST_REVIVALS else 0
    return replace(
        record, nudges=nudges, nudged_at=None, escalated_at=None, revivals=record.revivals + 1
    )


def _working(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    reading, now = seen.reading, record.clock
    reason = f"{record.progress} {roughly(now - record.progress_at)} ago"
    if reading.activity == Activity.UNKNOWN and reading.detail:
        reason += f" ({one_line(reading.detail, 200)})"
    verdict = Assessment(
        State.WORKING,
        f"{reason}; {record.circle}" if record.circle else reason,
        record,
        next_action=Action.NUDGE if record.nudges < policy.max_nudges else Action.ESCALATE,
        next_in=_stall_time(record, policy) - now,
    )
    return with_prompting(seen, verdict, policy)


def _stalled(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    now, reading = record.clock, seen.reading
    finding = record.circle
    if reading.subagent and reading.activity == Activity.THINKING and not finding:
        finding = "a subagent has had no answer from its model"
    reason = _why_stalled(record, policy) + (f": {finding}" if finding else "")
    reason += f' ("{record.circle_error}")' if record.circle_error else ""
    verdict = Assessment(State.STALLED, reason, record, finding=finding)
    answer_due = now if record.nudged_at is None else record.nudged_at + policy.nudge_timeout
    # It reads a nudge only once its request is answered or, with some CLIs, its turn has ended.
    is_unread = reading.unread or seen.nudge_waits
    is_deaf = is_unread and (reading.activity == Activity.THINKING or reading.circle)
    if record.nudges and is_deaf and seen.restarts < policy.max_restarts:
        verdict.reason += ", and a nudge cannot reach it"
        return verdict.acting_at(answer_due, Action.RESTART)
    if record.nudges < policy.max_nudges:
        return verdict.acting_at(answer_due, Action.NUDGE)
    if now < answer_due:
        return verdict.acting_at(answer_due, Action.ESCALATE)
    reason += f", and {plural(record.nudges, 'nudge')} changed nothing"
    verdict = Assessment(State.UNRESPONSIVE, reason, record)
    if record.escalated_at is None:
        return replace(verdict, action=Action.ESCALATE)
    # Mail also starts patrols, so "a later patrol" needs a time.
    grace = min(policy.patrol_interval, policy.nudge_timeout)
    return verdict.acting_at(record.escalated_at + grace, Action.NUKE)


def _why_stalled(record: WatchState, policy: Policy) -> str:
    now = record.clock
    if now - record.progress_at >= policy.stall_threshold:
        quiet, limit = roughly(now - record.progress_at), roughly(policy.stall_threshold)
        what = "going in circles" if is_circling(record) else "no progress"
        return f"{what} for {quiet}, past stall_threshold ({limit})"
    name, ceiling = _ceiling(record, policy)
    busy = roughly(now - record.work_at)
    return f"only {record.progress} for {busy}, past {name} ({roughly(ceiling)})"


def _defer_to_person(seen: Observation, verdict: Assessment, policy: Policy) -> Assessment:
    """Change the verdict to waiting if a person is typing to the agent or has left a draft.

    A person who is attached but has pressed no key for a long time does not count.
    """
    since_key = None if seen.last_key is None else verdict.record.clock - verdict.record.key_at
    stuck = verdict.state != State.WORKING
    would_act = stuck or verdict.action != Action.NONE
    patience = max(policy.busy_ceiling, policy.stall_threshold) if would_act else _TYPING_PAUSE
    if seen.reading.draft:
        reason = "a person has left a draft at its prompt"
    elif since_key is not None and since_key < patience:
        reason = "a person is at its keyboard"
    else:
        return verdict
    record = replace(verdict.record, nudges=0, nudged_at=None, escalated_at=None)
    concern = AlertCause("person", reason) if stuck else None
    return Assessment(
        State.WAITING, reason, record, concern=concern, needs_files=verdict.needs_files
    )
