"""Holds a polecat to its token budget: it is asked to stop, and then it is stopped. No I/O."""

from dataclasses import replace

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
    # A record from before tokens were remembered has 0, which says nothing about going on.
    goes_on = 0 < past.tokens < seen.task_tokens
    is_due = is_late or calls - record.paused_calls > _CALLS_TO_WRAP_UP
    # Unlike a nudge, this does not wait for a draft or an idle terminal, which can last all night.
    is_in_use = seen.last_key is not None and record.clock - record.key_at < policy.nudge_timeout
    if goes_on and is_due and not is_in_use:
        reason = f"{verdict.reason}, and it went on when asked to stop"
        return replace(verdict, reason=reason, action=Action.STOP)
    return verdict


def assess_stopped(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    """Assess a polecat whose budget is spent and whose agent is to be launched or has ended."""
    verdict = _waiting(seen, replace(record, died_at=None), policy)
    verdict.reason += ", so its agent is stopped until the budget is raised"
    # It is alive here if a launch was cut short before it was recorded.
    return replace(verdict, action=Action.STOP) if seen.lingers or seen.alive else verdict


def _waiting(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    reason = f"its task has used {seen.task_tokens} tokens of {policy.token_budget}"
    # Whoever raises the budget by too little must hear that it is still spent.
    concern = AlertCause("budget", reason, occasion=str(policy.token_budget))
    return Assessment(State.WAITING, reason, record, concern=concern)
