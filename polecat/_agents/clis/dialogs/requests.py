"""The permission requests whose hooks wait for an answer. Every hook imports this.

Each is a file that its hook keeps locked, so one whose hook has died counts for nothing. An answer
is a file beside it, which only that hook reads. So it cannot settle any other request.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gastown._core.system.clock import poll
from gastown._core.system.files import is_locked, locked, private_dir
from polecat._agents.clis import state_files
from polecat._agents.clis.dialogs.wording import describe, squeezed

HOOK = "PermissionRequest"
# These come to the same hook, but want more than a yes or a no.
_CHOICES = ("AskUserQuestion", "ExitPlanMode")
_AFTER_TOOLS = ("PostToolUse", "PostToolUseFailure")
_BETWEEN_TURNS = ("UserPromptSubmit", "Stop", "StopFailure")
_STEP, _TERMINAL_STEP, _MARK = 0.1, 1.0, 200


class Request(NamedTuple):
    id: str
    text: str
    mark: str
    """What its dialog is sure to show, as `squeezed` gives it."""
    subagent: str
    at: float


def waiting(state_dir: Path) -> list[Request]:
    """List the requests, oldest first."""
    folder, found = state_dir / "requests", []
    with suppress(FileNotFoundError):
        for name in os.listdir(folder):
            if name.endswith(".json") and is_locked(folder / name.replace(".json", ".lock")):
                with suppress(TypeError):  # It has just been removed.
                    found.append(Request(**state_files.load(folder, name)))
    return sorted(found, key=lambda request: request.at)


def hold(
    state_dir: Path,
    event: dict[str, Any],
    announce: Callable[[], None],
    is_attached: Callable[[], bool],
) -> dict[str, Any]:
    """Wait for the answer to a hook's request, and return what to tell the CLI.

    Claude shows a background subagent's dialog only once its hook has ended. So that hook gives way
    to a person at the terminal.
    """
    if event.get("tool_name") in _CHOICES or (event.get("agent_id") and is_attached()):
        announce()
        return {}
    request, folder = _request_in(event), private_dir(state_dir / "requests")
    file, look_at = folder / f"{request.id}.json", time.monotonic() + _TERMINAL_STEP
    with locked(file.with_suffix(".lock"), wait=5, what="a permission request"):
        try:
            state_files.save(folder, file.name, request._asdict())
            announce()
            while file.exists():
                if decision := state_files.load(folder, f"{request.id}.answer"):
                    return {"hookSpecificOutput": {"hookEventName": HOOK, "decision": decision}}
                if request.subagent and time.monotonic() >= look_at:
                    if is_attached():
                        break
                    look_at = time.monotonic() + _TERMINAL_STEP
                time.sleep(_STEP)
            return {}
        finally:
            file.unlink(missing_ok=True)
            file.with_suffix(".lock").unlink(missing_ok=True)


def decide(state_dir: Path, request_id: str, decision: dict[str, str], timeout: float) -> bool:
    """Hand a decision to a request's hook. Return False, taking it back, if it was not taken."""
    folder = state_dir / "requests"
    state_files.save(folder, f"{request_id}.answer", decision)
    try:
        return poll(lambda: not (folder / f"{request_id}.json").exists(), timeout)
    finally:
        (folder / f"{request_id}.answer").unlink(missing_ok=True)


def drop_settled(state_dir: Path, event: dict[str, Any]) -> bool:
    """End the hooks that `event` shows to be answered at the terminal, and say if there were any.

    Claude lets them run on.
    """
    name, subagent = event.get("hook_event_name"), event.get("agent_id") or ""
    if name not in (*_AFTER_TOOLS, *_BETWEEN_TURNS):
        return False
    settled = [request for request in waiting(state_dir) if request.subagent == subagent]
    if settled and name in _AFTER_TOOLS:
        text = _request_in(event).text
        settled = [request for request in settled if request.text == text][:1]
    for request in settled:
        (state_dir / "requests" / f"{request.id}.json").unlink(missing_ok=True)
    return bool(settled)


def drop_all(state_dir: Path) -> None:
    for file in (state_dir / "requests").glob("*"):
        file.unlink(missing_ok=True)


def _request_in(event: dict[str, Any]) -> Request:
    tool, arguments = str(event.get("tool_name")), event.get("tool_input")
    match arguments:
        case {"command": str(command)} if tool == "Bash":
            mark = squeezed(command)[-_MARK:]  # A long one shows only its end.
        case {"file_path": str(path)} if tool in ("Edit", "Read", "Write"):
            mark = squeezed(os.path.basename(path))
        case _:
            mark = ""
    subagent = str(event.get("agent_id") or "")
    return Request(os.urandom(4).hex(), describe(tool, arguments), mark, subagent, time.time())
