"""Decides a polecat's state and next action. The Witness, dry runs and reports all call this."""

from dataclasses import replace

from gastown._core.console.durations import roughly
from gastown._core.console.text import plural
from gastown._core.store.tables.polecats import Phase
from gastown._core.system.clock import back_off
from witness._rules.assess_alive import assess_alive
from witness._rules.budget import assess_stopped, is_spent
from witness._rules.last_turn import assess_last_turn
from witness._rules.limits import assess_failed_fallback
from witness._rules.looks import with_look_at_budget
from witness._rules.model import (
    Action,
    AlertCause,
    Assessment,
    Observation,
    Policy,
    State,
    WatchState,
)
from witness._rules.progress import for_this_launch, fresh_start, when
from witness._rules.resumption import assess_resumption

_MOST_RESUMES_WITHOUT_WORK = 5
"""Without a limit, an agent that kills tmux each time would be resumed for ever."""
_SPAWNER_CHECK = 5.0


def assess(seen: Observation, past: WatchState, policy: Policy, now: float) -> Assessment:
    """Say what state a polecat is in, why, and what to do about it. No I/O."""
    if seen.frozen:
        return Assessment(State.WAITING, "frozen by `gt estop`", past)
    undisturbed = not (seen.held or seen.failed_probe or seen.pending)
    if undisturbed and (afresh := assess_resumption(seen, past, policy, now)):
        return afresh
    if undisturbed and (passed_on := assess_failed_fallback(seen, past, policy, now)):
        return passed_on
    if seen.phase == Phase.RUNNING and seen.alive and undisturbed:
        return with_look_at_budget(seen, assess_alive(seen, past, policy, now), policy)
    record = replace(past, clock=now)
    if seen.phase == Phase.SPAWNING:
        return _spawning(seen, record)
    if seen.held and seen.phase != Phase.REMOVING:
        record = replace(fresh_start(record, now), died_at=None)
        reason = "a person holds it"
        return Assessment(State.WAITING, reason, record, concern=AlertCause("held", reason))
    if seen.failed_probe:
        return _unknown(seen, past, policy, now)
    if seen.phase == Phase.REMOVING:
        return _removing(seen, record, policy)
    if seen.phase == Phase.COMPLETED:
        done = Assessment(State.COMPLETED, f"it finished as {seen.exit}", record, Action.NUKE)
        return assess_last_turn(seen, record) or done
    if is_spent(seen, policy) and not seen.attended:
        return assess_stopped(seen, record, policy)
    if seen.pending or seen.attended:
        return assess_last_turn(seen, record) or _launching(seen, record)
    return _ended(seen, past, policy, now)


def after(action: Action, record: WatchState) -> WatchState:
    """Return the record as it is once `action` has been taken.

    It is stored before the action is carried out, so that a crash cannot repeat a nudge.
    """
    now = record.clock
    changes: dict[Action, WatchState] = {
        Action.NUDGE: replace(record, nudges=record.nudges + 1, nudged_at=now),
        Action.REMIND: replace(record, reminders=record.reminders + 1, reminded_steps=record.steps),
        Action.WAKE: replace(record, limit_at=now, woken_at=now),
        Action.RELAUNCH: replace(record, woken_at=now),
        Action.FALL_BACK: replace(record, steps=0, tool_calls=0, woken_at=None),
        Action.ASK_HANDOFF: replace(record, asked_handoff=True),
        Action.ASK_PAUSE: replace(record, asked_pause=True, paused_at=now),
        Action.CARRY_ON: replace(record, asked_pause=False, reminded_steps=record.steps),
        Action.BRIEF: replace(record, briefed=record.briefed + 1, reminded_steps=record.steps),
        Action.ESCALATE: replace(record, escalated_at=now),
        Action.RESUME: replace(record, resumes=record.resumes + 1),
        Action.LAUNCH: replace(record, last_turn_at=None),
        Action.NUKE: replace(record, removal_tried_at=now),
    }
    return changes.get(action, record)


