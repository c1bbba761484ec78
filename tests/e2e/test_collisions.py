"""A landing that conflicts with a running polecat, through the real daemons."""

from tests.support.cli import gt
from tests.support.town import COMMIT
from tests.support.waiting import until
from tests.witness.collisions.scene import Scene


def test_a_landing_is_noticed_without_waiting_for_a_patrol(town):
    town.set(witness__patrol_interval="1h", refinery__test_command="true")
    scene = Scene(town)
    scene.polecat("ash", {"elm.txt": "ash"}, agent="claude")
    gt("up")
    until(lambda: town.events("working", polecat="ash"))

    town.sling(f"sleep 0.6; {COMMIT}; gt done; sleep 1000", "--name", "elm")

    until(scene.messages)
    assert scene.shown() == {"ash": ["elm.txt"]}
