"""Decides how soon a running polecat needs another look, if before the next patrol. No I/O."""

from collections.abc import Iterator

from polecat._agents.interface import Activity
from witness._rules.model import Assessment, Observation, Policy, WatchState
from witness._rules.progress import STREAMING, is_circling

_AFTER_LAUNCH = 10.0
"""Look again this long after a launch, in case a dialog opened as the agent started."""
_MOST_LOOKS = 30
"""The most extra patrols in one interval, however many polecats are about to stall."""
_SCREEN_SHARE = 0.6
"""An agent known only by its screen is checked again after this share of a patrol interval.

On a screen that keeps redrawing, a line can be dated only by the patrol that first sees it. With
one patrol in each interval, a stall could be found a whole interval late."""
_FILES_SHARE = 0.2
"""Files that may be going round are read this often, so that each of their contents is soon met."""
_FASTEST_SPENDING = 50_000
"""Tokens a second: a full context, read again every few seconds."""


def with_look_at_budget(seen: Observation, verdict: Assessment, policy: Policy) -> Assessment:
    """Look again before the budget can be spent, since any wait may end with no sign of that."""
    if policy.token_budget and seen.reading.tokens:
        left = policy.token_budget - seen.task_tokens
        wait = max(left / _FASTEST_SPENDING, policy.patrol_interval / _MOST_LOOKS, 1.0)
        verdict.recheck_in = wait if verdict.recheck_in is None else min(wait, verdict.recheck_in)
    return verdict


def soonest_look(seen: Observation, past: WatchState, verdict: Assessment, policy: Policy) -> float:
    wait = max(min(_reasons(seen, past, verdict, policy)), policy.patrol_interval / _MOST_LOOKS)
    age = seen.wall - (seen.launched_at or 0)
    return min(wait, _AFTER_LAUNCH - age) if 0 <= age < _AFTER_LAUNCH - 1 else wait


def _reasons(
    seen: Observation, past: WatchState, verdict: Assessment, policy: Policy
) -> Iterator[float]:
    record, interval, stall_in = verdict.record, policy.patrol_interval, verdict.next_in or 0.0
    yield stall_in
    if seen.reading.activity == Activity.UNKNOWN or record.progress == STREAMING:
        yield interval * _SCREEN_SHARE
    elif seen.reading.last_step_at and stall_in > policy.stall_threshold / 2:
        yield stall_in / 2  # It takes two looks to see that a reply is coming in.
    if is_circling(record) or record.returns:
        yield interval * _FILES_SHARE
    spent, lasted = seen.task_tokens - past.tokens, record.clock - past.clock
    if policy.token_budget and spent > 0:
        # Halfway to where this pace would spend the budget, since the pace may rise.
        yield (policy.token_budget - seen.task_tokens) / spent * lasted / 2
    elif policy.token_budget and not seen.task_tokens and seen.reading.tokens:
        yield interval * _FILES_SHARE  # It has no pace yet.
