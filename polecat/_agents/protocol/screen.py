"""What a person sees of a conversation, and the line in which they type."""

import sys
from collections.abc import Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings

from gastown._core.console.text import last_lines, one_line, printable
from polecat._agents.clis.transcripts.events import Called, Row

_OUTPUT_LINES, _LONGEST_LINE = 3, 2000
_CHOICES = {"y": True, "yes": True, "n": False, "no": False}


def show(text: str) -> None:
    sys.stdout.write(f"{printable(text)}\n")


def shown(row: Row) -> str:
    """Return a row of the transcript as a person reads it, or "" if it is not for them."""
    match row:
        case {"acp": "heard", "text": str(text)}:
            return "\n" + "\n".join(f"> {line}" for line in text.splitlines()) + "\n"
        case {"acp": "said", "text": str(text)}:
            return text
        case {"acp": "called", "name": str(name), "arguments": arguments}:
            call = Called("", name, arguments)
            return f"$ {call.command}" if call.command else f"* {call.label}"
        case {"acp": "returned", "output": str(output), "failed": failed}:
            lines = last_lines(output, _OUTPUT_LINES).splitlines() + ["(failed)"] * bool(failed)
            return "\n".join(f"    {one_line(line, 160)}" for line in lines)
        case {"acp": "failed" | "notice", "text": str(text)}:
            return f"[gt] {text}"
        case {"acp": "ended", "reason": reason} if reason != "end_turn":
            return f"[gt] The turn ended early: {reason}"
    return ""


class Reply:
    """Shows a reply line by line, since the line in which the person types is below it."""

    def __init__(self) -> None:
        self._unended = ""

    def add(self, text: str) -> None:
        lines, newline, self._unended = (self._unended + text).rpartition("\n")
        if newline:
            show(lines)
        if len(self._unended) > _LONGEST_LINE:
            self.end()

    def end(self) -> None:
        if self._unended:
            show(self._unended)
        self._unended = ""


class Keyboard:
    def __init__(
        self,
        *,
        say: Callable[[str], None],
        answer: Callable[[str, bool], object],
        interrupt: Callable[[], None],
        drafting: Callable[[bool], None],
    ) -> None:
        self._say, self._answer, self._drafting = say, answer, drafting
        self._dialog = self._dialog_at_first_key = self._state = ""
        self._has_draft = False
        keys = KeyBindings()
        keys.add("c-c")(lambda _: self._clear() if self._has_draft else interrupt())
        keys.add("c-d")(lambda _: None)
        self._line: PromptSession[str] = PromptSession(
            self._prompt, key_bindings=keys, erase_when_done=True
        )
        self._line.default_buffer.on_text_changed += lambda _: self._note_draft()
        self._line.default_buffer.accept_handler = lambda line: self._enter(line.text)

    async def run(self) -> None:
        await self._line.prompt_async(handle_sigint=False, set_exception_handler=False)

    def set_state(self, state: str) -> None:
        self._state = state
        self._line.app.invalidate()

    def set_dialog(self, dialog_id: str) -> None:
        self._dialog = dialog_id
        self._line.app.invalidate()

    def _prompt(self) -> str:
        if self._dialog:
            return "Allow it? Type y or n, then Enter: "
        return f"({self._state}) > " if self._state else "> "

    def _clear(self) -> None:
        self._line.default_buffer.text = ""

    def _note_draft(self, *, is_sent: bool = False) -> None:
        has_draft = bool(self._line.default_buffer.text) and not is_sent
        if has_draft != self._has_draft:
            self._has_draft, self._dialog_at_first_key = has_draft, self._dialog
            self._drafting(has_draft)

    def _enter(self, text: str) -> bool:
        """A word that was begun before a dialog opened is no answer to it."""
        choice = _CHOICES.get(text.strip().lower())
        if choice is not None and (self._dialog or self._dialog_at_first_key):
            if not self._answer(self._dialog_at_first_key, choice):
                show("[gt] The question changed while you typed, so that answered nothing.")
        elif text.strip():
            self._say(text.strip())
        self._note_draft(is_sent=True)
        return False
