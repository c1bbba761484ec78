"""Types a message into an idle CLI's empty input box, and confirms it in the transcript."""

import time
from collections.abc import Callable

from gastown._clock import poll
from gastown._errors import GtError
from gastown._tmux.client import paste, press_enter
from gastown._town import Town
from polecat.agents._protocol import Delivery
from polecat.agents._shared.sight import Sight

# An Enter that comes sooner after a paste is taken for a part of it.
_SETTLE = 0.3
_PATIENCE = 10.0


def type_in(town: Town, sight: Sight, look: Callable[[], Sight], text: str) -> Delivery:
    pane, box = sight.pane, sight.box
    if pane is None or box is None or box.text or not box.cursor_at_start:
        return Delivery.DEFERRED
    text = sight.cli.literal(text)
    prompts = sight.digest.prompts

    def is_in_box() -> bool:
        box = look().box
        return bool(box and box.text)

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
