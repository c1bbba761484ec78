"""Which conversation the polecat has that reworks a request."""

from pathlib import Path

import pytest

from polecat._state import names
from tests.support.cli import gt
from tests.support.repos import commit
from tests.support.stand_in import install_claude, launches
from tests.support.town import IDLE
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def costs():
    return [row["total"] for row in gt("costs", "--json").json["polecats"]]


def finish(town, slung):
    until(lambda: costs()[-1] == 1200)
    sandbox = Path(slung["clone_path"])
    commit(sandbox, {"work.txt": slung["branch"]})
    gt("done", cwd=sandbox)
    until(lambda: slung["name"] not in town.patrol())


def rework(town, slung, *flags):
    before = len(launches(town))
    gt("mq", "reject", slung["issue"], "--rework", "-m", "Make it shorter.")
    again = gt("sling", slung["issue"], "--no-boot", "--json", *flags).json
    until(lambda: len(launches(town)) > before)
    return again


@pytest.fixture
def first(town):
    """A polecat that has submitted its work and is gone."""
    install_claude(town)
    slung = gt("sling", "Add a greeting.", "--no-boot", "--json").json
    finish(town, slung)
    return slung


def test_each_rework_resumes_and_the_tokens_count_once(town, first):
    town.set(polecat__token_budget=3601)
    second = rework(town, first)
    finish(town, second)
    third = rework(town, second)

    session = launches(town)[0][1]
    assert launches(town)[1:] == [("--resume", session)] * 2
    assert third["clone_path"] == first["clone_path"]
    prompt = (town.home / "prompt").read_text()
    assert "Make it shorter." in prompt and third["branch"] in prompt and "made again" in prompt
    until(lambda: costs() == [1200] * 3)
    assert town.patrol()[third["name"]].state == "working"
    town.set(polecat__token_budget=3600)
    assert town.patrol()[third["name"]].state == "waiting"


def test_a_cli_that_refuses_to_resume_starts_afresh_at_no_cost(town, first):
    town.set(witness__max_restarts=0)
    (town.home / "refuse").touch()
    name = rework(town, first)["name"]
    until(lambda: town.patrol() and len(launches(town)) == 3)

    (_, old), resumed, (flag, new) = launches(town)
    assert resumed == ("--resume", old) and flag == "--session-id" and new != old
    assert "Make it shorter." in (town.home / "prompt").read_text()
    until(lambda: costs() == [1200, 1200])
    assert town.patrol()[name].state == "working"
    assert (town.polecat(name).restarts, town.task(first["issue"]).attempts) == (0, 1)


def lose_transcript(town, _):
    next(town.home.glob(".claude/projects/p/*")).unlink()


def damage_record(town, first):
    state = town.town.spawn_dir(town.polecat(first["name"]).id) / "agent"
    (state / "launch.json").write_text('{"strange": 1}')


def fill_context(town, _):
    town.set(agents__claude__context_window=1100)


def take_name(town, first):
    town.sling(IDLE, "--name", first["name"])


def borrow_name(town, first):
    take_name(town, first)
    other = town.polecat(first["name"]).task_id
    gt("task", "cancel", other)
    until(lambda: first["name"] not in town.patrol())


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lose_transcript, "is gone"),
        (damage_record, "cannot be read"),
        (fill_context, "91% full"),
        (take_name, "in the sandbox of"),
        (borrow_name, "another polecat"),
    ],
)
def test_what_cannot_be_resumed_starts_afresh_and_says_why(town, first, spoil, words):
    spoil(town, first)
    again = rework(town, first)

    (_, old), (flag, new) = launches(town)
    assert flag == "--session-id" and new != old
    assert words in gt("why", again["issue"]).out
    prompt = (town.home / "prompt").read_text()
    assert "Make it shorter." in prompt and "made again" not in prompt


def test_another_agent_starts_afresh(town, first):
    town.set(agents__big__cli="claude")
    rework(town, first, "--agent", "big")
    assert launches(town)[1][0] == "--session-id"


def test_the_name_is_kept_while_the_work_may_come_back(town, first, monkeypatch):
    monkeypatch.setattr(names, "_NAMES", [first["name"]])
    assert town.sling()["name"] != first["name"]
    gt("mq", "reject", first["issue"])
    assert town.sling()["name"] == first["name"]
