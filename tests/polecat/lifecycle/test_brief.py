"""What an agent is told, and where its own account goes."""

import json
import time
from pathlib import Path

import pytest

from deacon._retention import expire_history
from refinery._queue.queue import Queue
from tests.support.cli import gt
from tests.support.repos import commit, git, make_remote
from tests.support.town import IDLE, LISTENER
from tests.support.waiting import until
from witness._verify.intent.task import turns_for_task

pytestmark = pytest.mark.slow

SUMMARY = "I made the zebra totals round half up, and I am sure that it is all correct."


def brief(slung):
    return gt("prime", cwd=slung["clone_path"]).out


def inside(town, slung):
    name = slung["name"]
    return {"GT_RIG": "shop", "GT_POLECAT": name, "GT_SPAWN_ID": town.polecat(name).id}


def hand_in(town, slung, summary, files=None):
    commit(Path(slung["clone_path"]), files or {"work.txt": summary[-3:] + slung["branch"]})
    mr = gt("done", "-m", summary, "--json", cwd=slung["clone_path"]).json["mr"]
    town.patrol()
    return mr


def start_again(slung):
    return gt("sling", slung["issue"], "--no-boot", "--json").json


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places) and all(text.count(part) == 1 for part in parts)


def test_the_brief_has_the_target_the_commands_the_slot_and_the_standing_instructions(town):
    git(town.origin, "branch", "release", "main")
    plain = brief(town.sling())
    assert "No test command" in plain and "set-up" not in plain and "Standing" not in plain
    assert plain.endswith("Do the task\n")
    town.set("shop", refinery__test_command="make check", polecat__setup_command="true install")
    town.set("shop", polecat__instructions="Prices are in $cents.\nNever touch vendor/.")

    slung = town.sling(IDLE, "--target", "release")

    told = brief(slung)
    slot = f"GT_SLOT is {town.polecat(slung['name']).slot},"
    assert in_order(told, "`release`", "`make check`", "set-up has run", "`true install`", slot)
    assert in_order(told, "--status ANSWERED", "in $cents.\nNever touch vendor/.", "Do the task")
    assert "5000" in gt("config", "set", "polecat.instructions", "x" * 5001, expect=1).err


def test_rework_says_what_is_wrong_and_then_all_that_was_said(town):
    first = town.sling(LISTENER)
    gt("escalate", "Which database?\nI tried both.", env=inside(town, first))
    town.patrol()
    gt("mail", "reply", town.mail()[0]["id"], "-m", "The staging one.")
    gt("nudge", first["name"], "Keep it small.")
    assert in_order(brief(first), "Which database?", "The staging one.", "Keep it small.")
    gt("mq", "reject", hand_in(town, first, "First go."), "--rework", "-m", "Call it b.")
    mr = hand_in(town, start_again(first), "Second go.")
    expire_history(town.town, time.time() + 1)
    gt("mq", "reject", mr, "--rework", "-m", "Add a test.")

    told = brief(start_again(first))

    assert in_order(
        told,
        *("Do the task", "What is wrong", "Add a test.", "Earlier on this task"),
        *("asked: Which database?\n  I tried both.", "The person answered: The staging one."),
        *("Keep it small.", "First go.", "Call it b.", "Second go.", "Mend what is wrong"),
    )

    gt("task", "cancel", first["issue"])
    fresh = brief(gt("task", "retry", first["issue"], "--fresh", "--no-boot", "--json").json)
    assert "The staging one." in fresh and "First go." not in fresh and "is wrong" not in fresh


def test_an_agent_whose_set_up_failed_is_told_that_and_not_that_it_has_run(town):
    town.set(polecat__setup_command="test ! -e broken")
    first = town.sling()
    gt("mq", "reject", hand_in(town, first, "Done.", {"broken": ""}), "--rework", "-m", "Again.")

    told = brief(start_again(first))

    assert in_order(told, "set-up failed here", "Again.", "set-up failed in the sandbox")
    assert "has run" not in told


def test_a_retry_after_a_rejection_is_told_why_and_a_long_story_is_left_to_gt_hook(town):
    first = town.sling()
    gt("mq", "reject", hand_in(town, first, "word " * 20_000), "-m", "Wrong file.")
    agent = town.script(f'printf %s "$1" > ~/prompt; {IDLE}') + " {prompt}"

    again = gt("task", "retry", first["issue"], "--agent", agent, "--no-boot", "--json").json

    prompt = until(lambda: (town.home / "prompt").exists() and (town.home / "prompt").read_text())
    assert in_order(prompt, "Wrong file.", "Run `gt hook`", "Mend what") and len(prompt) < 9000
    assert gt("hook", cwd=again["clone_path"]).out.count("word") == 20_001


