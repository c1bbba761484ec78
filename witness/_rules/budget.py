"""Holds a polecat to its token budget: it is asked to stop, and then it is stopped. No I/O."""

from dataclasses import replace

from polecat._agents.interface import Activity
from witness._rules.model import (
    Action,
    AlertCause,
    Assessment,
    Observation,
    Policy,
    State,
    WatchState,
)

_CALLS_TO_WRAP_UP = 5
"""Enough to finish the call in hand, read the request, look at its changes and commit."""
_LOOKS_AN_INTERVAL = 30


def is_spent(seen: Observation, policy: Policy) -> bool:
    return 0 < policy.token_budget <= seen.task_tokens


def assess_spent(
    seen: Observation, past: WatchState, record: WatchState, policy: Policy
) -> Assessment:
    """Assess a running agent whose budget is spent."""
    verdict, calls = _waiting(seen, record, policy), seen.reading.tool_calls
    if not record.asked_pause:
        record = replace(record, paused_calls=calls)
        return replace(verdict, record=record, action=Action.ASK_PAUSE)
    is_late = record.clock - record.paused_at >= policy.nudge_timeout
    if seen.task_tokens > past.tokens and (
        is_late or calls - record.paused_calls > _CALLS_TO_WRAP_UP
    ):
        reason = f"{verdict.reason}, and it went on when asked to stop"
        return replace(verdict, reason=reason, action=Action.STOP)
    if seen.reading.activity in (Activity.THINKING, Activity.TOOL) and not is_late:
        verdict.recheck_in = max(1.0, policy.patrol_interval / _LOOKS_AN_INTERVAL)
    return verdict


def assess_stopped(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    """Assess a polecat whose budget is spent and whose agent is to be launched or has ended."""
    verdict = _waiting(seen, replace(record, died_at=None), policy)
    verdict.reason += ", so its agent is stopped until the budget is raised"
    return replace(verdict, action=Action.STOP) if seen.lingers else verdict


def _waiting(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    reason = f"its task has used {seen.task_tokens} tokens of {policy.token_budget}"
    return Assessment(State.WAITING, reason, record, concern=AlertCause("budget", reason))
