"""When the Witness looks for conflicts, on a fake clock."""

import pytest

from gastown._core.errors import GtError
from tests.support.cli import gt
from tests.support.repos import commit

pytestmark = pytest.mark.slow


@pytest.fixture
def sandbox(scene):
    made = scene.polecat("ash", {"README.md": "ash"})
    scene.cycle()
    return made


def test_nothing_is_started_while_nothing_moves(scene, sandbox):
    scene.polecat("elm", {"README.md": "elm"})
    scene.land({"README.md": "theirs"})
    scene.cycle()
    assert len(scene.shown()) == 3
    for _ in range(3):
        assert (scene.cycle(), scene.looks, scene.programs) == (None, 0, 0)


def test_commits_wait_for_a_scheduled_patrol_and_cost_two_gits_for_all(scene, sandbox):
    for name in ("elm", "fir"):
        scene.polecat(name, {f"{name}.txt": name})
    commit(sandbox, {"more.txt": "1"})
    assert (scene.cycle(10), scene.looks) == (None, 0)
    assert (scene.cycle(280, scheduled=False), scene.looks) == (None, 0)
    assert (scene.cycle(9), scene.looks, scene.programs) == (None, 1, 2)


def test_a_move_of_the_target_waits_only_for_the_rest_after_a_look(scene, sandbox):
    scene.land({"README.md": "theirs"})
    assert (scene.cycle(1, scheduled=False), scene.looks) == (4, 0)
    scene.cycle(4, scheduled=False)
    assert list(scene.shown()) == ["ash"]


def test_a_landing_in_other_files_costs_one_git_for_all(scene, sandbox):
    for name in ("elm", "fir"):
        scene.polecat(name, {f"{name}.txt": name})
    scene.cycle()
    scene.land({"other.txt": "theirs"})
    scene.cycle(10, scheduled=False)
    assert (scene.looks, scene.programs) == (1, 1)


def test_a_look_that_fails_is_repeated_at_a_scheduled_patrol(scene, sandbox, monkeypatch):
    def fail(*_):
        raise GtError("cannot look")

    scene.land({"README.md": "theirs"})
    with monkeypatch.context() as patched, pytest.raises(GtError):
        patched.setattr("witness._collisions.pace.look", fail)
        scene.cycle(10, scheduled=False)
    assert (scene.cycle(10, scheduled=False), scene.looks) == (None, 0)
    scene.cycle()
    assert list(scene.shown()) == ["ash"]


def test_a_frozen_rig_is_left_alone(scene, sandbox):
    scene.land({"README.md": "theirs"})
    gt("estop")
    assert (scene.cycle(), scene.looks) == (None, 0)
