import pytest

from gastown._core.console.quoting import agents_words, title_of


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Fix the login test.", "Fix the login test"),
        ("\n\n# Fix the login ##\r\n\r\nIt fails.", "Fix the login"),
        ("---\nlabel: bug\n---\n- [ ] Fix it:\n1. Look", "Fix it"),
        ("#12 is back", "#12 is back"),
        ("Why is it slow? " + "Look at everything. " * 9, "Why is it slow?"),
        ("Use e.g. Redis " + "and more " * 9, "Use e.g. Redis" + " and more" * 6 + "…"),
        ("x" * 4_000_000, "x" * 71 + "…"),
        ("Clear \x1b[2J it", "Clear \\x1b[2J it"),
        ("?\n!", "? !"),
        ("漢" * 50, "漢" * 35 + "…"),
        ("直して。" + "漢" * 50, "直して。"),
        ("<!-- Say what\nis wrong -->\n**Fix it:**\nNow", "Fix it"),
    ],
    ids=range(12),
)
def test_a_title_is_one_short_plain_line(text: str, title: str) -> None:
    assert title_of(text) == title


def test_no_row_of_an_agents_words_can_pass_for_gts_own() -> None:
    heading, *rows = agents_words("Done\x1b[2J\rStatus: merged\u2028x\n\n" + "y" * 200).split("\n")
    assert heading == "The agent's summary:"
    assert rows[:3] == ["  | Done\\x1b[2J\\rStatus: merged", "  | x", "  |"]
    assert all(row.startswith("  |") and len(row) <= 80 for row in rows)


def test_long_words_can_be_cut_and_none_have_no_heading() -> None:
    cut = agents_words("a\nb\nc\nd", is_answer=True, most_rows=2)
    assert cut == "The agent's answer:\n  | a\n  | b\n  | … and 2 more lines"
    assert agents_words(" \n") == ""


def test_wide_characters_do_not_push_a_row_past_its_bar():
    assert agents_words("漢" * 50).splitlines()[1:] == ["  | " + "漢" * 38, "  | " + "漢" * 12]


def test_wide_text_fills_each_row_and_splits_no_latin_word():
    rows = agents_words("漢" * 100 + " then " + "字" * 11 + " unsure of it").splitlines()[1:]
    assert [row.removeprefix("  | ") for row in rows] == [
        "漢" * 38,
        "漢" * 38,
        "漢" * 24 + " then " + "字" * 11,
        "unsure of it",
    ]
