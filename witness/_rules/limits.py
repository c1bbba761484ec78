"""At a usage limit: pass the task to another agent, or wait for the reset. No I/O."""

from dataclasses import replace

from gastown._core.console.text import one_line
from polecat._agents.interface import Activity
from witness._rules.budget import is_spent
from witness._rules.model import (
    Action,
    AlertCause,
    Assessment,
    Observation,
    Policy,
    State,
    WatchState,
)

_WAKE_STAGGER, _WAKE_WAVES = 3.0, 20


def assess_limit(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    reading, now = seen.reading, record.clock
    occasion = f"{seen.launch} {reading.steps} {record.woken_at} {reading.limit_resets_at}"
    is_lifted = occasion == record.limit_occasion and not seen.limit_is_on_record
    if occasion != record.limit_occasion:
        until = min(reading.limit_resets_at or float("inf"), seen.wall + policy.limit_ceiling)
        record = replace(record, limit_occasion=occasion, limit_until=until)
    since = now if record.limit_at is None else record.limit_at
    resets = None if reading.limit_resets_at is None else now + reading.limit_resets_at - seen.wall
    resets = now if is_lifted else resets
    due = since + policy.stall_threshold if resets is None else resets
    if not is_lifted:
        due += seen.slot % _WAKE_WAVES * min(_WAKE_STAGGER, policy.patrol_interval)
    if record.woken_at is not None:  # The time of the reset may have been wrong.
        due = max(due, record.woken_at + policy.nudge_timeout)
    due = min(due, since + policy.limit_ceiling)
    reason = f"it is at a usage limit: {one_line(reading.detail, 200)}"
    concern = AlertCause("limit", reading.detail, shared=seen.agent)
    verdict = Assessment(State.WAITING, reason, replace(record, limit_at=since), concern=concern)
    passes_at = _time_to_pass(seen, record, policy, resets)
    if passes_at is None or passes_at > max(due, now):
        return verdict.acting_at(due, Action.RELAUNCH if reading.needs_restart else Action.WAKE)
    if passes_at <= now:
        verdict.concern = None  # Nothing is paused.
    return verdict.acting_at(passes_at, Action.FALL_BACK)


def _time_to_pass(
    seen: Observation, record: WatchState, policy: Policy, resets: float | None
) -> float | None:
    """Return when another agent should take over, or None if this one is worth waiting for."""
    if not seen.next_agent:
        return None
    free_at = record.clock + max(0.0, seen.next_agent_at - seen.wall)
    # A short wait costs less than a new conversation.
    if resets is None or resets - free_at > policy.nudge_timeout:
        return free_at
    if record.woken_at is not None and record.woken_at >= resets:  # The reset did not come.
        return max(free_at, record.woken_at + policy.nudge_timeout)
    return None


def assess_failed_fallback(
    seen: Observation, past: WatchState, policy: Policy, now: float
) -> Assessment | None:
    """Give up a fallback that has not come to life, or return None if the usual rules apply.

    By those it would spend the attempts of a task that only had to wait.
    """
    if not (seen.untried_fallback and seen.next_agent):
        return None
    if seen.attended or is_spent(seen, policy):
        return None
    is_late = seen.wall - (seen.launched_at or seen.wall) >= policy.stall_threshold
    is_stuck = seen.reading.activity in (Activity.DIALOG, Activity.GAVE_UP)
    if not seen.alive:
        cause = seen.ended
    elif is_stuck and is_late and seen.last_key is None:
        cause = one_line(seen.reading.detail, 200)
    else:
        return None
    reason = f"it did not start: {cause}"
    return Assessment(State.SPAWNING, reason, replace(past, clock=now), Action.FALL_BACK)