def _spawning(seen: Observation, record: WatchState) -> Assessment:
    if seen.attended:
        reason = "its sandbox is being made"
        return Assessment(State.SPAWNING, reason, record, recheck_in=_SPAWNER_CHECK)
    return Assessment(State.SPAWNING, "its spawner died", record, Action.ROLL_BACK)


def _launching(seen: Observation, record: WatchState) -> Assessment:
    if seen.attended:
        return Assessment(
            State.SPAWNING, "its agent is starting", record, recheck_in=_SPAWNER_CHECK
        )
    if seen.pending == "resume":
        reason = "its agent was stopped with tmux, and is to resume"
        return Assessment(State.WAITING, reason, record, Action.LAUNCH)
    return Assessment(State.SPAWNING, f"a {seen.pending} is due", record, Action.LAUNCH)


def _unknown(seen: Observation, past: WatchState, policy: Policy, now: float) -> Assessment:
    """Assess a polecat that could not be observed. Its clock does not advance meanwhile."""
    lasted = past.unknown_for + now - past.clock
    lasting = lasted >= min(policy.stall_threshold, 3 * policy.patrol_interval)
    return Assessment(
        State.UNKNOWN,
        seen.failed_probe,
        replace(past, unknown_for=lasted),
        recheck_in=max(1.0, lasted / 2) if past.unknown_for else 1.0,
        concern=AlertCause("unknown", seen.failed_probe, shared="rig") if lasting else None,
    )


def _removing(seen: Observation, record: WatchState, policy: Policy) -> Assessment:
    unfinished = State.ZOMBIE if record.escalated_at is None else State.UNRESPONSIVE
    state = State.COMPLETED if seen.exit else unfinished
    if seen.attended:
        return Assessment(state, "it is being removed", record, recheck_in=_SPAWNER_CHECK)
    if not seen.removal_failures:
        return Assessment(state, "its removal was cut short", record, Action.NUKE)
    pause = back_off(seen.removal_failures, first=2, ceiling=policy.patrol_interval)
    due = 0.0 if record.removal_tried_at is None else record.removal_tried_at + pause
    times = plural(seen.removal_failures, "time")
    reason = f"its removal has failed {times}, so its sandbox stays"
    return Assessment(state, reason, record).acting_at(due, Action.NUKE)


def _ended(seen: Observation, past: WatchState, policy: Policy, now: float) -> Assessment:
    """Assess a polecat whose agent is gone: resume it, restart it or remove it."""
    past = for_this_launch(seen, past, now)
    record = replace(past, clock=now, unknown_for=0.0)
    if seen.lost_server and not record.died_alone and record.resumes < _MOST_RESUMES_WITHOUT_WORK:
        reason = "the tmux server ended, or the machine restarted"
        concern = AlertCause("tmux", reason, shared=seen.lost_server)
        return Assessment(State.WAITING, reason, record, Action.RESUME, concern=concern)
    died_at = record.died_at
    if died_at is None:
        died_at = when(seen.ended_at and seen.ended_at + 1, seen, past, now)
    record = replace(record, died_at=died_at, died_alone=record.died_alone or bool(seen.ended))
    reason = f"its agent ended without `gt done`: {seen.ended or 'its session is gone'}"
    if seen.restarts < policy.max_restarts:
        pause = back_off(seen.restarts + 1, first=2, ceiling=min(300, policy.zombie_threshold / 2))
        return Assessment(State.DEAD, reason, record).acting_at(died_at + pause, Action.RESTART)
    if now - died_at < policy.zombie_threshold:
        verdict = Assessment(State.DEAD, reason, record)
    else:
        overdue = f"dead past zombie_threshold ({roughly(policy.zombie_threshold)})"
        verdict = Assessment(State.ZOMBIE, f"{overdue}; {reason}", record)
    return verdict.acting_at(died_at + policy.zombie_threshold, Action.NUKE)
