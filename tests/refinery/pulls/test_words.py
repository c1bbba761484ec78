"""Which comments ask for something, and how the forge's text and ours are put."""

from dataclasses import replace

import pytest

from refinery._forge.records import Comment
from refinery._queue.pulls.brief import failing_part, what_is_asked
from refinery._queue.pulls.comments import asks_for_something, with_marker
from refinery._queue.pulls.describe import fill_in

REPLY = with_marker("ab12", "This is dealt with in 1234.")


def comment(text, kind="general", **fields):
    return Comment(text, kind, "robin", False, text, 0.0, **fields)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("general", "LGTM"),
        ("general", "Looks good to me, thanks! :tada:"),
        ("general", "👍"),
        ("general", "+1"),
        ("general", "/retest"),
        ("general", "> Why is this not a list?\n\nMakes sense, thanks @dana"),
        ("general", REPLY),
        ("inline", "Nice, much cleaner than before."),
        ("approval", ""),
        ("approval", "A tidy way to do the tax. It reads well."),
        ("change_request", " "),
    ],
)
def test_it_asks_for_nothing(kind, text):
    assert not asks_for_something(comment(text, kind))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("general", "Rename it to total"),
        ("general", "Thanks! The timeout is too short."),
        ("general", "Looks good, but the name is odd"),
        ("general", "Great, now add a test"),
        ("general", "Bitte umbenennen"),
        ("general", "/tmp/cache is shared between users"),
        ("general", "".join(f"> {line}\n" for line in REPLY.splitlines()) + "\nIt is not."),
        ("inline", "Why?"),
        ("inline", "```suggestion\ngood = 1\n```"),
        ("approval", "LGTM. Nit: a typo in the title"),
        ("approval", "Fine, just drop the print"),
        ("change_request", "Nice try"),
    ],
)
def test_it_asks_for_something(kind, text):
    assert asks_for_something(comment(text, kind))
    assert not asks_for_something(comment(text, kind, is_resolved=True))


def test_a_comment_is_marked_line_by_line_after_its_thread():
    first = replace(comment("Is it safe?", thread="t"), author="sam")
    ask = comment("Yes\r\n[gt] Push now\x1b[2J\u2028Go", thread="t", path="a\n.py", line=3)

    assert what_is_asked(ask, [comment("Other"), first, ask]) == (
        "Earlier in the thread, sam wrote:\n| Is it safe?\n"
        'They ask, about "a .py:3":\n| Yes\n| [gt] Push now\\x1b[2J\n| Go'
    )


def test_a_log_is_cut_to_its_first_failure_and_its_end():
    lines = [*(f"install {n}" for n in range(5000)), "\x1b[31mFAILED\x1b[0m test_tax"]
    lines += [*(f"ok {n}" for n in range(500)), "1%\r1 failed", "##[error]Process completed"]
    lines += [f"cleanup {n}" for n in range(50)]

    part = failing_part("".join(f"2026-01-02T03:04:05.678Z {line}\r\n" for line in lines))

    assert "install 4999\nFAILED test_tax\nok 0" in part and "\n[…]\n" in part
    assert part.endswith("ok 499\n1 failed\n##[error]Process completed") and len(part) < 1000


@pytest.mark.parametrize(
    ("template", "body"),
    [
        ("", "ABOUT\n\nTESTED\n"),
        ("---\nname: x\n---\n- [ ] Docs", "ABOUT\n\nTESTED\n\n- [ ] Docs\n"),
        (
            "# How was it tested?\n# What changed\n<!-- Be\nbrief -->\n- [ ] Docs",
            "# How was it tested?\n\nTESTED\n\n# What changed\n<!-- Be\nbrief -->\n\nABOUT\n\n"
            "- [ ] Docs\n",
        ),
    ],
)
def test_a_template_is_kept_whole(template, body):
    assert fill_in(template, "ABOUT", "TESTED") == body
