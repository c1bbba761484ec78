"""What can be told of a program that gt knows nothing about, from its screen and its terminal."""

import fcntl
import os
import re
import struct
import sys
import termios
from typing import NamedTuple

from gastown._tmux.pane import Pane

SPINNER_OR_TIMER = re.compile(
    r"[\u2800-\u28ff\u2580-\u25ff\u2722-\u274b·]"
    r"|(?<!\S)[|/\\*-](?!\S)"
    r"|\d+(?:\.\d+)? ?(?:ms|s|m|h|secs?|seconds?|mins?|minutes?)(?![a-z])"
)
_QUESTION = re.compile(
    r"(?i)(?:[\[(]\s*y(?:es)?\s*[/|,]\s*no?\b[^\])]*.|\by(?:es)?/no?|pass(?:word|phrase)[^:]*:"
    r"|press (?:enter|return|any key)\b.*)[\s\]):?>]*$"
)
_OPTION = re.compile(r"^[\s│]*([❯›>▶●]\s*)?[\[(]?\d[.)\]]\s+(\S+)")
_CHOSEN_ANSWER = re.compile(r"(?i)^[\s│]*[❯›▶]\s*(?:yes|no|allow|deny)\b")
_BARE_PROMPT = re.compile(r"[>$#%❯›»:]\s*$")
_ROWS_OF_A_MENU, _ROWS_BELOW_A_MENU = 10, 2


def dialog_on(screen: str) -> str:
    """The question or menu that the screen ends with, if it does."""
    rows = [row for row in screen.rsplit("\n", 200) if row.strip()][-_ROWS_OF_A_MENU:]
    if not rows or "[gt" in rows[-1]:
        return ""
    if _QUESTION.search(rows[-1]):
        return "\n".join(rows[-4:])
    lowest = rows[-1 - _ROWS_BELOW_A_MENU :]
    if any(map(_CHOSEN_ANSWER.match, lowest)):
        return "\n".join(rows)
    if not any(map(_OPTION.match, lowest)):
        return ""
    # A numbered list is a menu only if it has a pointer, or offers yes and no.
    options = [found for row in rows if (found := _OPTION.match(row))]
    answers = {found[2].lower().strip(",.") for found in options}
    is_menu = any(found[1] for found in options) or {"yes", "no"} <= answers
    return "\n".join(rows) if len(options) > 1 and is_menu else ""


def has_draft(pane: Pane, screen: str) -> bool:
    """Text before the cursor is a draft only where a person has been at the keys."""
    if not (pane.typed_in and pane.cursor_x):
        return False
    rows = screen.split("\n")
    row = rows[pane.cursor_y] if pane.cursor_y < len(rows) else ""
    text = row.strip(" │")
    is_prompt = _BARE_PROMPT.search(text) and not re.search(r"[>$#%❯›»] +\S", text)
    is_status = SPINNER_OR_TIMER.search(text) and not re.match(r"\S*[>$#%❯›»] ", text)
    return bool(text) and not is_prompt and not is_status


class Input(NamedTuple):
    by_lines: bool
    """The kernel edits lines for the program, which gets each only when it is whole."""
    unread: int


LONGEST_LINE = 4000 if sys.platform == "linux" else 1000
"""Bytes. With `Input.by_lines`, the kernel drops the rest of a longer one."""


def input_of(pane: Pane) -> Input | None:
    try:
        terminal = os.open(pane.tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        (unread,) = struct.unpack("i", fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)))
        return Input(bool(termios.tcgetattr(terminal)[3] & termios.ICANON), unread)
    except (OSError, termios.error):
        return None
    finally:
        os.close(terminal)
