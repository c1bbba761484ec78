"""`gt task revert` undoes one task, through the queue and with no agent."""

import re
import subprocess

import pytest

from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.store.tables.queue import MergeRequest
from refinery._queue.queue import Queue
from tests.refinery.queue.line import GREEN
from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout
from tests.support.town import IDLE
from witness._swarms import report_stranded


def revert(task_id, *flags, **more):
    return gt("task", "revert", task_id, "--no-boot", "--json", *flags, **more)


def landed(line, *changes, **fields):
    mr = line.request(*changes, **fields)
    line.advance()
    assert line[mr].status == "merged"
    return line[mr].task_id


def records(line):
    refs = git(line.repo, "for-each-ref", "refs/gt/")
    return line.t.rows(Task), line.t.rows(MergeRequest), refs, line.tip


@pytest.mark.parametrize("strategy", ["merge", "squash", "rebase"])
def test_one_task_of_a_batch_is_undone_and_the_others_stay(line, strategy):
    line.set(refinery__strategy=strategy)
    line.start_from({"old": "kept"})
    line.request({"a": ""})
    mr = line.request({"b": "1"}, {"b": "2", "c": "", "old": None}, text="# Add b\n\nAnd c.")
    line.request({"d": ""})
    line.advance()
    assert len(line[mr].fellows) == 3
    line.push({"later": ""})
    line.set(refinery__verify="strict", verify__comparator_command="false")

    undoing = revert(line[mr].task_id).json
    assert line.task(mr).status == "merged" and undoing["text"].startswith('Revert "Add b"\n')
    line.advance()

    assert line.files == {"old", "a", "d", "later"} and line.runs[-1] == (line.tip, 0)
    assert (line.task(mr).status, line.t.task(undoing["id"]).status) == ("reverted", "merged")
    assert undoing["id"] in gt("task", "show", line[mr].task_id).out
    assert not line.t.rows(Polecat, Polecat.task_id == undoing["id"]) and not line.open_alerts()
    assert line.branches == ["main"] and not git(line.repo, "for-each-ref", "refs/gt/")


def test_it_is_undone_once_and_reverting_the_undoing_brings_it_back(line):
    task = landed(line, {"a": ""})
    undoing = revert(task).json["id"]
    assert f"{undoing} undoes it" in revert(task, expect=1).err
    line.advance()
    assert f"gt task revert {undoing}" in revert(task, expect=1).err
    assert f"--follow {task}" in gt("task", "retry", task, expect=1).err

    revert(undoing)
    line.advance()
    assert line.files == {"a"}
    assert [line.t.task(each).status for each in (task, undoing)] == ["merged", "reverted"]

    revert(task)
    line.advance()
    assert (line.files, line.t.task(task).status) == (set(), "reverted")


def test_it_has_ended_for_wait_and_its_swarm_but_is_no_success(line):
    task = landed(line, {"a": ""})
    gt("swarm", "create", "all", task, "--agent", IDLE, "--no-boot")
    revert(task)
    line.advance()

    waited = gt("wait", task, "--timeout", "0s", "--json", expect=1).json
    swarm = gt("swarm", "status", "--json").json

    assert not waited["timed_out"] and waited["tasks"][0]["outcome"] == "reverted"
    assert (swarm["completed"], swarm["merged"], swarm["reverted"]) == (1, 0, 1)
    assert [t["id"] for t in gt("task", "list", "--status", "reverted", "--json").json] == [task]
    assert "Off main again" in gt("why", task).out
    assert re.search(rf"reverted +{task}|{task} +reverted", gt("feed", "--since", "1h").out)


def test_a_conflict_names_the_file_and_the_later_work_and_changes_nothing(line):
    task = landed(line, {"a": "1", "b": ""})
    later = line.push({"a": "2"})
    git(line.repo, "fetch", "-q", "origin")
    last = landed(line, {"a": "3"}, base=later)
    before = records(line)

    refused = revert(task, expect=1).err

    assert "conflicts with later changes to a\n" in refused and later[:7] in refused
    assert f"\n  {last}  " in refused
    assert "gt sling" in refused and records(line) == before


def test_what_has_not_landed_or_is_gone_already_is_refused(line):
    task = landed(line, {"a": ""})
    git(line.seed, "pull", "-q", "origin", "main")
    git(line.seed, "rm", "-q", "a")
    git(line.seed, "commit", "-qm", "Drop a")
    git(line.seed, "push", "-q", "origin", "main")
    waiting = line[line.request({"b": ""})].task_id

    assert "no longer has its change" in revert(task, expect=1).err
    assert f"gt task cancel {waiting}" in revert(waiting, expect=1).err


