"""Claude Code's permission dialogs, which its `PermissionRequest` hook answers with no keys."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gastown._core.errors import GtError
from polecat._agents.clis.dialogs import requests
from polecat._agents.clis.dialogs.wording import squeezed
from polecat._agents.interface import Answer, Dialog

_TOP_EDGE = re.compile(r"^─{10,}.*", re.MULTILINE)
_YES = re.compile(r"^ *(?:❯ )?1\. Yes\b", re.MULTILINE)
_TIMEOUT = 20.0
_HOOK_TIMEOUT = 2_000_000
"""Seconds. It is near the longest that a JavaScript timer takes."""


def with_permission_hook(settings: dict[str, Any], hook: dict[str, str]) -> dict[str, Any]:
    waits = {requests.HOOK: [{"hooks": [{**hook, "timeout": _HOOK_TIMEOUT}]}]}
    return settings | {"hooks": settings["hooks"] | waits}


def asked(waiting: Sequence[requests.Request], screen: str, *, has_box: bool) -> Dialog | None:
    """Pick the request that is open.

    A hook outlives an answer at the terminal, so a request counts only while the screen shows it.
    The exception is a subagent's, which is not shown while its hook waits.
    """
    shown = "" if has_box else _TOP_EDGE.split(screen)[-1]
    if _YES.search(shown):
        on_screen = [request for request in waiting if request.mark in squeezed(shown)]
        # One command may be a part of another, and of two alike the earlier has been answered.
        request = max(on_screen, key=lambda each: (len(each.mark), each.at), default=None)
    else:
        request = next((request for request in waiting if request.subagent), None)
    return Dialog(request.id, request.text, takes_reason=True) if request else None


def is_permission(screen: str) -> bool:
    """Whether the screen shows a dialog for which a hook is due."""
    shown = _TOP_EDGE.split(screen)[-1]
    return "\n Do you want to " in shown and bool(_YES.search(shown))


def settle(state_dir: Path, answer: Answer) -> None:
    reason = answer.message or "The person has denied this."
    decision = {"behavior": "allow"} if answer.allow else {"behavior": "deny", "message": reason}
    if not requests.decide(state_dir, answer.dialog_id, decision, _TIMEOUT):
        raise GtError("cannot answer: the agent's hook did not take the answer", "Try again.")
