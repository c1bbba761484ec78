"""The next step for a pull request, on a fake clock."""

from dataclasses import replace

import pytest

from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import MergeRequest
from refinery._forge.records import Check, Comment, Pull
from refinery._queue.pulls.decide import Case, Seen, decide

PASSED, FAILED, PENDING, SKIPPED = (
    Check("1", "ci", state) for state in ("passed", "failed", "pending", "skipped")
)
ASK = Comment("7", "general", "robin", False, "Please add b", 0.0)
PULL = Pull(1, "url", "open", "head", "main", False, False, "none")


def decision(now=60.0, news_at=0.0, refused_at=None, auto_merge=False, given_up=False, **changes):
    """The head was pushed at time 0. `changes` are `stored`, `request`, `pull`, or of `Seen`."""
    stored = {"id": "gt-1", "rig": "shop", "branch": "b", "base": "main", "request_id": "mr-1"}
    stored |= {"head": "head", "head_since": 0.0} | changes.pop("stored", {})
    request = {"id": "mr-1", "rig": "shop", "task_id": "gt-1", "worker": "cat", "branch": "b"}
    request |= {"commit": "head", "target": "main", "waits_for": "ci"} | changes.pop("request", {})
    case = Case(PullRequest(**stored), MergeRequest(**request), given_up)
    pull = replace(PULL, **changes.pop("pull", {}))
    seen = Seen(pull, **{"tip": "head", "checks": [PASSED]} | changes)
    settings = ForgeSettings(auto_merge=auto_merge)
    return decide(case, seen, settings, now, news_at=news_at, refused_at=refused_at)


@pytest.mark.parametrize(
    ("facts", "action", "waits_for"),
    [
        ({"pull": {"state": "merged"}, "asks": [ASK], "given_up": True}, "end", None),
        ({"pull": {"state": "closed"}, "request": {"waits_for": None}}, "end", None),
        ({"given_up": True, "checks": [FAILED]}, "close", None),
        ({"stored": {"replies": [{"key": "k"}]}, "asks": [ASK]}, "answer", None),
        ({"request": {"waits_for": None}, "asks": [ASK], "auto_merge": True}, "wait", None),
        ({"request": {"target": "next"}}, "retarget", None),
        ({"pull": {"base": "next"}, "auto_merge": True}, "tell", "you"),
        ({"tip": None}, "tell", "you"),
        ({"tip": "newer", "checks": [FAILED]}, "wait", "forge"),
        ({"tip": "newer", "now": 1801}, "tell", "you"),
        ({"checks": [FAILED]}, "rework", None),
        ({"conflicts": ["a"]}, "rework", None),
        ({"asks": [ASK], "checks": [PENDING], "news_at": 30}, "rework", None),
        ({"asks": [ASK], "news_at": 31, "auto_merge": True}, "wait", "forge"),
        ({"asks": [ASK], "news_at": 9999}, "rework", None),
        ({"asks": [ASK], "stored": {"rounds": 4}}, "rework", None),
        ({"asks": [ASK], "stored": {"rounds": 5}, "auto_merge": True}, "tell", "you"),
        ({"asks": [ASK], "request": {"task_id": None}}, "tell", "you"),
        (
            {"asks": [ASK], "stored": {"handled": ["comment:7"]}, "auto_merge": True},
            "merge",
            "review",
        ),
        ({"checks": [FAILED], "stored": {"handled": ["check:head:1"]}}, "tell", "you"),
        ({"checks": [FAILED], "stored": {"handled": ["check:older:1"]}}, "rework", None),
        ({"conflicts": ["a"], "stored": {"handled": ["conflict:head"]}}, "tell", "you"),
        ({"checks": [FAILED], "on_target": {"ci": "failed"}}, "tell", "you"),
        ({"checks": [FAILED], "on_target": {"ci": "failed"}, "asks": [ASK]}, "rework", None),
        ({"checks": [FAILED], "on_target": {"ci": "pending"}}, "wait", "ci"),
        ({"checks": [FAILED], "on_target": {"lint": "failed"}}, "rework", None),
        ({"checks": [PASSED, PENDING], "auto_merge": True}, "wait", "ci"),
        ({"checks": [PENDING], "now": 6 * 3600 + 1}, "tell", "you"),
        ({"checks": [], "now": 119, "auto_merge": True}, "wait", "ci"),
        ({"checks": [PASSED], "now": 29, "auto_merge": True}, "wait", "ci"),
        ({"checks": [SKIPPED], "now": 119}, "wait", "ci"),
        ({"checks": [], "now": 120}, "tell", "you"),
        ({"pull": {"is_draft": True}, "auto_merge": True}, "tell", "you"),
        ({"pull": {"review": "awaited"}, "auto_merge": True}, "wait", "review"),
        ({"pull": {"review": "changes_requested"}, "auto_merge": True}, "wait", "review"),
        ({"pull": {"review": "approved"}}, "tell", "you"),
        ({"pull": {"review": "approved"}, "auto_merge": True}, "merge", "forge"),
        ({"auto_merge": True, "refused_at": 0, "now": 601}, "merge", "you"),
        ({"auto_merge": True, "request": {"commit": "older"}}, "gate", None),
    ],
)
def test_the_next_step(facts, action, waits_for):
    decided = decision(**facts)

    assert (decided.action, decided.waits_for) == (action, waits_for)
    assert bool(decided.command) == (waits_for == "you")


def test_one_rework_names_all_of_its_causes_as_text():
    check = replace(FAILED, name="ci\x1b[2J\nrm")

    assert decision(checks=[check], asks=[ASK], conflicts=["a"]).why == (
        'fails the check "ci\\x1b[2J rm" and has 1 comment to deal with'
        " and conflicts with its target"
    )