@pytest.mark.parametrize("trouble", ["tests", "conflict"])
def test_one_that_fails_in_the_queue_waits_for_the_person_and_starts_no_agent(line, trouble):
    task = landed(line, {"a": "1"})
    undoing = revert(task).json["id"]
    if trouble == "tests":
        line.gate(f"[ -e a ] && {GREEN}")
    else:
        line.push({"a": "2"})

    line.advance()

    assert [line.t.task(each).status for each in (task, undoing)] == ["merged", "blocked"]
    assert line.files == {"a"}
    assert [alert.command for alert in line.open_alerts()] == [f"gt task retry {undoing}"]
    gt("task", "cancel", undoing)
    assert line.t.task(task).status == "merged" and not line.open_alerts()


def test_a_task_that_comes_after_it_does_not_start_without_its_work(line):
    task = landed(line, {"a": ""})
    flags = ("--agent", IDLE, "--after", task, "--no-boot", "--no-wait", "--json")
    later = gt("sling", "Use a", *flags).json["issue"]

    assert later in revert(task).err
    line.advance()
    report_stranded(line.town, "shop")
    line.t.patrol()

    assert line.t.task(later).status == "queued"
    assert [alert.command for alert in line.open_alerts()] == [f"gt task retry {later}"]
    assert "was reverted" in gt("sling", "Use a too", *flags, expect=1).err


def test_a_pull_request_is_undone_by_another(line):
    line.set(refinery__mode="pr", refinery__pr_command="echo url")
    mr = line.request({"a": "1"}, {"a": "2"})
    line.advance()
    line.push({"other": ""})
    line.push({"a": "2"})
    line.advance()

    undoing = revert(line[mr].task_id).json["request"]
    line.advance()
    assert line[undoing].pull_request == "url" and line.task(mr).status == "merged"
    git(line.origin, "update-ref", "refs/heads/main", line[undoing].branch)
    line.advance()

    assert (line.files, line.task(mr).status) == ({"other"}, "reverted")


@pytest.mark.slow
def test_in_a_checkout_it_can_be_held_and_has_the_persons_name_and_signature(town, tmp):
    checkout = make_checkout(tmp / "app")
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp / "key"], check=True)
    own = {"user.name": "Local Name", "user.signingKey": tmp / "key", "gpg.format": "ssh"}
    for key, value in (own | {"commit.gpgSign": "true"}).items():
        git(checkout, "config", key, value)
    gt("rig", "add", "app", checkout)
    town.set("app", refinery__test_command="true", refinery__verify="skip")
    slung = town.sling(IDLE, "--rig", "app")
    commit(town.town.sandbox("app", slung["name"]), {"a": ""})
    gt("done", cwd=slung["clone_path"])
    Queue(town.town, "app").advance()

    undoing = revert(slung["issue"], "--no-merge").json
    Queue(town.town, "app").advance()
    assert (checkout / "a").exists()
    gt("mq", "approve", undoing["request"])
    Queue(town.town, "app").advance()

    assert not (checkout / "a").exists() and town.task(slung["issue"]).status == "reverted"
    made = git(checkout, "cat-file", "commit", "HEAD^2")
    assert "author Local Name" in made and "SSH SIGNATURE" in made


def test_one_that_an_agent_asks_for_does_not_skip_the_verifier(line):
    task = landed(line, {"a": ""})
    line.set(refinery__verify="strict", verify__comparator_command="false")

    undoing = revert(task, env={"CLAUDECODE": "1"}).json
    line.advance()

    assert (line[undoing["request"]].status, line.files) == ("held", {"a"})


def test_no_part_of_a_key_in_the_task_gets_into_its_message(line):
    key = "ghp_" + "Zq8Lm3Xv7Rt1" * 3
    task = landed(line, {"a": ""}, text=f"Use this: https://api.github.com/?t={key}")

    revert(task)
    line.advance()

    assert line.files == set() and key[:8] not in git(line.origin, "log", "main")


def test_one_that_was_sent_back_cannot_be_edited_into_another_task(line):
    undoing = revert(landed(line, {"a": ""})).json
    gt("mq", "reject", undoing["request"], "--rework", "-m", "Keep the tests.")

    assert "has started" in gt("task", "edit", undoing["id"], "-m", "Add b", expect=1).err


def test_a_task_whose_target_is_gone_is_followed_and_undone_on_the_rigs_branch(line):
    for branch in ("feature", "release"):
        git(line.origin, "branch", branch, "main")
    merged_in = landed(line, {"a": ""}, target="feature")
    apart = landed(line, {"a": ""}, target="release", text="Backport a")
    git(line.origin, "update-ref", "refs/heads/main", "feature")
    git(line.origin, "branch", "-D", "feature", "release")

    assert "release, which is gone" in revert(apart, expect=1).err
    flags = ("--agent", IDLE, "--no-boot", "--no-wait", "--json")
    assert gt("sling", "More", "--follow", merged_in, *flags).json["target"] == "main"
    assert revert(merged_in).json["target"] == "main"
    line.advance()

    assert (line.files, line.t.task(merged_in).status) == (set(), "reverted")
