"""What follows when an agent that is not stalled ends its turn, or fills its context. No I/O."""

from dataclasses import replace

from gastown._core.console.durations import roughly
from gastown._core.console.text import one_line
from polecat._agents.interface import Activity, Busy, Reading
from witness._rules.model import (
    Action,
    AlertCause,
    Assessment,
    Observation,
    Policy,
    State,
    WatchState,
)
from witness._rules.progress import fresh_start, sleeps_within_ceiling


def assess_question(
    seen: Observation, record: WatchState, policy: Policy, *, is_stalled: bool
) -> Assessment | None:
    """Return `waiting` for an agent that asks the person something, once no reminder is left."""
    reading = seen.reading
    if not reading.question or sleeps_within_ceiling(seen, record, policy, record.clock):
        return None
    if _is_in_background(reading):
        is_spent = record.reminded_in_background or not policy.max_reminders
    elif reading.activity == Activity.IDLE:
        is_spent = record.reminders >= policy.max_reminders
    else:
        return None
    if not (is_spent or is_stalled or record.asks):
        return None
    record = replace(fresh_start(record, record.clock), asks=True)
    reason = f"it asks: {one_line(reading.question[-200:], 200)}"
    concern = AlertCause("question", reading.question)
    return Assessment(State.WAITING, reason, record, concern=concern)


def with_prompting(seen: Observation, verdict: Assessment, policy: Policy) -> Assessment:
    """Add the request for a handoff, or the reminder, that a working agent is due."""
    reading, record = seen.reading, verdict.record
    is_full = 0 < policy.handoff_percent <= 100 * (reading.context_used or 0)
    record.asked_handoff &= is_full
    if is_full and not record.asked_handoff and _reads_a_request_in_time(reading):
        reason = f"its context is past handoff_percent ({policy.handoff_percent})"
        return replace(verdict, reason=reason, action=Action.ASK_HANDOFF)
    if reading.wakes_at and sleeps_within_ceiling(seen, record, policy, record.clock):
        wait = roughly(max(0.0, reading.wakes_at - seen.wall))
        return replace(verdict, reason=f"it has scheduled a wake-up, which is due in {wait}")
    if record.reminders >= policy.max_reminders:
        return verdict
    if _is_in_background(reading):
        return _with_background_reminder(verdict, policy)
    if record.reminded_steps == record.steps:
        return verdict
    if reading.activity == Activity.GAVE_UP:
        reason = f"it gave up after API errors: {one_line(reading.detail, 200)}"
        return replace(verdict, reason=reason, action=Action.REMIND)
    if reading.activity == Activity.IDLE:
        return replace(verdict, reason="its turn ended without `gt done`", action=Action.REMIND)
    return verdict


def _reads_a_request_in_time(reading: Reading) -> bool:
    """Whether it would read a message before its CLI compacts the conversation by itself."""
    if reading.busy == Busy.COMPACTION:
        return False
    return reading.hears_mid_turn or reading.activity == Activity.IDLE


def _is_in_background(reading: Reading) -> bool:
    return reading.activity == Activity.TOOL and reading.busy == Busy.BACKGROUND


def _with_background_reminder(verdict: Assessment, policy: Policy) -> Assessment:
    """Nothing tells a build that will wake the agent from a server that never will, so ask once."""
    record = verdict.record
    if record.reminded_in_background:
        return verdict
    wait = record.work_at + policy.stall_threshold - record.clock
    if wait > 0:
        return replace(verdict, next_action=Action.REMIND, next_in=wait)
    return replace(
        verdict,
        reason="its turn ended without `gt done`, and a background task still runs",
        record=replace(record, reminded_in_background=True),
        action=Action.REMIND,
        finding="a background task of yours is still running. If you need its result, keep waiting",
    )
