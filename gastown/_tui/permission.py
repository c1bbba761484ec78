"""Shows all that a polecat asks permission for, and takes the person's decision."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from gastown._core.console.text import printable


class Permission(ModalScreen[bool | None]):
    """Returns whether it is allowed, or None if it is left open."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n", "dismiss(False)"),
        Binding("escape,q", "dismiss"),
    ]

    def __init__(self, address: str, text: str) -> None:
        super().__init__()
        self._address, self._text = address, text

    def compose(self) -> ComposeResult:
        box = VerticalScroll(Static(Text(printable(self._text))), classes="dialog")
        box.border_title = Text(f"{self._address} asks permission for")
        box.border_subtitle = "y: allow once, n: deny, Escape: leave it open"
        yield box
