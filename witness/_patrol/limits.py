"""A patrol's dealings with the town's record of usage limits, and with fallback agents."""

import time

from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.tmux.pane import Pane
from gastown._core.town import Town
from polecat._agents.interface import Activity
from polecat._agents.registry import cli_options, load_agent
from polecat._lifecycle.choice import Choice, choices, fallbacks_for, soonest
from polecat._lifecycle.fallback import pass_on
from polecat._lifecycle.nudges import withdraw_nudges
from polecat._state.limits import (
    Limits,
    known_limits,
    note_failure,
    note_reply,
    shows_end_of,
)
from polecat._state.polecats import workplace_of
from witness._rules.model import Action, Observation, WatchState

_CANNOT_RUN = ("status 126", "status 127")
"""A shell's answers to a command that it cannot find or run."""
_FOR_ONE_AGENT = (Action.WAKE, Action.REMIND, Action.ASK_HANDOFF, Action.BRIEF)


def add_next_agent(
    town: Town, rig: Rig, polecat: Polecat, pane: Pane | None, seen: Observation, settings: Settings
) -> None:
    """If the polecat's agent cannot go on, add which other one could, and when."""
    if polecat.stands_in_for and polecat.phase == Phase.RUNNING:
        seen.untried_fallback = _is_untried(town, rig, polecat, pane, seen, settings)
    if not (seen.reading.activity == Activity.LIMIT or seen.untried_fallback):
        return
    known = known_limits(town)
    seen.limit_is_on_record = polecat.agent in known
    limits = {agent: limit for agent, limit in known.items() if limit.until > seen.wall}
    # Whatever the record says, two agents must not pass a task back and forth without pause.
    pause = settings.witness.nudge_timeout
    rested = {each["agent"]: each["left_at"] + pause for each in polecat.earlier_agents}
    own = polecat.stands_in_for or polecat.agent
    others = [
        Choice(agent, max(free_at, rested.get(agent, 0), seen.wall))
        for agent, free_at in choices(own, fallbacks_for(town, polecat.task_id, settings), limits)
        if agent != polecat.agent
    ]
    if others:
        seen.next_agent, seen.next_agent_at = soonest(others)


def _is_untried(
    town: Town, rig: Rig, polecat: Polecat, pane: Pane | None, seen: Observation, settings: Settings
) -> bool:
    """Whether it has ended or is held up, and its model has yet to reply."""
    last, has_adapter = seen.reading, cli_options(polecat.agent, settings) is not None
    if seen.alive:
        is_held_up = last.activity in (Activity.DIALOG, Activity.GAVE_UP)
        return has_adapter and is_held_up and not (last.steps or last.dialog)
    if not (pane and seen.ended):
        return False
    if not has_adapter:
        return pane.exit_status in _CANNOT_RUN
    last = load_agent(polecat.agent, settings).read(workplace_of(town, rig, polecat), None, "")
    return not last.steps and last.activity not in (Activity.LIMIT, Activity.UNKNOWN)


def notice_work(
    town: Town, limits: Limits, polecat: Polecat, seen: Observation, past: WatchState, grace: float
) -> None:
    """Forget the limit of the polecat's agent, if its model has replied since."""
    last = seen.reading
    if not (limit := limits.get(polecat.agent)) or not last.last_step_at:
        return
    # While it waits for its model, its latest step may be only a tool's result.
    has_called = last.activity == Activity.THINKING and last.tool_calls > past.tool_calls
    if past.limit_until > limit.seen_at:  # It was stopped by this limit itself.
        grace = 0
    has_replied = has_called or last.activity in (Activity.TOOL, Activity.IDLE)
    if has_replied and shows_end_of(limit, polecat, last.last_step_at, grace):
        with writing(town) as db:
            note_reply(db, polecat, last.last_step_at, grace)


def fall_back(
    db: Db, polecat: Polecat, seen: Observation, reason: str, note: str, settings: Settings
) -> None:
    if seen.untried_fallback:
        note_failure(db, polecat, reason, time.time() + settings.witness.limit_ceiling)
    for topic in _FOR_ONE_AGENT:
        withdraw_nudges(db, polecat, topic)
    pass_on(db, polecat, seen.next_agent, seen.reading, note, reason)


def time_to_next_reset(town: Town) -> float | None:
    """Return the seconds until a limit ends, which may let a queued task start."""
    now = time.time()
    ends = (limit.until for limit in known_limits(town).values())
    return min((end - now for end in ends if end > now), default=None)
