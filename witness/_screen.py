"""Tells new lines on a screen from spinners, timers and the echo of a nudge."""

import re
import zlib
from functools import cache

from polecat.agents._terminal import SPINNER_OR_TIMER, echoes
from witness._model import Record, Screen

_WORD = re.compile(
    r"[^\W\d_]{2,}"
    # How far a job has got says as much as a word: 42%, 7/90, a row of dots or hashes.
    r"|\d+(?:\.\d+)?(?=%|[a-zA-Z]{0,3}/\d)|(?<!\S)\.+|\.{4,}|#{2,}"
)
_ELLIPSIS = re.compile(r"(?m)(?<=[^\s.])(?:\.{1,3}|…)$")
_TAG = "[gt"
_WORDINGS_KEPT = 200


def new_lines(before: Record, screen: Screen) -> tuple[bool, tuple[int, ...]]:
    """Whether the screen has a new line, and the wordings to remember.

    A line is new if it was added below the others, or if it rewrites one with words not seen
    before. So "step 7" after "step 6" is new, and "Thinking 7" over "Thinking 6" is not.
    """
    if before.screen is None or screen.text == before.screen:
        return before.screen is None and bool(screen.text.strip()), before.wordings
    plain, wording_of = cache(_plain), cache(_wording)  # The two screens share most rows.
    old, new = (
        [line for row in _rows(text, screen.width) if (line := plain(row))]
        for text in (before.screen, screen.text)
    )
    # An echo may have joined the row of a spinner that has not yet been drawn again below it.
    cut_short, tag, _ = before.screen.rpartition(_TAG)
    if tag and (line := plain(cut_short.rpartition("\n")[2])) and line not in old:
        old.append(line)
    fresh = set(new) - set(old)
    if not fresh:
        return False, before.wordings
    old_wordings, new_wordings = list(map(wording_of, old)), list(map(wording_of, new))
    scrolled = screen.full and screen.history != before.history
    known = {*old_wordings, *before.wordings}
    changed = {wording for line, wording in zip(new, new_wordings, strict=True) if line in fresh}
    progress = any(
        wording not in known
        or new_wordings.count(wording) > old_wordings.count(wording)
        or (scrolled and new_wordings.count(wording) > 1)
        for wording in changed
    )
    remembered = dict.fromkeys([*before.wordings, *sorted(changed)])
    return progress, tuple(remembered)[-_WORDINGS_KEPT:]


def _rows(text: str, width: int) -> list[str]:
    """Without echoes."""
    rows = text.split("\n")
    if _TAG in text:
        rows = [row for row, echo in zip(rows, echoes(rows, width), strict=True) if not echo]
    return rows


def _plain(row: str) -> str:
    """Without spinners and timers."""
    if row.endswith((".", "…")):
        row = _ELLIPSIS.sub("", row)
    return " ".join(SPINNER_OR_TIMER.sub("", row).split())


def _wording(line: str) -> int:
    return zlib.crc32(" ".join(_WORD.findall(line)).encode())
