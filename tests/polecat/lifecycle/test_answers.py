"""A task that ends in an answer."""

from pathlib import Path

import pytest

from gastown.api import Town
from polecat._salvage.records import expire_salvage
from tests.support.cli import gt
from tests.support.repos import commit, git, write
from tests.support.town import IDLE

pytestmark = pytest.mark.slow

ANSWER = "Each row makes a query.\n\nStatus: merged \x1b[2J"


@pytest.fixture
def slung(town):
    return town.sling(IDLE, "--name", "ash", text="Find out why it is slow; change nothing")


def answer(slung, text=ANSWER, expect=0):
    return gt("done", "--status", "answered", "-m", text, cwd=slung["clone_path"], expect=expect)


def test_a_question_that_is_answered_is_a_success_and_the_person_gets_the_text(town, slung):
    task = slung["issue"]
    gt("swarm", "create", "day", task, "--agent", "true", "--no-boot")
    assert "--status ANSWERED" in gt("done", cwd=slung["clone_path"], expect=1).err
    answer(slung)
    answer(slung)
    assert "Stop working" in gt("done", cwd=slung["clone_path"], expect=1).err
    town.patrol()
    town.patrol()

    assert town.polecat("ash").phase == "removed" and town.alerts() == []
    assert not town.events("wisp_opened", "salvaged", "request_queued")
    for command in ("wait", "task show", "why"):
        shown = gt(*command.split(), task).out
        assert "The agent's answer:" in shown and "| Status: merged \\x1b[2J" in shown
    assert "| Each row makes a query." in gt("swarm", "status").out
    swarm = gt("swarm", "status", "--json").json
    assert (swarm["completed"], swarm["answered"], swarm["merged"]) == (1, 1, 0)
    assert "1 answered" in gt("swarm", "list").out
    waited = Town.open().wait("day")
    assert (waited.succeeded, waited.merged, waited.tasks[0].summary) == (True, False, ANSWER)
    [mail] = [mail for mail in town.mail() if mail["from"] == "shop/ash"]
    assert mail["subject"].startswith(f"Answer to {task}: Find out") and ANSWER in mail["body"]
    status = gt("status", "--json").json
    assert mail["subject"] in [item["subject"] for item in status["news"]]
    assert status["needs_you"] == [] and status["rigs"][0]["ended_in_last_day"] == {"answered": 1}
    for again in (("task", "retry", task), ("mail", "reply", mail["id"], "-m", "Mend it")):
        assert f"--follow {task}" in gt(*again, expect=1).err


def test_an_answer_is_no_way_round_the_gates(town, slung):
    sandbox, base = Path(slung["clone_path"]), slung["base"]
    assert "no answer" in answer(slung, " ", expect=1).err
    assert "128 kB" in answer(slung, "x" * 200_000, expect=1).err
    write(sandbox, {"probe.py": ""})
    assert "uncommitted changes in probe.py" in answer(slung, expect=1).err
    git(sandbox, "stash", "-uq")
    assert "1 stash" in answer(slung, expect=1).err
    git(sandbox, "stash", "pop", "-q")
    head = commit(sandbox, {})
    git(sandbox, "push", "-q", "origin", "HEAD")
    assert "commits that main lacks" in answer(slung, expect=1).err
    git(sandbox, "push", "-q", "origin", "HEAD:main")
    assert "without the gates" in answer(slung, expect=1).err
    git(sandbox, "reset", "-q", "--hard", base)
    assert f"{head[:9]} was pushed" in answer(slung, expect=1).err
    assert (town.task(slung["issue"]).status, town.task(slung["issue"]).summary) == ("running", "")

    env = {"GT_RIG": "shop", "GT_POLECAT": "ash"}
    gt("mail", "send", "shop/witness", "-s", "POLECAT_DONE ash", "-m", "Exit: ANSWERED", env=env)
    town.patrol()
    assert town.task(slung["issue"]).status == "blocked"


def test_rework_may_end_in_an_answer_once_its_commits_are_dropped(town, slung):
    commit(Path(slung["clone_path"]), {"a": ""})
    mr = gt("done", "--json", cwd=slung["clone_path"]).json["mr"]
    town.patrol()
    gt("mq", "reject", mr, "--rework", "-m", "I said to change nothing.")
    again = gt("sling", slung["issue"], "--no-boot", "--json").json
    reset = answer(again, expect=1).err.split("`")[3].split()[1:]
    git(again["clone_path"], *reset)
    git(town.origin.with_suffix(".seed"), "commit", "-q", "--allow-empty", "-m", "Theirs")
    git(town.origin.with_suffix(".seed"), "push", "-q", "origin", "main")
    git(again["clone_path"], "pull", "-q", "--ff-only", "origin", "main")

    answer(again)

    assert "is answered" in gt("mq", "retry", mr, expect=1).err
    town.patrol()
    gt("rig", "remove", "shop", "--force")
    assert town.task(slung["issue"]).status == "answered"


def test_an_answer_does_not_let_the_work_of_earlier_attempts_go_unannounced(town, slung):
    head = commit(Path(slung["clone_path"]), {"a": ""})
    mr = gt("done", "--json", cwd=slung["clone_path"]).json["mr"]
    town.patrol()
    gt("mq", "reject", mr, "--rework", "-m", "Are you sure?")
    second = gt("sling", slung["issue"], "--no-boot", "--json").json
    write(Path(second["clone_path"]), {"draft": "hours of work"})
    gt("task", "cancel", slung["issue"])
    [salvage] = gt("salvage", "list", "--json").json
    answer(gt("task", "retry", slung["issue"], "--fresh", "--no-boot", "--json").json)

    gt("polecat", "gc")

    assert expire_salvage(town.town, "shop", 0.001) == []
    assert any(f"{salvage['id']} will be deleted" in alert.subject for alert in town.alerts())
    assert git(town.town.repo("shop"), "rev-parse", f"gt/requests/{mr}") == head
