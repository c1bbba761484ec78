"""Types a message into an idle CLI's empty input box, and confirms it in the transcript."""

import re
import time
from collections.abc import Callable

from gastown._core.errors import GtError
from gastown._core.tmux.client import paste, press_enter, tmux
from gastown._core.tmux.pane import Pane
from gastown._core.town import Town
from polecat._agents.clis.activity import ActivityReader
from polecat._agents.interface import Delivery

# An Enter that comes sooner after a paste is taken for a part of it.
_SETTLE = 0.3
_RETRY = 3.0
_MOST_ENTERS = 3
_SUBMIT_TIMEOUT = 20.0
_TYPING = 3.0
_FAINT = re.compile(r"\x1b\[(?:0;)?2m")


def type_in(
    town: Town, reader: ActivityReader, look: Callable[[], ActivityReader], text: str
) -> Delivery:
    pane, box = reader.pane, reader.box
    if pane is None or box is None or not box.cursor_at_start:
        return Delivery.DEFERRED
    if pane.last_key is not None and 0 <= reader.now - pane.last_key < _TYPING:
        return Delivery.DEFERRED
    if box.text and not _is_faint(town, pane):
        return Delivery.DEFERRED
    text = reader.cli.literal(text)
    try:
        # After a last word such as `@file` or a backslash, Enter would complete or break the line.
        if not paste(town, pane, f"{text} ", bracketed=True):
            return Delivery.DEFERRED
        if _submit(town, reader, look, text):
            return Delivery.DELIVERED
    except (GtError, OSError):
        pass  # Some of it may have been sent.
    return Delivery.UNCONFIRMED


def _submit(
    town: Town, before: ActivityReader, look: Callable[[], ActivityReader], text: str
) -> bool:
    """Press Enter until the transcript shows the text, since a slow CLI may drop the key.

    It presses only while the pasted text is in the box and no person has touched it.
    """
    deadline, enters, due = time.monotonic() + _SUBMIT_TIMEOUT, 0, None
    while (now := time.monotonic()) < deadline:
        reader = look()
        # After `/clear`, Codex starts its new transcript only with this prompt.
        if reader.digest.heard_since(before.digest.prompts * (reader.path == before.path), text):
            return True
        pane, box = reader.pane, reader.box
        if pane is None or before.pane is None or pane.last_key != before.pane.last_key:
            return False
        if not (box and box.text) or box.cursor_at_start:
            due = None
        elif due is None:
            due = now + (_RETRY if enters else _SETTLE)
        elif now >= due and enters < _MOST_ENTERS:
            press_enter(town, pane)
            enters, due = enters + 1, None
        time.sleep(0.1)
    return False


def _is_faint(town: Town, pane: Pane) -> bool:
    """Whether the cursor's row has faint text, which marks a hint and not a person's draft."""
    row = str(pane.cursor_y)
    shown = tmux(town, "capture-pane", "-p", "-e", "-S", row, "-E", row, "-t", pane.id)
    return bool(_FAINT.search(shown.text))
