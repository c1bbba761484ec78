"""`gt review`, and approving several requests."""

import pytest

from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import TaskNote
from gastown._core.store.tables.queue import MergeRequest
from gastown._views.review.diff import diff_lines
from tests.support.cli import gt
from tests.support.waiting import until


def held(line, *changes, **fields):
    line.set(refinery__mode="review")
    ids = [line.request(change, **fields) for change in changes]
    line.advance()
    return ids


def test_a_changed_line_is_never_taken_for_a_heading_or_an_escape_sequence():
    diff = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- note\n+++i\x1b[8m\r\n same\r"
    assert [line[0] for line in diff_lines(diff)[2:]] == [
        ("+++ b/x", "dim"),
        ("@@ -1 +1 @@", "cyan"),
        ("--- note", "red"),
        ("+++i\\x1b[8m\\r", "green"),
        (" same", ""),
    ]


@pytest.mark.slow
def test_without_a_terminal_it_prints_them_all_and_decides_nothing(line):
    assert gt("review").out == "No request is held for you.\n"
    ids = held(line, {"a": "\x1b]0;owned\x07\n"}, {"b": "two\n"}, text="Round\n\nKeep the API.")
    with writing(line.town) as db:
        db.need(MergeRequest, ids[0]).summary = "Done.\nVerify  passed"

    out = gt("review", stdin="a\na\n").out

    for part in (
        *ids,
        "Keep the API.",
        "summary:\n  | Done.\n  | Verify",
        "Test    passed",
        "+two",
    ):
        assert part in out
    assert "+\\x1b]0;owned\\x07" in out and "\x1b" not in out
    assert [each["id"] for each in gt("review", "--json").json] == ids
    assert line.statuses(*ids) == ["held", "held"] and "gt review" in gt("status").out
    assert "only the person" in gt("review", env={"CLAUDECODE": "1"}, expect=1).err


@pytest.mark.slow
def test_several_are_approved_together_or_not_at_all(line):
    a, b, c, d = held(line, *({name: ""} for name in "abcd"))

    assert "None was approved" in gt("mq", "approve", a, "mr-nothing", expect=1).err
    assert not line[a].approved
    assert gt("mq", "approve", "SHOP", a, "--json").json["id"] == a
    assert [each["id"] for each in gt("mq", "approve", b, line[c].task_id, b, "--json").json] == [
        b,
        c,
    ]
    line.advance()
    assert "it has merged" in gt("mq", "approve", "shop", d, a, expect=1).err
    assert line.statuses(a, b, c, d) == ["merged"] * 3 + ["held"]


@pytest.mark.slow
def test_on_a_terminal_each_is_read_and_decided_in_turn(line, terminal, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.setenv("PAGER", "sed s/^/paged:/")
    long = "".join(f"line {number}\n" for number in range(60))
    a, b, c, d = held(line, {"a": "first\n"}, {"b": long}, {"c": "third\n"}, {"d": ""})
    terminal.start("review")

    terminal.sees("(1 of 4) [a]pprove")
    terminal.press("t", "Enter")
    terminal.sees("`exit` comes back")
    terminal.press("tr a-z A-Z < a", "Enter")
    terminal.sees("FIRST")
    terminal.press("clear; exit", "Enter")
    until(lambda: "FIRST" not in terminal.sees("(1 of 4)"))
    terminal.press("a", "Enter")

    assert "paged:+line 59" in terminal.sees("(2 of 4)")
    terminal.press("b", "Enter")
    terminal.sees("What should change?")
    terminal.press("Shorter, please", "Enter")

    terminal.sees("(3 of 4)")
    with writing(line.town) as db:
        db.need(MergeRequest, c).commit = line[d].commit
    terminal.press("a", "Enter")
    assert "changed since it was shown" in terminal.sees("Press Enter")
    terminal.press("Enter")
    until(lambda: line[d].commit[:9] + " onto" in terminal.sees("(3 of 4)"))
    until(lambda: terminal.sees("(3 of 4)").rstrip().endswith("[q]uit:"))
    terminal.press("s", "Enter")

    terminal.sees("(4 of 4)")
    terminal.press("q", "Enter")
    assert "1 approved, 1 sent back, 2 still held." in terminal.sees("exit 0")
    assert line.statuses(a, b, c, d) == ["queued", "rejected", "held", "held"]
    assert "Shorter, please" in str(line.t.rows(TaskNote))
