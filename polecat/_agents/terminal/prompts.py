"""What can be told of a program that gt knows nothing about, from its screen and its terminal."""

import fcntl
import os
import re
import struct
import sys
import termios
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from gastown._core.console.text import last_lines
from gastown._core.tmux.pane import Pane

_TAG = "[gt"
_QUESTIONS = (
    r"[\[(]\s*(?:y(?:es)?\s*(?:[/|,]|or)\s*no?|no?\s*[/|,]\s*y(?:es)?)\b[^\])]*.",
    r"\by(?:es)?/no?",
    r"[\[(]y[\])]es\b.*[\]):?>]",
    r"pass(?:word|phrase)[^:]*:",
    r"press (?:enter|return|any key)\b.*",
    r"\b(?:type|enter) \W?y(?:es)?\W? to .*",
    r"\b(?:allow|approve|continue|delete|overwrite|proceed|remove|replace|sure|trust)\b[^?]*\?",
)
_DEFAULT_ANSWER = r"(?:\s*[\[(][^\])]*[\])])?"
_QUESTION = re.compile(
    r"(?i)(?=[\[(yp]|\b[a-z])"  # Only for speed: each of them starts so.
    rf"(?:{'|'.join(_QUESTIONS)}){_DEFAULT_ANSWER}[\s\]):?>│]*$"
)
_OPTION = re.compile(r"^[\s│]*([❯›>▶●]\s*)?[\[(]?\d[.)\]]\s+(\S+)")
_CHOOSER = re.compile(r"(?i)(?:^#|\b(?:choi?o?[cs]e|select\w*|number|option|pick)\b.*)[:?>]\s*$")
_CHOSEN_ANSWER = re.compile(r"(?i)^[\s│]*[❯›▶]\s*(?:yes|no|allow|deny)\b")
_OPEN_QUESTION = re.compile(
    r"(?i)(?:\?(?: ?[\[(].*[\])])?[ :›»]*|^\? .*"
    r"|^(?:please )?(?:enter|type|choose|select|user ?name|login)\b.*:)$"
)
_INVITATION = re.compile(r"(?i)\bwhat(?:.s)? (?:next|now|else)\b|\bcan I help\b|\banything else\b")
"""A chat's own prompt, which takes any message."""
_LIST_TO_PICK_FROM = re.compile(
    r"(?:\?.*|:)\n(?:"
    r"(?:  \S.*\n)*[❯›▶] \S.*\n(?:  \S.*\n)+|(?:  \S.*\n)+[❯›▶] \S.*\n"
    r"|(?=(?:.*\n)*?[ │]*[○◯] )(?:[ │❯›]*[●○◉◯] .*\n){2,}(?:└.*\n)?"
    r")\Z"
)
_ANSWER = re.compile(r"(?i)^[\s│>●○]*(yes|no)(?:,|[\s│]*$)")
_MAY_BE_A_CHOICE = re.compile(r"(?i)[\s>]*(?:yes|no|[\[(]?\d)")
"""Only for speed: every other kind of choice has a pointer that is not ASCII."""
_FRAME = " ─━═│╭╮╰╯┌┐└┘"
_PROMPT = re.compile(r"(?:[>$#❯›»]|^\S*[:%]|\s%)$")
_STATUS = re.compile(
    r"^[\u2800-\u28ff\u2580-\u25ff\u2722-\u274b·|/\\*-]"
    r"|(?:[\u2800-\u28ff\u2580-\u25ff…]|\.\.\.|\s[|/\\])$"
    r"|(?:^\S*\s|[(\[])\d[\d.:]*(?:ms|s|m|%)?(?:$|[,)\]]| ·)"
)
_ROWS_OF_A_MENU, _ROWS_BELOW_A_MENU = 10, 2


def echoes(rows: Sequence[str], width: int) -> list[bool]:
    """Which rows show a nudge. It starts with a tag, and goes on for as long as it wraps."""
    found, wrapping = [], False
    for row in rows:
        found.append(wrapping or _TAG in row)
        wrapping = found[-1] and len(row) >= width - 1
    return found


def last_words(screen: str) -> str:
    """Return the last lines of a screen that are the program's own."""
    rows = screen.split("\n")
    own = (row for row in rows if _TAG not in row and not row.startswith("Pane is dead"))
    return last_lines("\n".join(own), 3)


def dialog_on(screen: str, pane: Pane) -> str:
    """The question or menu that the screen ends with, if it does."""
    shown = (row for row in reversed(screen.split("\n")) if row.strip(_FRAME))
    rows = [*islice(shown, _ROWS_OF_A_MENU)][::-1]
    if not rows or (_TAG in screen and _ends_in_echo(screen, pane.width)):
        return ""
    if _QUESTION.search(rows[-1]) or _awaits_answer(pane, screen, rows[-1]):
        return "\n".join(rows[-4:])
    lowest = rows[-1 - _ROWS_BELOW_A_MENU :]
    foot = "\n".join([*rows, ""])
    if foot.isascii() and not any(map(_MAY_BE_A_CHOICE.match, lowest)):
        return ""
    offered = {found[1].lower() for row in lowest if (found := _ANSWER.match(row))}
    is_list = _LIST_TO_PICK_FROM.search(foot)
    if is_list or len(offered) > 1 or any(map(_CHOSEN_ANSWER.match, lowest)):
        return "\n".join(rows)
    if not any(map(_OPTION.match, lowest)):
        return ""
    # A numbered list is a menu only if it has a pointer, offers yes and no, or asks for a choice.
    options = [found for row in rows if (found := _OPTION.match(row))]
    answers = {found[2].lower().strip(",.") for found in options}
    is_menu = any(found[1] for found in options) or {"yes", "no"} <= answers
    return "\n".join(rows) if len(options) > 1 and (is_menu or _CHOOSER.search(rows[-1])) else ""


def _ends_in_echo(screen: str, width: int) -> bool:
    return echoes([row for row in screen.split("\n") if row.strip(_FRAME)], width)[-1]


def _awaits_answer(pane: Pane, screen: str, last_row: str) -> bool:
    """Whether the last row waits for an answer. A question that is only printed ends its line."""
    if pane.cursor_x <= len(last_row):
        return False
    at_cursor = screen.split("\n")[pane.cursor_y : pane.cursor_y + 1] == [last_row]
    return at_cursor and bool(_OPEN_QUESTION.search(last_row)) and not _INVITATION.search(last_row)


def has_draft(pane: Pane, screen: str) -> bool:
    """Whether there is text before the cursor, in a pane where a person has pressed keys."""
    if not (pane.typed_in and pane.cursor_x):
        return False
    rows = [row.strip(" │") for row in screen.split("\n")]
    text = rows[pane.cursor_y] if pane.cursor_y < len(rows) else ""
    if re.search(r"^\S*[>$#%❯›»] +\S", text):
        return True
    # Any words are a prompt if an earlier line was typed after them.
    repeats = text.endswith((":", "?")) and any(
        row.startswith(text) for row in rows[: pane.cursor_y]
    )
    return bool(text) and not (repeats or _PROMPT.search(text) or _STATUS.search(text))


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
