"""Lets an agent that is done, or hands off, end the turn whose tokens it has yet to report."""

from dataclasses import replace

from gastown._core.store.tables.polecats import Phase
from witness._rules.model import Action, Assessment, Observation, State, WatchState

_LONGEST_WAIT = 20.0


def assess_last_turn(seen: Observation, record: WatchState) -> Assessment | None:
    """Return None unless its end is to be put off. The end of the turn wakes the Witness."""
    since = record.clock if record.last_turn_at is None else record.last_turn_at
    if not seen.owes_tokens or record.clock >= since + _LONGEST_WAIT:
        return None
    if seen.phase == Phase.COMPLETED:
        state, what, action = State.COMPLETED, f"it finished as {seen.exit}", Action.NUKE
    elif seen.pending == "handoff" and not seen.attended:
        state, what, action = State.SPAWNING, "a handoff is due", Action.LAUNCH
    else:
        return None
    reason = f"{what}, and its last turn has yet to report its tokens"
    verdict = Assessment(state, reason, replace(record, last_turn_at=since))
    return verdict.acting_at(since + _LONGEST_WAIT, action)
