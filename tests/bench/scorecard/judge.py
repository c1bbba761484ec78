"""Holds what a detector did against what the script says was true. No I/O."""

import math
from itertools import pairwise
from typing import NamedTuple

from tests.bench.scorecard.kinds import KINDS
from tests.bench.scorecard.scale import CEILING, LADDER, STALL

_DISTURBANCES = ("nudge", "ask_handoff", "ask_pause", "brief")


class Calls(NamedTuple):
    """When a detector did each thing."""

    nudges: list[float]
    alarms: list[float]
    """It called the agent stalled or dead."""
    nukes: list[float]


class Score(NamedTuple):
    false_nudge: bool
    false_nuke: bool
    missed: bool
    found_after: float | None = None
    """Patrols from the fault to the alarm."""
    past_threshold: float | None = None
    """For the Witness alone, whose thresholds these are."""

    @property
    def late(self):
        return self.past_threshold is not None and self.past_threshold > 1

    @property
    def right(self):
        return not (self.false_nudge or self.false_nuke or self.missed or self.late)


def witness(trial, patrol):
    """Unlike a baseline, it must also see the stall through to the removal or the cure."""

    def times(*kinds):
        return [at for at, kind, _ in trial.events if kind in kinds]

    kind = KINDS[trial.kind]
    nudges = sorted(times(*_DISTURBANCES) + times("remind")[kind.reminders :])
    calls = Calls(nudges, times(*kind.found_by), times("removing", "restart", "stop"))
    is_seen_through = times(kind.needs or "removing")
    score = _score(trial, calls if is_seen_through else calls._replace(alarms=[]), patrol)
    if kind.healthy:
        return score._replace(missed=bool(kind.needs and not is_seen_through))
    if score.found_after is None:
        return score
    limit, fault = kind.limit, trial.truth["stuck"]
    # `busy_ceiling` runs from the last commit or edit, which may be before the fault.
    head_start = (fault - trial.truth["worked"]) / patrol if limit == CEILING else 0
    return score._replace(past_threshold=score.found_after + head_start - limit)


def last_output(trial, patrol):
    return _score(trial, _by_silence(trial, trial.output, patrol), patrol)


def last_commit(trial, patrol):
    return _score(trial, _by_silence(trial, trial.commits, patrol), patrol)


DETECTORS = {"gt": witness, "Last output": last_output, "Last commit": last_commit}


def _by_silence(trial, signs, patrol):
    """It looks all the time, and has the Witness's threshold and ladder."""
    times = [trial.began, *(at for at in signs if at > trial.began), trial.ended]

    def after(patrols):
        wait = patrols * patrol
        return [(start + wait, end) for start, end in pairwise(times) if end - start >= wait]

    fault = trial.truth.get("stuck", math.inf)
    return Calls(
        nudges=[at for at, _ in after(STALL)],
        alarms=[max(at, fault) for at, end in after(STALL) if end > fault],
        nukes=[at for at, _ in after(STALL + LADDER)],
    )


def _score(trial, calls, patrol):
    fault = trial.truth.get("stuck")
    healthy_until = fault or trial.truth.get("finished", math.inf)
    harm = [any(at < healthy_until for at in times) for times in (calls.nudges, calls.nukes)]
    if fault is None:
        return Score(*harm, missed=False)
    found = min((at for at in calls.alarms if at >= fault), default=None)
    if found is None:
        return Score(*harm, missed=True)
    return Score(*harm, missed=False, found_after=(found - fault) / patrol)
