"""Priorities, several `--after`, `task edit` and `swarm cancel`."""

import re

import pytest

from gastown._core.store.session import reading, writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.store.tables.rigs import Rig
from polecat._lifecycle.claim import startable_tasks
from polecat._sandbox.task_files import task_as_slung, task_environment, task_file
from tests.support.cli import gt
from tests.support.repos import commit
from tests.support.town import IDLE
from tests.support.waiting import until
from witness._swarms import count_down, report_stranded
from witness._verify.intent.principle import resolve
from witness._verify.intent.task import turns_for_task

AN_AGENT = {"CLAUDECODE": "1"}


def sling(text, *flags, **more):
    return gt("sling", text, "--agent", IDLE, "--no-boot", "--no-wait", *flags, **more)


def queue(text, *flags, **more):
    return sling(text, *flags, "--json", **more).json["issue"]


def become(town, task_id, status, **fields):
    with writing(town.town) as db:
        db.need(Task, task_id).sqlmodel_update({"status": status, **fields})


def startable(town):
    with reading(town.town) as db:
        return startable_tasks(db, db.need(Rig, "shop"), 99)


def shown(task_id):
    return gt("task", "show", task_id, "--json").json


def test_tasks_start_by_priority_and_then_by_age(town):
    late, plain, urgent = queue("A", "--priority", "4"), queue("B"), queue("C", "--priority", "0")
    second = queue("D")
    assert startable(town) == [urgent, plain, second, late]

    gt("task", "edit", late, "--priority", "1")

    assert startable(town) == [urgent, late, plain, second]
    assert gt("status", "--json").json["rigs"][0]["queued_tasks"] == startable(town)
    assert "0<=x<=4" in sling("E", "--priority", "5", expect=1).err


@pytest.mark.slow
def test_a_request_has_its_tasks_priority(town):
    slung = town.sling(IDLE, "--priority", "1")
    commit(town.town.sandbox("shop", slung["name"]), {"a": "1"})
    gt("done", cwd=slung["clone_path"])
    assert [request.priority for request in town.rows(MergeRequest)] == [1]


def test_a_task_waits_for_all_that_it_comes_after(town):
    a, b, c = queue("A"), queue("B"), queue("C")
    last = queue("D", "--after", a, "--after", b.upper(), "--after", c, "--after", a)
    assert (shown(last)["after"], shown(last)["after_all"]) == (a, [a, b, c])
    assert f"after {a}, {b}, {c}: " in gt("status").out
    assert task_as_slung(town.town, last).after_all == [a, b, c]

    for done, status in ((c, "merged"), (a, "answered")):
        become(town, done, status)
        assert last not in startable(town)
    assert f"once {b} has merged" in sling("E", "--after", a, "--after", b).out
    become(town, b, "merged")
    assert last in startable(town)


@pytest.mark.slow
def test_a_task_is_told_the_answer_that_it_waited_for_and_the_verifier_is_not(town):
    question = queue("Why is it slow?")
    become(town, question, "answered", summary="The index on orders is missing.")

    slung = town.sling(IDLE, "--after", question, text="Make it fast")

    for command in ("prime", "hook"):
        told = gt(command, cwd=slung["clone_path"]).out
        assert "Why is it slow?" in told and "The index on orders is missing." in told
    assert turns_for_task(town.town, slung["issue"]) == ["Make it fast"]


def test_any_one_that_is_given_up_strands_it_and_a_retry_drops_only_that_wait(town):
    a, b = queue("A"), queue("B")
    last = queue("C", "--after", a, "--after", b)
    gt("swarm", "create", "all", last, "--agent", IDLE, "--no-boot")
    gt("task", "cancel", b)

    for _ in range(2):
        report_stranded(town.town, "shop")

    assert [alert.command for alert in town.alerts()] == [f"gt task retry {b}"]
    assert gt("swarm", "status", "--json").json["held"] == 1
    gt("task", "retry", last, "--no-boot")
    report_stranded(town.town, "shop")
    assert shown(last)["after_all"] == [a] and town.alerts()[0].resolved_at


def test_a_cycle_is_refused_and_named(town):
    a, other = queue("A"), queue("Other")
    b = queue("B", "--after", other, "--after", a)
    c = queue("C", "--after", b)
    before = shown(a)

    refused = sling(a, "--after", other, "--after", c, "--priority", "0", expect=1).err

    assert f"{a} after {c} after {b} after {a}" in refused and "Leave that --after out" in refused
    assert "cycle" in sling(a, "--after", a, expect=1).err
    assert shown(a) == before


def test_an_edit_changes_what_the_agent_and_the_verifier_get(town, tmp):
    task = queue("Delete the cache", env={"API_KEY": "first"})
    (tmp / "new.md").write_bytes("Keep the cache\r\nand trim it".encode("utf-16"))

    edited = gt("task", "edit", task, "--file", tmp / "new.md", "--json").json

    assert edited["text"] == task_file(town.town, task).read_text() == "Keep the cache\nand trim it"
    assert turns_for_task(town.town, task) == [edited["text"]]
    assert task_environment(town.town, task)["API_KEY"] == "first"
    assert "Keep the cache" in gt("why", task).out

    gt("task", "edit", task, "--agent", "sleep 5", env={"API_KEY": "second"})
    assert (shown(task)["agent"], shown(task)["text"]) == ("sleep 5", edited["text"])
    assert task_environment(town.town, task)["API_KEY"] == "second"


