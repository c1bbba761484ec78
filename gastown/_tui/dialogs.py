"""The dashboard's questions, and its help."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.events import Paste
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from gastown._core.console.text import printable

_HELP = """\
1-7, left, right  Go to a tab          up, down, j, k  Choose a row
pgup, pgdn        Page through rows    J, K            Scroll the lower pane
/                 Filter the rows      escape          Drop the filter

s  Sling a task                        d  Its diff, on the whole screen
a  Attach; Ctrl-b d comes back         w  Why: its story so far
n  Nudge the polecat                   r  Reply to the question or mail
p  Approve the held merge request      m  Mark the mail read
b  Send the request back, with a note  t  Retry the task or request
x  Nuke the polecat                    c  Cancel the task
q  Quit; all the work goes on      Enter  Allow or deny its dialog

QUIET is the time since the last progress. NEXT is what the Witness will
do, and how soon, if nothing changes."""


def _box(title: str, hint: str, *parts: Static | Input) -> Vertical:
    box = Vertical(*parts, classes="dialog")
    box.border_title, box.border_subtitle = Text(printable(title)), hint
    return box


class Ask(ModalScreen[tuple[str, str] | None]):
    """Asks for a line of text, and returns it with one of `targets`. Tab picks the next one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("tab", "next_target", priority=True),
    ]

    def __init__(
        self, verb: str, targets: Sequence[str], about: str = "", *, optional: bool = False
    ) -> None:
        super().__init__()
        self._verb, self._targets, self._about = verb, list(targets), about
        self._optional = optional

    def compose(self) -> ComposeResult:
        hint = "Enter sends, Escape cancels" + ", Tab: another rig" * (len(self._targets) > 1)
        about = [Static(Text(printable(self._about)))] if self._about else []
        yield _box(f"{self._verb} {self._targets[0]}", hint, *about, _MultilinePasteInput())

    def action_next_target(self) -> None:
        self._targets.append(self._targets.pop(0))
        self.query_one(Vertical).border_title = Text(f"{self._verb} {self._targets[0]}")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        text = event.value.replace(_LINE_END, "\n")
        self.dismiss((self._targets[0], text) if text.strip() or self._optional else None)


_LINE_END = "↵"


class _MultilinePasteInput(Input):
    """Keeps every line of a paste. Textual's own input keeps only the first."""

    def on_paste(self, event: Paste) -> None:
        self.replace(_LINE_END.join(map(printable, event.text.splitlines())), *self.selection)
        event.prevent_default()
        event.stop()


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n,escape,enter,q", "dismiss(False)"),
    ]

    def __init__(self, question: str, consequence: str) -> None:
        super().__init__()
        self._question, self._consequence = question, consequence

    def compose(self) -> ComposeResult:
        yield _box(self._question, "y: yes, n: no", Static(Text(printable(self._consequence))))


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss")]

    def compose(self) -> ComposeResult:
        yield _box("Keys", "Escape closes", Static(Text(_HELP)))
