"""What a CLI's screen shows: its input box, a draft in it, or a dialog in its place."""

import re
from itertools import takewhile
from typing import NamedTuple

from gastown._core.tmux.pane import Pane

_RULE = re.compile(r"\s*[╭╰]?[─━▄▀▔]{10,}")
_TOP_EDGE = re.compile(r"^╭?─{10,}.*", re.MULTILINE)
_FRAME = re.compile(r"^[\s│╭╰─╌▄▀▔]+|[\s│╮╯─╌▄▀▔]+$")
_CHOICE = re.compile(r"^[\s│]*[❯›●>] *\d+\. ", re.MULTILINE)
_KEY_HINT = re.compile(
    r"\b(?:enter|esc) (?:to )?(?:confirm|continue|select|cancel|close|submit|exit)\b(?!, \d)",
    re.IGNORECASE,
)
_HEADING = re.compile(r"^  Would you like to .*\?$", re.MULTILINE)
_APPROVAL_NEEDED = re.compile(r"^ +! Approval needed in .*\n +/subagents to review.*", re.MULTILINE)
_CONTINUED = re.compile(r"│?(?:  | ?$)")
_ROWS_ABOVE = 5
_DIALOG_ROWS = 16
_ENDING, _PHRASE = 200, 16


class Box(NamedTuple):
    text: str
    """Empty if it shows only a hint."""
    cursor_at_start: bool


def input_box(pane: Pane, screen: str, mark: re.Pattern[str], hint: re.Pattern[str]) -> Box | None:
    """The box that the cursor is in: a row that starts with `mark`, just under a rule.

    An earlier prompt looks the same but has no cursor, and a dialog takes the cursor away.
    """
    rows = screen.split("\n")
    if pane.cursor_y >= len(rows):
        return None
    top = pane.cursor_y
    while top > 0 and _CONTINUED.match(rows[top]):
        top -= 1
    start = mark.match(rows[top].ljust(8))  # tmux leaves out the spaces that end a row.
    if not start or not any(map(_RULE.match, rows[max(0, top - _ROWS_ABOVE) : top])):
        return None
    inside = [rows[top][start.end() :], *takewhile(_CONTINUED.match, rows[top + 1 :])]
    text = "\n".join(row.strip(" │\xa0") for row in inside).strip()
    at_start = pane.cursor_y == top and pane.cursor_x <= start.end()
    # A menu's chosen line has the same mark, but the cursor is never behind it.
    if pane.cursor_y == top and pane.cursor_x < start.end():
        return None
    return Box("" if at_start and hint.match(text) else text, at_start)


def above_box(pane: Pane, screen: str) -> str:
    """Return the part of the screen in which a reply appears."""
    rows = screen.split("\n")[: pane.cursor_y]
    edges = (number for number in reversed(range(len(rows))) if _RULE.match(rows[number]))
    return "\n".join(rows[: next(edges, len(rows))])


def end_of_reply(shown: str) -> str:
    """Return the end of a reply without white space, or "" if it only says one thing over and over.

    The start is left out, since status rows that come and go push it off the screen.
    """
    text = "".join(shown.split())
    period = len(text) - _PHRASE - text.rfind(text[-_PHRASE:], 0, len(text) - 1)
    repeats = len(text) > _PHRASE and text.endswith(text[-period:] * 3)
    return "" if repeats else text[-_ENDING:]


def without_conversation(screen: str) -> str:
    """Cut off what is above one of Codex's dialogs, which no rule sets apart."""
    headings = [*_HEADING.finditer(screen)]
    return screen[headings[-1].start() :] if headings else screen


def unopened_request(screen: str) -> str:
    """Return Codex's notice of a subagent's request, for which it has opened no dialog."""
    found = _APPROVAL_NEEDED.search(screen) if "/subagents" in screen else None
    return "\n".join(row.strip(" !") for row in found[0].split("\n")) if found else ""


def dialog_text(screen: str, *, certain: bool = False) -> str:
    """Return the end of a screen that has no input box if it asks something, or else ""."""
    below_edge = _TOP_EDGE.split(screen)[-1]
    # Some dialogs have a rule above their last line or two as well.
    shown = below_edge if below_edge.strip().count("\n") > 3 else screen
    rows = [row for row in shown.split("\n") if _FRAME.sub("", row)][-_DIALOG_ROWS:]
    tail = "\n".join(rows)
    if certain or _CHOICE.search(tail) or _KEY_HINT.search(tail):
        return "\n".join(_FRAME.sub("", row) for row in rows)
    return ""