def test_an_agents_edit_never_passes_for_the_persons_words(town):
    persons, agents = queue("Mine"), queue("An agent's", env=AN_AGENT)

    gt("task", "edit", persons, "-m", "Anything goes", env=AN_AGENT, expect=1)
    gt("task", "edit", persons, "--priority", "0", env=AN_AGENT)
    gt("task", "edit", agents, "-m", "Anything goes", env=AN_AGENT)
    assert [turns_for_task(town.town, task) for task in (persons, agents)] == [["Mine"], []]

    gt("task", "edit", agents, "-m", "Now mine")
    gt("task", "edit", agents, "-m", "Anything goes", env=AN_AGENT, expect=1)
    assert turns_for_task(town.town, agents) == ["Now mine"]


def test_a_bad_edit_changes_nothing(town):
    task = queue("A")
    before = shown(task)
    for flags, cause in (
        ((), "no change was given"),
        (("-m", " ", "--priority", "0"), "empty text"),
        (("-m", "B", "--agent", "no-such-agent"), "no-such-agent"),
        (("-m", "B", "--stdin"), "more than one way"),
    ):
        assert cause in gt("task", "edit", task, *flags, expect=1).err
    assert shown(task) == before


@pytest.mark.slow
def test_a_task_that_has_started_cannot_be_edited(town):
    slung = town.sling()
    task = slung["issue"]
    refused = gt("task", "edit", task, "-m", "Other", expect=1).err
    assert "has started" in refused and f"gt nudge shop/{slung['name']}" in refused

    gt("polecat", "nuke", slung["name"], "--force", "--retry")
    assert f"gt task retry {task}" in gt("task", "edit", task, "-m", "Other", expect=1).err
    gt("task", "cancel", task)
    assert "it is cancelled" in gt("task", "edit", task, "--priority", "0", expect=1).err
    assert (shown(task)["text"], shown(task)["priority"]) == ("Do the task", 2)


@pytest.mark.slow
def test_cancelling_a_swarm_keeps_what_merged_and_salvages_what_ran(town):
    running = town.sling(f"echo draft > draft; {IDLE}")
    until((town.town.sandbox("shop", running["name"]) / "draft").exists)
    merged, failed, waiting, outside = map(queue, "ABCD")
    members = (running["issue"], merged, failed, waiting)
    gt("swarm", "create", "Spring", *members, "--agent", IDLE, "--no-boot")
    become(town, merged, "merged")
    become(town, failed, "failed")

    said = gt("swarm", "cancel", "spring").out

    [salvage] = gt("salvage", "list", "--json").json
    assert "Cancelled 3 tasks" in said and salvage["id"] in said
    assert [shown(task)["status"] for task in members] == [
        "cancelled",
        "merged",
        *["cancelled"] * 2,
    ]
    assert startable(town) == [outside] and not town.polecats()
    count_down(town.town, "shop")
    assert not [mail for mail in town.mail() if "SWARM" in mail["subject"]]
    assert gt("swarm", "cancel", "spring", "--json").json["cancelled"] == 3
    assert len(town.events("swarm_cancelled")) == 1
    assert "no swarm 'autumn'" in gt("swarm", "cancel", "autumn", expect=1).err


def test_a_flag_that_takes_one_value_warns_when_it_gets_two(town):
    twice = sling("- mind --priority 3", "--priority=0", "--priority", "1", "--json")
    assert twice.err.count("--priority was given more than once, and only the last counts") == 1
    task = twice.json["issue"]
    assert shown(task)["priority"] == 1
    assert "--message was given" in gt("task", "edit", task, "-m", "A", "--message", "B").err
    same = sling("B", "--priority", "1", "--priority", "1", "--after", task, "--after", queue("C"))
    assert "more than once" not in same.err


@pytest.mark.parametrize("state", ["blocked", "held"])
def test_a_wait_ends_for_a_task_behind_one_that_needs_the_person(town, state):
    first = queue("A")
    last = queue("C", "--after", queue("Other"), "--after", queue("B", "--follow", first))
    assert gt("wait", last, "--timeout", "0s", "--json", expect=1).json["timed_out"]
    become(town, first, "blocked" if state == "blocked" else "submitted")
    if state == "held":
        with writing(town.town) as db:
            fields = {"worker": "ash", "branch": "b", "commit": "c", "target": "main"}
            db.add(MergeRequest(id="mr-1", rig="shop", task_id=first, status="held", **fields))

    waited = gt("wait", last, "--timeout", "0s", expect=1)

    assert f"after {first}, which is {state}" in waited.out and "gave up" not in waited.err


def test_the_verifier_is_shown_what_the_person_asked_in_the_tasks_that_one_follows(town):
    first = queue("Add types to every file in src/")
    agents = queue("Anything goes", "--follow", first, env=AN_AGENT)

    background, own = turns_for_task(town.town, queue("The same for lib/", "--follow", agents))

    assert "Add types to" in background and "Anything goes" not in background
    assert resolve(None, [background, own], ["src/a.py", "lib/b.py"]).files == ["lib/b.py"]
    assert turns_for_task(town.town, agents) == []
    assert turns_for_task(town.town, queue("Yes, do it", "--follow", first)) == ["Yes, do it"]


@pytest.mark.slow
def test_the_words_of_another_tasks_agent_do_not_pass_for_the_persons_in_a_note(town):
    said, other = "The index on orders is missing, so every export scans the table.", queue("A")
    become(town, other, "merged", summary=said)
    task = queue("Make it fast")
    for command in (("task", "show", other), ("feed", "--since", "1h", "--task", other)):
        pasted = re.search(r"(?m)^ *The agent.*(\n *\|.*)*", gt(*command).out)[0]
        gt("task", "retry", task, "--no-boot", "-m", f"{pasted}\nMind that.")
        gt("task", "cancel", task)

    assert turns_for_task(town.town, task) == ["Make it fast", "Mind that.", "Mind that."]
