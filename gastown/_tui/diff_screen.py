"""A change on the whole screen. Long lines are wrapped, so that nothing in it is out of sight."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Footer, Static

from gastown._core.console.columns import chopped
from gastown._core.console.output import Line
from gastown._tui.widgets import as_text
from gastown._views.formatting import fit
from gastown._views.review.diff import FILE_START


class _Page(ScrollView, can_focus=False):
    """Draws only the rows in view, so a diff of any length opens at once."""

    def __init__(self, lines_for: Callable[[int], list[Line]]) -> None:
        super().__init__()
        self._lines_for, self._rows = lines_for, list[Line]()
        self.files: dict[int, str] = {}
        """The name of each file, by the row where its part starts."""

    def on_resize(self) -> None:
        width = max(20, self.outer_size.width - 1)
        self._rows, self.files = [], {}
        for line in self._lines_for(width):
            if len(line) != 1:
                self._rows.append(line)
                continue
            ((text, style),) = line
            if text.startswith(FILE_START) and style == "bold":
                self.files[len(self._rows)] = text.rpartition(" b/")[2].removeprefix(FILE_START)
            first, *rest = chopped(text.expandtabs(4), width)
            self._rows.append([(first, style)])
            if rest:  # The mark keeps the rest of a line from passing for a line of its own.
                self._rows += [
                    [("↪", "dim"), (row, style)] for row in chopped("".join(rest), width - 1)
                ]
        self.virtual_size = Size(width, len(self._rows))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        text = as_text(self._rows[row : row + 1])
        strip = Strip(text.render(self.app.console)).apply_style(self.rich_style)
        return strip.adjust_cell_length(self.size.width, self.rich_style)


class DiffScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,pagedown", "page(1)", "Page", key_display="space"),
        Binding("pageup", "page(-1)", show=False),
        Binding("n", "file(1)", "Next file"),
        Binding("N", "file(-1)", "Previous"),
        Binding("p", "decide('approve')", "Approve"),
        Binding("b", "decide('send_back')", "Send back"),
        Binding("q,escape,d", "dismiss", "Close"),
        Binding("down,j,enter", "rows(1)", show=False),
        Binding("up,k", "rows(-1)", show=False),
        Binding("home,g", "rows(-1_000_000_000)", show=False),
        Binding("end,G", "rows(1_000_000_000)", show=False),
    ]

    def __init__(
        self,
        title: str,
        lines_for: Callable[[int], list[Line]],
        decisions: dict[str, Callable[[], None]],
    ) -> None:
        """`lines_for` is given the width. `decisions` has what may be done, by its action."""
        super().__init__()
        self._title, self._decisions = title, decisions
        self._page, self._place = _Page(lines_for), Static(id="place")

    def compose(self) -> ComposeResult:
        yield from (self._place, self._page, Footer(compact=True))

    def on_mount(self) -> None:
        self.watch(self._page, "scroll_y", self._show_place)
        self.watch(self._page, "virtual_size", self._show_place)

    def _show_place(self) -> None:
        page, top = self._page, self._page.scroll_offset.y
        passed = [name for row, name in page.files.items() if row <= top]
        total = page.virtual_size.height
        rows = f"  {top + 1}-{min(total, top + page.size.height)} of {total}"
        where = f"  {len(passed)}/{len(page.files)} {passed[-1]}" if passed else ""
        title = fit(self._title + where, self.app.size.width - len(rows), squeeze=False)
        self._place.update(as_text([[(title, "bold"), (rows, "")]]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "decide" or parameters[0] in self._decisions

    def action_decide(self, decision: str) -> None:
        self._decisions[decision]()

    def action_rows(self, step: int) -> None:
        self._page.scroll_to(y=self._page.scroll_offset.y + step, animate=False, immediate=True)

    def action_page(self, step: int) -> None:
        self.action_rows(step * (self._page.size.height - 1))

    def action_file(self, step: int) -> None:
        top = self._page.scroll_offset.y
        ahead = [row - top for row in (0, *self._page.files) if (row - top) * step > 0]
        self.action_rows(min(ahead, key=abs, default=0))
