"""Messages that wait for a busy agent, and the hook that hands them over without a key press.

Every tool call of an agent runs this, so it imports next to nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gastown._core.system.files import locked
from polecat._agents.clis import state_files

# Claude Code shows the model only a preview of a hook's output above 10,000 characters.
LONGEST_HANDOVER = 9000

HANDOFF_REQUEST = (
    "Your context is nearly full. Unless it has just been compacted, commit, then run "
    '`gt handoff -m "what is done and what is next"`.'
)

_STARTS = ("UserPromptSubmit", "BeforeAgent")
_AFTER_TOOLS = ("PostToolUse", "PostToolUseFailure", "AfterTool")
_STOPS = ("Stop", "AfterAgent")


def signals(state_dir: Path) -> dict[str, Any]:
    """What hooks have reported: session, transcript, busy, stopped_at and so on; and `waiting`."""
    return state_files.load(state_dir, "signals.json")


@contextmanager
def changing_signals(state_dir: Path) -> Iterator[dict[str, Any]]:
    with locked(state_dir / "signals.lock", wait=10, what="the agent's messages"):
        before = signals(state_dir)
        state = dict(before)
        yield state
        if state != before:
            state_files.save(state_dir, "signals.json", state)


def leave_for_hook(state_dir: Path, text: str) -> bool:
    """Leave a message for the next hook. Return False, leaving nothing, unless one is sure to run.

    The hook that ends a turn takes the same lock, so the turn cannot end unnoticed.
    """
    with changing_signals(state_dir) as state:
        if not state.get("busy") or len(text) > LONGEST_HANDOVER:
            return False
        state["waiting"] = [*state.get("waiting", []), text]
        return True


def answer_hook(
    state: dict[str, Any], event: dict[str, Any], now: float
) -> tuple[dict[str, Any], bool]:
    """Update `state`. Returns what to tell the CLI, and whether the Witness should look."""
    name = event.get("hook_event_name")
    if name == "SessionStart" and event.get("source") == "clear":
        state["session"], state["transcript"] = event.get("session_id"), _transcript(event)
        state["busy"] = False
        return {}, True
    # A CLI that the agent runs as a tool inherits the hook.
    if event.get("session_id") != state.get("session"):
        return {}, False
    if name == "SessionStart" and event.get("source") == "compact" and "waiting" in state:
        state["waiting"] = [text for text in state["waiting"] if HANDOFF_REQUEST not in text]
    if name in ("Notification", "StopFailure"):
        state["busy"] = state.get("busy") and name != "StopFailure"
        return {}, True
    if event.get("agent_id") or name not in (*_STARTS, *_AFTER_TOOLS, *_STOPS):
        return {}, False
    state["transcript"] = _transcript(event)
    if mode := event.get("permission_mode"):
        state["mode"] = mode
    match event.get("context_window"):
        case {"context_window_size": int(window)} if window > 0:
            state["window"] = window
    text = "" if name == "BeforeAgent" and _has_angle_brackets(state) else _take_waiting(state)
    state["busy"] = bool(text) or name not in _STOPS
    if name in _STOPS:
        _note_what_goes_on(state, event)
    if not text:
        if name in _STOPS:
            state["stopped_at"] = now
        return {}, name in _STOPS
    if name == "AfterAgent":
        return {"decision": "block", "reason": text}, False
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}, False


def _transcript(event: dict[str, Any]) -> str:
    path = event.get("transcript_path")
    return path if isinstance(path, str) else ""


def _listed(event: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Whatever a later CLI puts here, the hook must not fail: the turn's end would be lost."""
    found = event.get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _note_what_goes_on(state: dict[str, Any], event: dict[str, Any]) -> None:
    """Note what will start the agent's next turn: background tasks, subagents and wake-ups."""
    tasks, crons = _listed(event, "background_tasks"), _listed(event, "session_crons")
    state["background"] = len(tasks)
    state["subagents"] = [task.get("id") for task in tasks if task.get("type") == "subagent"]
    due = (cron.get("next_fire_at") for cron in crons)
    times = [at / 1000 for at in due if at and isinstance(at, int | float)]
    state["wakes_at"] = min(times, default=None)


def _has_angle_brackets(state: dict[str, Any]) -> bool:
    """Whether Gemini would garble what waits: it HTML-escapes `<` and `>` in added context.

    It leaves them alone at the end of a turn. After a tool the message goes anyway, since the turn
    may last for hours.
    """
    return any("<" in text or ">" in text for text in state.get("waiting", []))


def _take_waiting(state: dict[str, Any]) -> str:
    waiting, taken = list(state.get("waiting", [])), ""
    while waiting and (not taken or len(taken) + len(waiting[0]) < LONGEST_HANDOVER):
        taken += ("\n\n" if taken else "") + waiting.pop(0)
    state["waiting"] = waiting
    return taken
