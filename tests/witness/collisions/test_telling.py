"""Who is told of a conflict with the target, and when."""

import pytest

from tests.support.cli import gt
from tests.support.repos import commit, git

pytestmark = pytest.mark.slow

THEIRS = {"README.md": "theirs"}


@pytest.fixture
def sandbox(scene):
    made = scene.polecat("ash", {"README.md": "ash"}, agent="claude")
    scene.town.patrol()
    return made


def test_an_agent_with_an_adapter_is_told_once_even_if_the_witness_restarts(scene, sandbox):
    scene.polecat("elm", {"README.md": "elm"})
    scene.town.patrol()
    scene.cycle()
    assert scene.shown() and not scene.messages()

    scene.land(THEIRS)
    scene.cycle()
    scene.restart()
    commit(sandbox, {"more.txt": "ash"})
    scene.land({"README.md": "again", "more.txt": "theirs"})
    scene.cycle()

    (message,) = scene.messages()
    assert message.spawn_id == scene.town.polecat("ash").id and message.author == "gt"
    assert "in README.md." in message.text and "`git merge origin/main`" in message.text
    assert [event.polecat for event in scene.town.events("conflict_ahead")] == ["ash"]


@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_the_advice_works_and_a_message_that_is_out_of_date_is_withdrawn(scene, sandbox, verb):
    scene.town.set(refinery__strategy=verb)
    scene.land(THEIRS)
    scene.cycle()
    assert f"`git {verb} origin/main`" in scene.messages()[0].text

    git(sandbox, verb, "-X", "ours", "origin/main")
    scene.cycle(10, scheduled=False)
    assert scene.shown() == {} and [each.status for each in scene.messages()] == ["withdrawn"]


def test_one_that_waits_is_told_when_it_works_again(scene, sandbox):
    gt("polecat", "hold", "ash")
    scene.land(THEIRS)
    scene.cycle()
    assert scene.shown() and not scene.messages()

    gt("polecat", "release", "ash")
    scene.town.patrol()
    scene.cycle()
    assert (len(scene.messages()), scene.programs) == (1, 0)


def test_one_that_is_resolving_the_conflict_is_not_told(scene, sandbox):
    scene.land(THEIRS)
    git(sandbox, "merge", "origin/main", check=False)
    scene.cycle()
    assert scene.shown() and not scene.messages()


def test_rework_is_not_told_of_the_conflict_that_it_was_sent_back_for(scene, sandbox):
    task = scene.town.polecat("ash").task_id
    gt("done", cwd=sandbox)
    scene.town.patrol()
    scene.land(THEIRS)
    gt("mq", "reject", task, "--rework", "-m", "It conflicts.")
    sandbox = scene.town.town.sandbox("shop", gt("sling", task, "--no-boot", "--json").json["name"])
    scene.town.patrol()
    commit(sandbox, {"more.txt": "ash"})
    scene.land({"other.txt": "theirs"})
    scene.cycle()
    assert scene.shown() and not scene.messages()


def test_a_witness_that_only_observes_tells_nobody(scene, sandbox):
    scene.town.set(witness__observe_only="true")
    scene.land(THEIRS)
    scene.cycle()
    assert scene.shown() and not scene.messages()
