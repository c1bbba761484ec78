"""What is printed differently on a terminal."""

import os

from gastown._core.console import output


def test_the_pager_may_write_no_file_and_leaves_the_environment_as_it_was(monkeypatch):
    seen = []
    monkeypatch.setattr("click.echo_via_pager", lambda _: seen.append(os.environ["LESSSECURE"]))
    before = dict(os.environ)
    assert output.page_lines([[("A line", "")]] * 1000)
    assert seen == ["1"] and dict(os.environ) == before


def test_sentences_are_broken_between_words_on_a_terminal_only(monkeypatch):
    text = "Slung " + "somewhere " * 12 + "for now.\nLook in."
    assert output.filled(text) == text
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setattr(output, "screen_width", lambda: 80)
    rows = output.filled(text).split("\n")
    assert len(rows) == 3 and max(map(len, rows)) <= 80 and " ".join(rows).split() == text.split()
