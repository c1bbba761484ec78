"""What a CLI's screen shows: its input box, a draft in it, or a dialog in its place."""

import re
from dataclasses import dataclass

from gastown._tmux.pane import Pane

_RULE = re.compile(r"\s*[╭╰]?[─━▄▀▔]{10,}")
_FRAME = re.compile(r"^[\s│╭╰─╌▄▀▔]+|[\s│╮╯─╌▄▀▔]+$")
_CHOICE = re.compile(r"^[\s│]*[❯›●>] *\d+\. ", re.MULTILINE)
_KEY_HINT = re.compile(
    r"\b(?:enter|esc) (?:to )?(?:confirm|continue|select|cancel|close|submit|back|exit)\b(?!,)",
    re.IGNORECASE,
)
_DIALOG_ROWS = 16


@dataclass(frozen=True)
class Box:
    text: str
    """Empty if it shows only a hint."""
    cursor_at_start: bool


def input_box(pane: Pane, screen: str, mark: re.Pattern[str], hint: re.Pattern[str]) -> Box | None:
    """The box that the cursor is in: rows between two rules, the first starting with `mark`.

    An earlier prompt looks the same but has no cursor, and a dialog takes the cursor away.
    """
    rows = screen.split("\n")
    rules = [number for number, row in enumerate(rows) if _RULE.match(row)]
    top = max((number for number in rules if number < pane.cursor_y), default=None)
    bottom = min((number for number in rules if number > pane.cursor_y), default=None)
    if top is None or bottom is None or not (start := mark.match(rows[top + 1].ljust(8))):
        return None
    inside = [rows[top + 1][start.end() :], *rows[top + 2 : bottom]]
    text = "\n".join(row.strip(" │\xa0") for row in inside).strip()
    at_start = pane.cursor_y == top + 1 and pane.cursor_x <= start.end()
    if at_start and _CHOICE.match(rows[top + 1]):
        return None
    return Box("" if at_start and hint.match(text) else text, at_start)


def dialog_text(screen: str, *, certain: bool = False) -> str:
    """The end of a screen that has no input box, if it asks something."""
    rows = [row for row in screen.split("\n") if _FRAME.sub("", row)][-_DIALOG_ROWS:]
    tail = "\n".join(rows)
    if certain or _CHOICE.search(tail) or _KEY_HINT.search(tail):
        return "\n".join(_FRAME.sub("", row) for row in rows)
    return ""
