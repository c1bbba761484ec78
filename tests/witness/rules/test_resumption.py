"""A conversation that was resumed for rework is given up if it does not come to life."""

import pytest

from polecat._agents.interface import Activity
from tests.witness.rules.watched import Watched, doing
from witness._rules.model import Action, State

ENDED = {"alive": False, "ended": "exit 1"}
STUCK = [
    doing(activity, detail="No.")
    for activity in (Activity.GAVE_UP, Activity.DIALOG, Activity.UNKNOWN)
]


@pytest.mark.parametrize("seen", [ENDED, *STUCK])
def test_it_is_replaced_at_once_even_with_no_restart_left(seen):
    verdict = Watched(max_restarts=0).look(1, untried_conversation=True, **seen)
    assert (verdict.state, verdict.action) == (State.SPAWNING, Action.RELAUNCH)
    assert "could not be resumed" in verdict.reason


@pytest.mark.parametrize(
    "seen",
    [
        doing(Activity.THINKING),
        doing(Activity.LIMIT),
        doing(Activity.DIALOG) | {"last_key": 1.0},
        ENDED | {"held": True},
        ENDED | {"frozen": True},
        ENDED | {"attended": True},
        ENDED | {"pending": "rework"},
        ENDED | {"failed_probe": "tmux gave no answer"},
        ENDED | {"lost_server": "1"},
        ENDED | {"task_tokens": 1000},
        ENDED | {"phase": "completed", "exit": "COMPLETED"},
        ENDED | {"launch": 2},
    ],
)
def test_otherwise_the_usual_rules_apply(seen):
    resumed = Watched(token_budget=1000).look(1, untried_conversation=True, **seen)
    assert resumed == Watched(token_budget=1000).look(1, **seen)
