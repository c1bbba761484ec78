"""Polecats' branches leave the person's checkout, and no commit goes with them."""

import shlex
import subprocess

import pytest

from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.run import subprocesses_started
from tests.refinery.queue.line import Line
from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout
from tests.support.town import COMMIT, IDLE
from tests.support.waiting import until


@pytest.fixture
def own(town, tmp):
    gt("rig", "add", "own", make_checkout(tmp / "own", {"README.md": "0\n"}))
    return Line(town, "own", tmp / "own")


def kept(line):
    listing = git(
        line.repo, "for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", "refs/gt/kept"
    )
    return dict(row.split() for row in listing.splitlines())


def rework(line, first, files):
    """Queue a request for the same task, whose commit does not build on the first's."""
    second = line.request(files, base=line.tip)
    with writing(line.town) as db:
        db.need(MergeRequest, second).task_id = line[first].task_id
        db.need(Task, line[first].task_id).status = "submitted"
    return second


def test_the_branches_of_ended_tasks_go_and_can_be_brought_back(own):
    own.set(refinery__strategy="squash", deacon__max_attempts=1)
    squashed, failed = own.request({"a": ""}), own.request({"bad": ""})
    rejected, cancelled, held = (own.request({name: ""}, no_merge=True) for name in "rch")
    own.advance()
    gt("mq", "reject", rejected)
    gt("task", "cancel", own[cancelled].task_id)
    own.advance()

    assert (own.task(squashed).status, own.task(failed).status) == ("merged", "failed")
    assert own.branches == ["main", own[held].branch]
    gt("polecat", "gc", "own")
    assert kept(own) == {own[mr].branch: own[mr].commit for mr in (failed, rejected, cancelled)}

    command = gt("why", own[cancelled].task_id, "--json").json["work"][-1]["command"]
    subprocess.run(shlex.split(command), cwd=own.origin, check=True, timeout=60)
    assert git(own.origin, "rev-parse", own[cancelled].task_id) == own[cancelled].commit
    gt("mq", "retry", rejected)
    gt("mq", "approve", rejected)
    own.restart()
    own.advance()
    assert own.files == {"a", "r"} and own[cancelled].task_id in own.branches


@pytest.mark.parametrize("how", ["sent back", "failed"])
def test_an_earlier_attempt_stays_until_its_task_ends_and_is_then_kept(own, how):
    first = own.request({"bad" if how == "failed" else "draft": ""})
    if how == "sent back":
        gt("mq", "reject", first, "--rework", "-m", "Start over.")
    own.advance()
    assert own.branches == ["main", own[first].branch]

    rework(own, first, {"good": ""})
    own.advance()
    assert (own.branches, own.files) == (["main"], {"good"})
    assert kept(own) == {own[first].branch: own[first].commit}


def test_a_branch_that_is_moved_or_checked_out_stays(own, tmp):
    moved, here, elsewhere = (own.request({name: ""}) for name in "abc")
    git(own.origin, "config", "receive.denyDeleteCurrent", "ignore")
    git(own.origin, "switch", "-q", own[moved].branch)
    theirs = commit(own.origin, {"mine": ""})
    git(own.origin, "switch", "-q", own[here].branch)
    git(own.origin, "worktree", "add", "-q", tmp / "second", own[elsewhere].branch)
    gt("mq", "reject", moved)
    gt("mq", "reject", elsewhere)
    own.advance()
    assert own.task(here).status == "merged" and len(own.branches) == 4
    assert gt("polecat", "gc", "own", "--json").json["branches"] == []

    git(own.origin, "switch", "-q", "main")
    git(own.origin, "worktree", "remove", tmp / "second")
    own.advance()
    assert own.branches == ["main", own[moved].branch]
    assert git(own.origin, "rev-parse", own[moved].branch) == theirs
    before = subprocesses_started()
    own.advance()
    assert subprocesses_started() == before


def test_a_server_keeps_a_branch_that_has_not_merged(line):
    gt("mq", "reject", mr := line.request({"a": ""}))
    line.advance()
    assert line.branches == ["main", line[mr].branch]


@pytest.mark.slow
def test_a_branch_that_the_agent_pushed_goes_too_and_is_exported_with_the_rig(own, town):
    script = f"{COMMIT}; git push -q origin HEAD; git reset -q --hard HEAD^; touch ~/pushed; {IDLE}"
    slung = town.sling(script, "--rig", "own")
    until((town.home / "pushed").exists)
    tip = git(own.origin, "rev-parse", slung["branch"])
    gt("task", "cancel", slung["issue"])

    assert gt("polecat", "gc", "own", "--json").json["branches"] == [slung["branch"]]
    assert own.branches == ["main"]
    exported = gt("rig", "remove", "own", "--force", "--json").json["exported"]
    assert git(f"{exported}/repository.git", "rev-parse", f"gt/kept/{slung['branch']}") == tip


@pytest.mark.slow
def test_the_branch_of_a_task_that_ended_in_an_answer_goes_and_is_kept(own, town):
    slung = town.sling(IDLE, "--rig", "own")
    sandbox = town.town.sandbox("own", slung["name"])
    probe = commit(sandbox, {"probe": ""})
    git(sandbox, "push", "-q", "origin", "HEAD")
    git(sandbox, "reset", "-q", "--hard", "HEAD^")
    gt("done", "--status", "ANSWERED", "-m", "It is the index.", cwd=sandbox)
    town.patrol(rig="own")

    own.advance()
    gt("polecat", "gc", "own")

    assert (own.branches, kept(own)) == (["main"], {slung["branch"]: probe})
