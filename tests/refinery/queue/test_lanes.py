"""Requests are batched by target, and what stops one target stops no other."""

import os
import shlex

import pytest

from gastown._core.system.files import take_lock
from polecat._state.polecats import lock_of
from refinery._queue.batch import selection
from refinery._queue.batch.batch import Batch
from tests.refinery.queue.line import Line
from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout, write

pytestmark = pytest.mark.slow


def files_on(line, branch):
    return set(git(line.origin, "ls-tree", "--name-only", branch).split()) - {"README.md"}


def test_each_target_has_its_own_batch(line):
    git(line.origin, "branch", "next")
    for name, target in zip("abcd", ["main", "next"] * 2, strict=True):
        line.request({name: ""}, target=target)

    line.advance()

    assert (line.files, files_on(line, "next"), len(line.runs)) == ({"a", "c"}, {"b", "d"}, 2)


def test_a_red_target_is_named_and_holds_up_no_other(line):
    commit(line.seed, {"bad": ""})
    git(line.seed, "push", "-q", "origin", "HEAD:refs/heads/next")
    ids = line.request({"a": ""}, target="next"), line.request({"b": ""})

    line.advance()
    runs = len(line.runs)
    line.advance()

    assert line.statuses(*ids) == ["queued", "merged"] and len(line.runs) == runs
    (alert,) = line.t.alerts()
    assert alert.resolved_at is None and "on next" in alert.subject
    assert shlex.split(alert.command)[-2:] == ["--target", "next"]


@pytest.mark.parametrize("obstacle", ["a", ".git/MERGE_HEAD"])
def test_what_is_in_the_way_in_the_checkout_holds_up_only_its_branch(town, tmp, obstacle):
    checkout = make_checkout(tmp / "notes")
    git(checkout, "branch", "next")
    gt("rig", "add", "notes", checkout)
    line = Line(town, "notes", checkout)
    ids = line.request({"a": "theirs"}), line.request({"a": "theirs"}, target="next")
    write(checkout, {obstacle: line.start})

    assert line.advance() == 1
    assert line.statuses(*ids) == ["queued", "merged"]
    assert ["for main" in alert.subject for alert in line.open_alerts()] == [True]
    (checkout / obstacle).unlink()
    line.advance()

    assert line.statuses(*ids) == ["merged", "merged"] and not line.open_alerts()


def test_a_request_retargeted_during_its_tests_lands_only_on_the_new_target(line, monkeypatch):
    git(line.origin, "branch", "next")
    line.request({"a": ""})
    search = Batch.search

    def retarget_and_search(batch):
        gt("rig", "set", "shop", "--branch", "next")
        return search(batch)

    monkeypatch.setattr(Batch, "search", retarget_and_search)

    line.advance()

    assert (line.files, files_on(line, "next")) == (set(), {"a"})


def test_a_pull_request_is_opened_against_the_requests_target(line, tmp):
    git(line.origin, "branch", "next")
    line.set(refinery__mode="pr", refinery__pr_command="echo pull/$GT_TARGET")
    mr = line.request({"a": ""}, target="next")

    line.advance()
    assert line[mr].pull_request == "pull/next"
    git(line.origin, "branch", "-f", "next", line[mr].commit)
    line.advance()

    assert (line[mr].status, line.tip) == ("merged", line.start)


def test_a_batch_waits_for_a_polecat_that_is_handing_in_its_work(line, monkeypatch):
    line.request({"a": ""})
    polecat = line.t.polecat(line.t.sling("exec sleep 1000")["name"])
    lock = take_lock(lock_of(line.town, polecat), wait=5, what="the polecat")

    def finish_meanwhile(is_over, *_):
        assert not is_over()
        line.request({"b": ""})
        os.close(lock)
        assert is_over()

    monkeypatch.setattr(selection, "poll", finish_meanwhile)
    line.advance()

    assert (line.files, len(line.runs)) == ({"a", "b"}, 1)
