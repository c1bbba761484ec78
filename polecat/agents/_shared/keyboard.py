"""Types a message into an idle CLI's empty input box, and confirms it in the transcript."""

import re
import time
from collections.abc import Callable

from gastown._clock import poll
from gastown._errors import GtError
from gastown._tmux.client import paste, press_enter, tmux
from gastown._tmux.pane import Pane
from gastown._town import Town
from polecat.agents._protocol import Delivery
from polecat.agents._shared.sight import Sight

# An Enter that comes sooner after a paste is taken for a part of it.
_SETTLE = 0.3
_PATIENCE = 10.0
_TYPING = 3.0
_FAINT = re.compile(r"\x1b\[(?:0;)?2m")


def type_in(town: Town, sight: Sight, look: Callable[[], Sight], text: str) -> Delivery:
    pane, box = sight.pane, sight.box
    if pane is None or box is None or not box.cursor_at_start:
        return Delivery.DEFERRED
    if pane.last_key is not None and 0 <= sight.now - pane.last_key < _TYPING:
        return Delivery.DEFERRED
    if box.text and not _is_faint(town, pane):
        return Delivery.DEFERRED
    text = sight.cli.literal(text)
    prompts = sight.digest.prompts

    def is_in_box() -> bool:
        box = look().box
        return bool(box and box.text and not box.cursor_at_start)

    def is_heard() -> bool:
        return look().digest.heard_since(prompts, text)

    try:
        # After a last word such as `@file` or a backslash, Enter would complete or break the line.
        if not paste(town, pane, f"{text} ", bracketed=True):
            return Delivery.DEFERRED
        poll(is_in_box, _PATIENCE, 0.05)
        time.sleep(_SETTLE)
        if is_in_box() and press_enter(town, pane) and poll(is_heard, _PATIENCE, 0.1):
            return Delivery.DELIVERED
    except (GtError, OSError):
        pass  # Some of it may have been sent.
    return Delivery.UNCONFIRMED


def _is_faint(town: Town, pane: Pane) -> bool:
    """This tells a hint that we do not know from a draft with the cursor before it."""
    row = str(pane.cursor_y)
    shown = tmux(town, "capture-pane", "-p", "-e", "-S", row, "-E", row, "-t", pane.id)
    return bool(_FAINT.search(shown.text))
