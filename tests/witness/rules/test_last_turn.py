"""An agent that reports tokens only as a turn ends is given a moment to end its last one."""

import pytest

from tests.witness.rules.watched import Watched
from witness._rules.model import Action

ENDINGS = [
    ({"phase": "completed", "exit": "COMPLETED"}, Action.NUKE),
    ({"pending": "handoff", "alive": False}, Action.LAUNCH),
]


@pytest.mark.parametrize(("seen", "action"), ENDINGS)
def test_its_end_waits_for_the_turn(seen, action):
    watched = Watched()
    assert watched.look(1, owes_tokens=True, **seen).action == Action.NONE
    assert watched.look(1.1, owes_tokens=False, **seen).action == action


@pytest.mark.parametrize(("seen", "action"), ENDINGS)
def test_a_turn_that_goes_on_is_not_waited_for(seen, action):
    watched = Watched()
    assert watched.look(1, owes_tokens=True, **seen).recheck_in == 20
    assert watched.look(1.35, owes_tokens=True, **seen).action == action


def test_a_restart_does_not_wait():
    seen = {"pending": "restart", "alive": False, "owes_tokens": True}
    assert Watched().look(1, **seen).action == Action.LAUNCH
