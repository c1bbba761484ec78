"""Any command line as an agent."""

import re
import time
from dataclasses import dataclass

from gastown._core.errors import Conflict, GtError
from gastown._core.system.clock import poll
from gastown._core.tmux.client import look_again, paste, press_enter
from gastown._core.tmux.pane import Pane
from gastown._core.town import Town
from polecat._agents.interface import Activity, Answer, Delivery, Launch, Reading, Start, Workplace
from polecat._agents.terminal.prompts import LONGEST_LINE, dialog_on, has_draft, input_of

_VARIABLES = {"{prompt}": "GT_PROMPT", "{prompt_file}": "GT_PROMPT_FILE"}
_TOKEN = re.compile(r"""(?s)\{prompt(?:_file)?\}|\\.|['"]|[^\\'"{]+|.""")
_INNER_SHELL = re.compile(r"sh\s+(?:-\w+\s+)*-\w*c\s+$")
_DRAFT, _NOTHING = Reading(draft=True), Reading()
_TYPING = 3.0
"""Seconds after a person's last key in which they count as typing."""
_BEFORE_ENTER = 0.5
"""Many programs take an Enter that closely follows text as part of a paste."""


@dataclass(frozen=True)
class PlainAgent:
    name: str
    command: str

    def launch(self, start: Start) -> Launch:
        values = {"{prompt}": start.prompt, "{prompt_file}": str(start.prompt_file)}
        env = {_VARIABLES[mark]: value for mark, value in values.items() if mark in self.command}
        return Launch(["/bin/sh", "-c", with_variables(self.command)], env)

    def read(self, place: Workplace, pane: Pane | None, screen: str) -> Reading:
        if pane and (dialog := dialog_on(screen, pane)):
            return Reading(Activity.DIALOG, dialog)
        return _DRAFT if pane and has_draft(pane, screen) else _NOTHING

    def deliver(self, place: Workplace, pane: Pane, text: str) -> Delivery:
        town = Town(place.town_root)
        looked, keys = look_again(town, pane), input_of(pane)
        if not (looked and keys) or (keys.unread and not keys.by_lines):
            return Delivery.DEFERRED
        pane, screen = looked
        typing = pane.last_key is not None and 0 <= time.time() - pane.last_key < _TYPING
        if typing or dialog_on(screen, pane) or has_draft(pane, screen):
            return Delivery.DEFERRED
        # One line: a program that does not ask for bracketed paste would take each line alone.
        line = re.sub(r"[\n\t]+", " ", text)
        if keys.by_lines and len(line.encode()) > LONGEST_LINE:
            raise GtError(
                f"cannot nudge: this agent's terminal takes lines of up to {LONGEST_LINE} bytes",
                "Send it with `gt mail send`.",
            )
        if not paste(town, pane, line, bracketed=True):
            return Delivery.DEFERRED
        # A program that reads the text and the Enter at once may take the Enter for a newline.
        read_apart = keys.by_lines or _is_read(pane, 3)
        if not keys.by_lines:
            time.sleep(_BEFORE_ENTER)
        looked = look_again(town, pane)
        if not looked or _dialog_apart_from(line, *looked) or not press_enter(town, pane):
            return Delivery.UNCONFIRMED
        if read_apart and _is_read(pane, 0.5 if keys.by_lines else 3):
            return Delivery.DELIVERED
        return Delivery.QUEUED if keys.by_lines else Delivery.UNCONFIRMED

    def answer(self, place: Workplace, pane: Pane, answer: Answer) -> None:
        raise Conflict("cannot answer: gt does not know the dialogs of a plain agent")


def with_variables(command: str) -> str:
    """Replace each placeholder with a variable, so that no shell ever parses the prompt."""
    script, quote, for_inner_shell = "", "", False
    for token in _TOKEN.findall(command):
        if token in _VARIABLES:
            token = _reference(_VARIABLES[token], quote, for_inner_shell)
        elif not quote and token in ("'", '"'):
            quote, for_inner_shell = token, bool(_INNER_SHELL.search(script))
        elif token == quote or (quote == "'" and token == "\\'"):
            quote = ""
        script += token
    return script


def _reference(variable: str, quote: str, for_inner_shell: bool) -> str:
    if not quote or (quote == "'" and for_inner_shell):
        return f'"${variable}"'
    if quote == "'":
        return f"'\"${variable}\"'"
    return f'\\"\\${variable}\\"' if for_inner_shell else f"${{{variable}}}"


def _is_read(pane: Pane, timeout: float) -> bool:
    time.sleep(0.05)  # tmux writes to the terminal only after it has answered us.
    return poll(lambda: (keys := input_of(pane)) is None or not keys.unread, timeout)


def _dialog_apart_from(line: str, pane: Pane, screen: str) -> bool:
    """Whether the screen shows a dialog, and not just our echoed line ending like a question."""
    dialog = dialog_on(screen, pane)
    return bool(dialog) and dialog.rpartition("\n")[2].strip() not in line
