"""The dashboard: its layout, its keys, and the loops that refresh it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

# Operations import libtmux on first use, which would fail once Textual has replaced sys.stdout.
import libtmux  # noqa: F401
from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.widgets import Footer, Input, Static

from gastown._core.console.terminal import attach_terminal, require_terminal
from gastown._core.console.text import printable
from gastown._tui import actions
from gastown._tui.details import Mode, details_of, shows_screen
from gastown._tui.dialogs import Ask, Confirm, Help
from gastown._tui.diff_screen import DiffScreen
from gastown._tui.frame import Frame, next_frame
from gastown._tui.heading import tabs_line, town_line, urgent_lines
from gastown._tui.permission import Permission
from gastown._tui.tables import FLEET, NEEDS, TABLES, Row
from gastown._tui.widgets import Rows, as_text
from gastown._views.formatting import fit
from gastown._views.polecats import address_of
from gastown._views.review.diff import diff_lines
from gastown._views.review.page import review_lines
from gastown.api import GtError
from gastown.api._areas.dashboard import ReadBoard
from gastown.api._areas.inspection import ShowDiff
from gastown.api._areas.nudges import AttachPolecat
from gastown.api._areas.queue import ShowRequest
from gastown.api._client import Client
from gastown.api._failures import explain
from gastown.api._records import RequestInfo


def _has_status(row: Row, *statuses: str) -> bool:
    return row.ended is not None and row.ended["status"] in statuses


# A key is offered only for a row that it can act on.
_APPLIES_TO: dict[str, Callable[[Row], object]] = {
    "attach": lambda row: row.polecat,
    "nudge": lambda row: row.polecat,
    "answer": lambda row: row.polecat and row.polecat["dialog"],
    "nuke": lambda row: row.polecat,
    "diff": lambda row: row.polecat or row.request_id,
    "why": lambda row: row.task_id,
    "reply": lambda row: row.mail,
    "mark_read": lambda row: row.mail,
    "approve": lambda row: row.request and row.request["status"] == "held",
    "send_back": lambda row: row.request and row.request["issue"],
    "retry": lambda row: row.request or _has_status(row, "blocked", "failed", "cancelled"),
    "cancel": lambda row: row.is_open or _has_status(row, "blocked", "failed"),
}


class Dashboard(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = ".dialog Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "sling", "Sling"),
        Binding("enter", "answer", "Answer"),
        Binding("a", "attach", "Attach"),
        Binding("n", "nudge", "Nudge"),
        Binding("r", "reply", "Reply"),
        Binding("p", "approve", "Approve"),
        Binding("b", "send_back", "Send back"),
        Binding("t", "retry", "Retry"),
        Binding("c", "cancel", "Cancel"),
        Binding("x", "nuke", "Nuke"),
        Binding("d", "diff", "Diff"),
        Binding("w", "why", "Why"),
        Binding("slash", "filter", show=False),
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("m", "mark_read", show=False),
        Binding("escape", "drop_filter", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("J", "scroll_details(5)", show=False),
        Binding("K", "scroll_details(-5)", show=False),
        Binding("right", "next_tab(1)", show=False),
        Binding("left", "next_tab(-1)", show=False),
        *(Binding(str(i + 1), f"tab({i})", show=False) for i in range(len(TABLES))),
    ]

    def __init__(self, town: Path, rig: str | None = None, interval: float = 2.0) -> None:
        super().__init__()
        self._rig, self._interval = rig, interval
        self._client = Client(town, ask_deacon=False)
        self.frame: Frame | None = None
        self._table, self._mode = FLEET, Mode.USUAL
        self._board_is_stale, self._details_are_stale = asyncio.Event(), asyncio.Event()
        self._details_shown: tuple[str, Mode] | None = None
        self.rows, self.heading, self.details = Rows(), Static(id="heading"), Static()
        self._empty = Static("Reading the town…", id="empty", markup=False)
        self._pane = VerticalScroll(self.details, id="details", can_focus=False)
        self._filter = Input(placeholder="Words to look for", compact=True)
        self._filter_line = HorizontalGroup(Static("Filter: "), self._filter, id="filter")

    def compose(self) -> ComposeResult:
        yield from (self.heading, self._filter_line, self.rows, self._empty, self._pane)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._filter_line.display = self.rows.display = self._pane.display = False
        self._keep_board_fresh()
        self._keep_details_fresh()

    @work
    async def _keep_board_fresh(self) -> None:
        while True:
            self._board_is_stale.clear()
            try:
                board = await asyncio.to_thread(self._client.call, ReadBoard(self._rig))
            except Exception as error:
                self.heading.update(as_text([[(f"Out of date: {explain(error)}", "red")]]))
            else:
                self.frame = next_frame(board, self.frame)
                self._draw()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._board_is_stale.wait(), self._interval)

    @work
    async def _keep_details_fresh(self) -> None:
        """Fetch the chosen row's details, one fetch at a time however fast the cursor moves."""
        while await self._details_are_stale.wait():
            self._details_are_stale.clear()
            if not (row := self.rows.chosen):
                continue
            mode, width = self._mode, self.size.width - 3
            try:
                lines = await asyncio.to_thread(details_of, self._client, row, mode, width)
            except Exception as error:
                lines = [[(explain(error), "red")]]
            is_screen = shows_screen(row, mode)
            suffix = f"  {row.text}" if is_screen else "" if mode == Mode.USUAL else f"  {mode}"
            self._pane.border_title = Text(fit(row.title + suffix, width - 3, squeeze=False))
            self.details.set_class(is_screen, "screen")
            is_new, self._details_shown = self._details_shown != (row.key, mode), (row.key, mode)
            follows = is_new or self._pane.is_vertical_scroll_end
            self.details.update(as_text(lines, wrap=not is_screen))
            if follows and (is_screen or mode == Mode.WHY):
                self._pane.scroll_end(animate=False)
            elif is_new:
                self._pane.scroll_home(animate=False)

    def _draw(self) -> None:
        if not self.frame:
            return
        frame, width = self.frame, self.size.width
        every = {table: list(table.rows(frame)) for table in TABLES}
        counts = {table: len(rows) if table in TABLES[:4] else 0 for table, rows in every.items()}
        urgent = [] if self._table == NEEDS else urgent_lines(frame, width)
        tabs = tabs_line(counts, self._table, NEEDS, width)
        self.heading.update(as_text([town_line(frame), tabs, *urgent]))
        rows = [row for row in every[self._table] if row.matches(self._filter.value)]
        self.rows.show(self._table, rows, width)
        self.rows.display = self._pane.display = bool(rows)
        self._empty.display = not rows
        self._empty.update("No row matches." if every[self._table] else self._table.empty)
        self._chosen_changed()

    def _chosen_changed(self) -> None:
        self._details_are_stale.set()
        self.refresh_bindings()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_data_table_row_highlighted(self) -> None:
        self._chosen_changed()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._filter:
            self._draw()

    def on_input_submitted(self) -> None:
        self._filter_line.display = bool(self._filter.value)
        self.set_focus(None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if applies := _APPLIES_TO.get(action):
            return bool(self.rows.chosen and applies(self.rows.chosen))
        return True

    def action_tab(self, index: int) -> None:
        self._table, self._mode = TABLES[index], Mode.USUAL
        self.action_drop_filter()

    def action_next_tab(self, step: int) -> None:
        self.action_tab((TABLES.index(self._table) + step) % len(TABLES))

    def action_move(self, step: int) -> None:
        self.rows.move_cursor(row=max(0, self.rows.cursor_row + step))

    def action_scroll_details(self, step: int) -> None:
        self._pane.scroll_relative(y=step, animate=False)

    def action_diff(self) -> None:
        if row := self.rows.chosen:
            self._open_diff(row)

    @work(exclusive=True, group="diff")
    async def _open_diff(self, row: Row) -> None:
        try:
            screen = await self._diff_screen(row)
        except Exception as error:
            self._show_error(error)
            return
        if len(self.screen_stack) == 1:  # No dialog has been opened meanwhile.
            self.push_screen(screen)

    async def _diff_screen(self, row: Row) -> DiffScreen:
        if row.polecat and not row.request:
            diff = await asyncio.to_thread(self._client.call, ShowDiff(row.polecat["spawn_id"]))
            return DiffScreen(address_of(row.polecat), lambda _: diff_lines(diff), {})
        shown = await asyncio.to_thread(self._client.call, ShowRequest(str(row.request_id)))
        request = shown["request"]
        decisions: dict[str, Callable[[], None]] = {}
        if request["status"] == "held":
            decisions["approve"] = partial(self._approve, request)
        if row.request and request["issue"]:
            decisions["send_back"] = partial(self._send_back, request)
        return DiffScreen(request["id"], partial(review_lines, shown), decisions)

    def action_why(self) -> None:
        self._mode = Mode.USUAL if self._mode == Mode.WHY else Mode.WHY
        self._chosen_changed()

    def action_filter(self) -> None:
        self._filter_line.display = True
        self.set_focus(self._filter)

    def action_drop_filter(self) -> None:
        self._filter.value, self._filter_line.display = "", False
        self.set_focus(None)
        self._draw()

    def action_help(self) -> None:
        self.push_screen(Help())

    def action_sling(self) -> None:
        rigs = [rig["name"] for rig in self.frame.rigs] if self.frame else []
        if not rigs:
            self.notify("The town has no rig yet. Add one with `gt rig add`.", markup=False)
            return
        here = self.rows.chosen and self.rows.chosen.rig
        question = Ask("Sling a task in", sorted(rigs, key=lambda name: name != here))
        self._ask(question, partial(actions.sling, self._client))

    def action_nudge(self) -> None:
        if (row := self.rows.chosen) and (polecat := row.polecat):
            question = Ask("Nudge", [address_of(polecat)])
            self._ask(
                question, lambda _, text: actions.nudge(self._client, polecat["spawn_id"], text)
            )

    def action_answer(self) -> None:
        polecat = self.rows.chosen.polecat if self.rows.chosen else None
        if not (polecat and (dialog := polecat["dialog"])):
            return
        answer = partial(actions.answer, self._client, polecat["spawn_id"], dialog["id"])

        def decided(allow: bool | None) -> None:
            if allow:
                self._run_action(partial(answer, "", allow=True))
            elif allow is not None:
                about = "What it should do instead, if you like:"
                question = Ask("Deny", [address_of(polecat)], about, optional=True)
                self._ask(question, lambda _, message: answer(message, allow=False))

        self.push_screen(Permission(address_of(polecat), dialog["text"]), decided)

    def action_reply(self) -> None:
        if (row := self.rows.chosen) and row.mail:
            about = fit(row.text if shows_screen(row, Mode.USUAL) else row.title, 200)
            self._ask(Ask("Reply to", [row.mail], about), partial(actions.reply, self._client))

    def action_mark_read(self) -> None:
        if (row := self.rows.chosen) and row.mail:
            self._run_action(partial(actions.mark_read, self._client, row.mail))

    def action_approve(self) -> None:
        if (row := self.rows.chosen) and row.request:
            self._approve(row.request)

    def _approve(self, request: RequestInfo) -> None:
        effect = f"{request['branch']} at {request['commit'][:9]} will land on {request['target']}."
        effect += f"\nIt is held: {fit(request['reason'], 1000)}"
        question = Confirm(f"Approve {request['id']}?", effect)
        self._confirm(question, partial(actions.approve, self._client, request))

    def action_send_back(self) -> None:
        if (row := self.rows.chosen) and row.request:
            self._send_back(row.request)

    def _send_back(self, request: RequestInfo) -> None:
        question = Ask("Send back", [request["id"]], "What should change?")
        self._ask(question, lambda _, note: actions.send_back(self._client, request, note))

    def action_retry(self) -> None:
        if (row := self.rows.chosen) and (request := row.request):
            question = Confirm(f"Retry {request['id']}?", "The same commit is tested again.")
            self._confirm(question, partial(actions.retry_request, self._client, request["id"]))
        elif row and row.task_id:
            hint = Ask(
                "Retry", [row.task_id], "A hint for the agent, if you have one:", optional=True
            )
            self._ask(hint, partial(actions.retry_task, self._client))

    def action_cancel(self) -> None:
        if (row := self.rows.chosen) and row.task_id:
            cost = "Its polecat, if any, is salvaged and removed. Nothing of it will merge."
            question = Confirm(f"Cancel {row.task_id}?", cost)
            self._confirm(question, partial(actions.cancel, self._client, row.task_id))

    def action_nuke(self) -> None:
        if (row := self.rows.chosen) and (polecat := row.polecat):
            cost = "Its unsaved work is salvaged first. Its task is cancelled unless submitted."
            question = Confirm(f"Nuke {address_of(polecat)}?", cost)
            self._confirm(question, partial(actions.nuke, self._client, polecat["spawn_id"]))

    def action_attach(self) -> None:
        if not ((row := self.rows.chosen) and row.polecat):
            return
        try:
            require_terminal()
            command = self._client.call(AttachPolecat(row.polecat["spawn_id"]))
        except GtError as error:
            self._show_error(error)
            return
        with self.suspend():
            attach_terminal(command)

    def _ask(self, question: Ask, act: Callable[[str, str], str]) -> None:
        def answered(answer: tuple[str, str] | None) -> None:
            if answer:
                self._run_action(partial(act, *answer))

        self.push_screen(question, answered)

    def _confirm(self, question: Confirm, act: Callable[[], str]) -> None:
        def answered(yes: bool | None) -> None:
            if yes:
                self._run_action(act)

        self.push_screen(question, answered)

    @work
    async def _run_action(self, act: Callable[[], str]) -> None:
        if isinstance(self.screen, DiffScreen):  # What it shows has been decided.
            self.pop_screen()
        try:
            self.notify(printable(await asyncio.to_thread(act)), markup=False)
        except Exception as error:
            self._show_error(error)
        self._board_is_stale.set()

    def _show_error(self, error: Exception) -> None:
        self.notify(printable(explain(error)), severity="error", timeout=15, markup=False)
