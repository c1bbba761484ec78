"""What an agent CLI's hooks report. Every tool call runs this, so it must not import SQLModel."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from gastown._core.caller import Caller
from gastown._core.errors import GtError
from gastown._core.store.wake import wake
from gastown._core.town import Town
from gastown.api._areas.signals import TakeHookEvent, WakeWitness
from polecat._agents.clis.dialogs import requests
from polecat._agents.clis.hooks import answer_hook, changing_signals


def take_hook_event(caller: Caller, request: TakeHookEvent) -> dict[str, Any]:
    state_dir, event = caller.folder / request.state_dir, request.event
    with changing_signals(state_dir) as state:
        answer, needs_look = answer_hook(state, event, time.time())
    if event.get("session_id") == state.get("session"):
        if event.get("hook_event_name") == requests.HOOK:
            announce = partial(wake_witness, caller, WakeWitness())
            return requests.hold(state_dir, event, announce, partial(_is_attached, caller))
        needs_look |= requests.drop_settled(state_dir, event)
    if needs_look:
        wake_witness(caller, WakeWitness())
    return answer


def _is_attached(caller: Caller) -> bool:
    """Whether a person is at the terminal of the calling polecat."""
    # Imported here, since only a subagent's request needs it.
    from gastown._core.tmux.client import tmux

    if not (root := caller.env.get("GT_TOWN_ROOT")):
        return False
    try:
        clients = tmux(Town(Path(root)), "list-clients", "-t", f"={caller.address}")
    except (GtError, OSError):
        return False
    return clients.ok and bool(clients.text.strip())


def wake_witness(caller: Caller, request: WakeWitness) -> None:
    # A hook must not fail for want of a town, so this does not call `find_town`.
    root, rig = caller.env.get("GT_TOWN_ROOT"), caller.env.get("GT_RIG")
    if root and rig:
        wake(Town(Path(root)), f"{rig}/witness")