def test_the_summary_is_shown_wherever_the_task_is_and_never_reaches_the_verifier(town):
    asked = town.home / "asked"
    town.set(
        refinery__test_command="true",
        refinery__strategy="squash",
        verify__comparator_command=f"cat >> {asked}; echo '{json.dumps({'findings': []})}'",
    )
    first = town.sling(IDLE, "--no-merge", text="Round the totals")
    task = first["issue"]
    gt("swarm", "create", "day", task, "--agent", "true", "--no-boot")
    commit(Path(first["clone_path"]), {"a.py": "A = 1\n"})
    git(first["clone_path"], "commit", "-q", "--amend", "-m", "Round", "-m", "A quagga did it.")
    mr = hand_in(town, first, SUMMARY)
    Queue(town.town, "shop").advance()

    for command in (f"task show {task}", f"mq status {mr}", "swarm status", f"why {task}"):
        assert "The agent's summary:\n" in (shown := gt(*command.split()).out) and "zebra" in shown
    assert "| I made the zebra" in gt("wait", task, expect=1).out
    assert gt("mq", "list", "--json").json[0]["summary"] == SUMMARY

    pasted = gt("task", "show", task).out.split("\n\n")[-1]
    note = "Negative totals must round away from zero as well."
    gt("mq", "reject", mr, "--rework", "-m", f"{pasted}\n{note}")
    again = start_again(first)
    assert "zebra" in brief(again)
    gt("mail", "send", f"shop/{again['name']}", "-s", "Really?", "-m", f"> {SUMMARY}")
    gt("witness", "verify", "--polecat", again["name"])
    gt("mq", "approve", hand_in(town, again, f"As asked: {note} An okapi agrees."))
    Queue(town.town, "shop").advance()

    assert turns_for_task(town.town, task) == ["Round the totals", note, "Really?"]
    assert town.task(task).status == "merged" and asked.read_text().count("Round the totals") >= 3
    for word in ("zebra", "okapi", "quagga"):
        assert word not in asked.read_text()
    assert "okapi" not in git(town.origin, "log", "main")


def test_a_pasted_summary_stays_from_the_verifier_after_the_task_is_started_over(town):
    first = town.sling()
    gt("mq", "reject", hand_in(town, first, SUMMARY), "--rework", "-m", f"{SUMMARY}\nIt is not.")

    gt("task", "retry", first["issue"], "--fresh", "--no-boot")

    assert turns_for_task(town.town, first["issue"]) == ["Do the task", "It is not."]


def test_a_follow_up_waits_for_the_earlier_task_and_is_told_its_story(town):
    git(town.origin, "branch", "release", "main")
    gt("rig", "add", "other", make_remote(town.folder / "other.git"))
    town.set(refinery__test_command="true", refinery__verify="skip")
    asked = town.sling(IDLE, "--rig", "shop", "--target", "release", text="Why is it slow?")
    gt("done", "--status", "ANSWERED", "-m", SUMMARY, cwd=asked["clone_path"])
    mend = town.sling(IDLE, "--follow", asked["issue"].upper(), text="Use a join")
    assert (mend["rig"], mend["target"], mend["status"]) == ("shop", "release", "running")
    assert in_order(brief(mend), "Use a join", "Why is it slow?", SUMMARY)
    background, own = turns_for_task(town.town, mend["issue"])
    assert "Why is it slow?" in background and "zebra" not in background and own == "Use a join"

    more = town.sling(IDLE, "--follow", mend["issue"], text="Add an index")
    assert more["status"] == start_again(more)["status"] == "queued"
    hand_in(town, mend, "It joins now.", {"join.txt": ""})
    Queue(town.town, "shop").advance()

    polecat = start_again(more)
    assert Path(polecat["clone_path"], "join.txt").exists()
    assert in_order(brief(polecat), "landed on release as", "It joins now.", "Why is it slow?")
    assert gt("task", "show", more["issue"], "--json").json["follows"] == mend["issue"]


def test_a_follow_up_of_a_task_that_was_given_up_starts_without_its_work(town):
    first = town.sling()
    hand_in(town, first, "Half of it.")
    gt("task", "cancel", first["issue"])
    sling = ("sling", "Try another way", "--agent", town.script(IDLE), "--no-boot", "--json")
    assert "no task 'gt-404'" in gt(*sling, "--follow", "gt-404", expect=1).err
    assert len(gt("task", "list", "--json").json) == 1

    slung = gt(*sling, "--follow", first["issue"])

    assert "starts without its work" in slung.err
    assert in_order(brief(slung.json), "its work is not in your sandbox", "Half of it.")
    assert not Path(slung.json["clone_path"], "work.txt").exists()
