"""Finds the permission dialog that a CLI has open, and answers that one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gastown._core.errors import Conflict, GtError
from gastown._core.system.clock import poll
from gastown._core.tmux.client import paste
from gastown._core.town import Town
from polecat._agents.clis.activity import ActivityReader
from polecat._agents.clis.dialogs import claude, codex, gemini, requests
from polecat._agents.clis.dialogs.menus import ESCAPE, Menu, identify, unfinished_calls
from polecat._agents.clis.hooks import changing_signals
from polecat._agents.interface import Activity, Answer, Dialog, Reading
from polecat._agents.terminal.prompts import input_of

Look = Callable[[], ActivityReader]

_MENUS = {"codex": codex.menu_on, "gemini": gemini.menu_on}
_TYPING, _MOMENT, _TIMEOUT = 3.0, 4.0, 20.0
_STEADY, _WIND_UP, _STEP = 3.0, 5.0, 0.1
_REMEMBERED = 64


def open_dialog(state_dir: Path, reader: ActivityReader) -> Dialog | None:
    if reader.pane is None or reader.pane.dead:
        return None
    if reader.cli.name not in _MENUS:
        waiting = requests.waiting(state_dir)
        return claude.asked(waiting, reader.screen, has_box=bool(reader.box)) if waiting else None
    if not (menu := _menu(reader)):
        return None
    calls = list(unfinished_calls(reader.transcripts, reader.record, reader.cli.events))
    return identify(menu, calls, reader.record.launched, reader.signals.get("answered", ()))


def with_dialog(state_dir: Path, reader: ActivityReader, context_window: int) -> Reading:
    """Read the CLI, with its permission dialog as data if it has one."""
    now = reader.reading(context_window, open_dialog(state_dir, reader))
    if now.activity != Activity.DIALOG or now.dialog:
        return now
    # Or else the person would be told to attach, just before or after being told how to answer.
    is_closing = 0 <= reader.now - reader.signals.get("answered_at", 0) < _TIMEOUT
    is_opening = 0 <= reader.now - (now.last_step_at or 0) < _MOMENT
    is_permission = bool(_menu(reader)) or claude.is_permission(reader.screen)
    return replace(now, in_flux=is_closing or (is_opening and is_permission))


def _menu(reader: ActivityReader) -> Menu | None:
    """A tool's output can look like a dialog, but cannot change the title."""
    if reader.pane and "Action Required" in reader.pane.title and reader.cli.name in _MENUS:
        return _MENUS[reader.cli.name](reader.screen)
    return None


def give_answer(town: Town, state_dir: Path, look: Look, answer: Answer) -> None:
    """The caller holds the keyboard's lock."""

    def still_open() -> ActivityReader:
        dialog = open_dialog(state_dir, reader := look())
        if not dialog or dialog.id != answer.dialog_id:
            raise _gone(answer)
        return reader

    reader = still_open()
    if reader.cli.name not in _MENUS:
        with changing_signals(state_dir) as state:
            state["answered_at"] = reader.now
        claude.settle(state_dir, answer)
        return
    # Parallel calls come to ask one by one, and a later one's dialog may take the first's place.
    if sum(len(digest.running) for digest in reader.transcripts.digests.values()) > 1:
        poll(lambda: not still_open(), _STEADY, _STEP)
        reader = still_open()
    _press(town, state_dir, reader, answer)
    if not poll(lambda: look().screen != reader.screen, _TIMEOUT, _STEP):
        raise GtError(
            "cannot confirm the answer: its key was pressed once, but the dialog is still shown",
            "`gt peek` shows the screen.",
        )
    if not answer.allow:
        # A denial may end the turn with no hook, and words that were left for one would not arrive.
        poll(lambda: (now := look()).is_at_prompt or open_dialog(state_dir, now), _WIND_UP, _STEP)


def _press(town: Town, state_dir: Path, reader: ActivityReader, answer: Answer) -> None:
    pane, menu = reader.pane, _menu(reader)
    if not (pane and menu):
        raise _gone(answer)
    # A key of theirs may be about to close this dialog, and ours would then answer the next.
    is_typing = pane.last_key is not None and 0 <= reader.now - pane.last_key < _TYPING
    if is_typing or ((keys := input_of(pane)) and keys.unread):
        raise Conflict(
            "cannot answer: someone is typing at the agent's terminal",
            "Answer there, or try again in a few seconds.",
        )
    # Noted first, since a second key for a slow CLI would answer its next dialog.
    with changing_signals(state_dir) as state:
        state["answered"] = [*state.get("answered", [])[-_REMEMBERED:], answer.dialog_id]
        state["answered_at"] = reader.now
    if not paste(town, pane, menu.allow_key if answer.allow else ESCAPE, bracketed=False):
        raise _gone(answer)


def _gone(answer: Answer) -> Conflict:
    return Conflict(
        f"cannot answer: the dialog {answer.dialog_id} is no longer open",
        "`gt status` shows what the agent asks now.",
    )
