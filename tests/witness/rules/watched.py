"""One polecat under `assess`, on a fake clock and at the real defaults."""

from dataclasses import replace

from gastown._core.settings.schema import Settings
from polecat._agents.interface import Reading
from witness._rules.assess import after, assess
from witness._rules.model import Action, Observation, Policy, Screen, WatchState

MINUTE = 60.0
EPOCH = 1_800_000_000.0
DEFAULTS = Policy.of(Settings())


class Watched:
    """One polecat, launched at minute 0 and patrolled every five minutes."""

    def __init__(self, **policy):
        self.policy = replace(DEFAULTS, **policy)
        self.record, self.minute, self.actions = WatchState(), 0, []
        self.look(0)

    def look(self, minute, screen="starting", **seen):
        wall = EPOCH + minute * MINUTE
        facts = {"launched_at": EPOCH, "last_output": wall, "files_at": 0.0, "wall": wall} | seen
        observation = Observation(screen=Screen(screen), **facts)
        verdict = assess(observation, self.record, self.policy, minute * MINUTE)
        self.record, self.minute = after(verdict.action, verdict.record), minute
        if verdict.action != Action.NONE:
            self.actions.append((minute, verdict.action))
        return verdict

    def until(self, end, seen=lambda minute: {}):
        """The verdicts by minute. It stops at a nuke."""
        verdicts = {}
        for minute in range(self.minute + 5, end + 1, 5):
            verdicts[minute] = self.look(minute, **seen(minute))
            if verdicts[minute].action == Action.NUKE:
                break
        return verdicts


def ladder(first):
    steps = (Action.NUDGE, Action.NUDGE, Action.ESCALATE, Action.NUKE)
    return [(first + 5 * index, action) for index, action in enumerate(steps)]


def doing(activity, **reading):
    return {"reading": Reading(activity, **reading)}
