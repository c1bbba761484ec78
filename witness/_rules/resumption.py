"""Gives up a conversation that was resumed for rework and does not come to life. No I/O."""

from dataclasses import replace

from gastown._core.console.text import one_line
from gastown._core.store.tables.polecats import Phase
from polecat._agents.interface import Activity
from witness._rules.budget import is_spent
from witness._rules.model import Action, Assessment, Observation, Policy, State, WatchState

_STUCK = (Activity.GAVE_UP, Activity.DIALOG, Activity.UNKNOWN)


def assess_resumption(
    seen: Observation, past: WatchState, policy: Policy, now: float
) -> Assessment | None:
    """Return a relaunch, which costs no restart, or None if the usual rules apply.

    It is for the first launch only, since a relaunch that fails leaves the conversation untried.
    """
    if not seen.untried_conversation or seen.launch > 1 or seen.phase != Phase.RUNNING:
        return None
    if seen.attended or seen.lost_server or is_spent(seen, policy):
        return None
    if not seen.alive:
        cause = seen.ended or "its session is gone"
    elif seen.reading.activity in _STUCK and seen.last_key is None:
        cause = one_line(seen.reading.detail, 200)
    else:
        return None
    reason = f"the earlier conversation could not be resumed ({cause})"
    return Assessment(State.SPAWNING, reason, replace(past, clock=now), Action.RELAUNCH)
