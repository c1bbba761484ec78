"""Colours a diff. Its own control characters are spelled out."""

from gastown._core.console.output import Line
from gastown._core.console.text import printable

FILE_START = "diff --git "
_IN_HUNK = {"@": "cyan", "+": "green", "-": "red"}


def diff_lines(diff: str) -> list[Line]:
    lines: list[Line] = []
    styles, usual = dict[str, str](), ""
    for text in diff.split("\n"):
        if text.startswith(FILE_START):
            styles, usual = {}, "dim"
        elif text.startswith("@@"):
            styles, usual = _IN_HUNK, ""
        # A carriage return shows only on the lines that change, since it may be the change.
        shown = printable(text.removesuffix("\r") if text.startswith(" ") else text)
        lines.append(
            [(shown, "bold" if text.startswith(FILE_START) else styles.get(text[:1], usual))]
        )
    return lines
