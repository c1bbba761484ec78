"""The dashboard: its keys through Textual's pilot, and the real thing in a tmux pane."""

import asyncio
import time

import pytest
from textual.events import Paste

from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import Task, TaskNote, TaskStatus
from gastown._core.store.tables.queue import MergeRequest
from gastown._tui.app import Dashboard
from gastown._tui.daemon_view import view_lines
from gastown.api._client import Client
from tests.deacon.overview.scenes import NASTY, ask_for_help, crowd, ended_task, held_request
from tests.refinery.queue.line import Line
from tests.support.cli import gt
from tests.support.town import LISTENER
from tests.witness.collisions.scene import Scene

pytestmark = pytest.mark.slow


class Person:
    def __init__(self, pilot):
        self.app, self.press = pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def notices(self):
        return str([notice.message for notice in self.app._notifications])

    async def until(self, check):
        deadline = time.monotonic() + 90
        while not check():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.1)

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def answers(self, key, text):
        await self.press(key)
        await self.until(lambda: self.app.focused)
        self.app.focused.post_message(Paste(text))
        await self.until(lambda: self.app.focused.value)
        await self.press("enter")


def drive(town, steps):
    async def session():
        async with Dashboard(town.town.root, interval=3600).run_test(size=(80, 24)) as pilot:
            person = Person(pilot)
            await person.sees("1 Fleet")
            await steps(person)

    asyncio.run(session())


def test_sling_look_nudge_and_nuke(town, monkeypatch):
    monkeypatch.setattr("polecat._slinging.asking.boot", lambda *_: [])
    town.set(polecat__agent=town.script(f"echo changed >> README.md; echo new > x\n{LISTENER}"))

    async def steps(person):
        await person.sees("No polecats")
        await person.press("x", "n", "a", "d", "down", "question_mark")
        await person.sees("Nuke the polecat")
        await person.press("escape")
        await person.answers("s", "Fix [b]it[/b]\nand test it")
        await person.sees("Fix [b]it[/b]")
        assert town.rows(Task)[0].text == "Fix [b]it[/b]\nand test it"
        (name,) = town.polecats()
        await person.answers("n", "Hurry")
        await person.until(lambda: "Hurry" in "".join(town.heard(name)))
        await person.press("d")
        await person.until(lambda: {"+changed", "+new"} <= set(person.screen.split()))
        await person.press("q", "w")
        await person.sees("Its work")
        await person.press("x", "n", "x", "enter")
        assert town.polecat(name).phase == "running"
        await person.press("x", "y")
        await person.sees("No polecats")
        assert town.polecat(name).salvage_id

    drive(town, steps)


def test_a_key_never_reaches_a_later_polecat_of_the_same_name(town):
    town.sling(LISTENER, "--name", "ash", text="The first task")

    async def steps(person):
        await person.sees("The first task")
        await person.press("x")
        await person.sees("Nuke shop/ash?")
        gt("polecat", "nuke", "ash", "--force")
        town.sling(LISTENER, "--name", "ash", text="The second task")
        await person.press("y")
        await person.sees("The second task")
        assert "shop/ash has been removed" in person.notices
        assert town.polecat("ash").phase == "running"

    drive(town, steps)


def test_polecats_that_collide_are_marked(town):
    scene = Scene(town)
    for name in ("ash", "elm"):
        scene.polecat(name, {"README.md": name})
    scene.cycle()

    async def steps(person):
        await person.sees("(conflicts: elm) Do")
        await person.sees("(conflicts: ash) Do")

    drive(town, steps)


def test_reply_and_approve(town):
    name = town.sling()["name"]
    ask_for_help(town, name, "Which [red]database?")
    request = held_request(town)

    async def steps(person):
        await person.sees("asks: Which [red]database?")
        await person.answers("r", "Staging")
        await person.until(lambda: "Staging" in [m["body"] for m in town.mail(f"shop/{name}")])
        await person.press("3", "p")
        await person.sees(f"Approve {request.id}?")
        await person.press("y")
        await person.until(lambda: town.rows(MergeRequest)[0].approved)
        for key, text in {"2": "gt up", "4": "No swarm", "5": "HELP: Which", "6": "slung"}.items():
            await person.press(key)
            await person.sees(text)

    drive(town, steps)


def test_a_diff_fills_the_screen_and_only_what_it_shows_is_approved(town):
    line = Line(town)
    line.set(refinery__mode="review")
    long = "".join(f"line {number}\n" for number in range(100))
    mr = line.request({"a.py": long, "b.py": f"\x1b[2J[red]{'wide ' * 30}END\n", "c.py": long})
    line.advance()
    with writing(town.town) as db:
        db.need(MergeRequest, mr).summary = "Unsure of [b]rounding"

    async def steps(person):
        await person.press("3")
        await person.sees("| Unsure of [b]rounding")
        await person.press("d")
        await person.sees("Next file")
        await person.press("n", "n")
        await person.sees("2/3 b.py")
        assert "+\\x1b[2J[red]wide" in person.screen and "END" in person.screen
        await person.press("G")
        await person.sees("+line 99")
        gt("mq", "retry", mr)
        line.advance()
        await person.press("p", "y")
        await person.until(lambda: "changed since" in person.notices)
        assert not line[mr].approved
        await person.press("d")
        await person.sees("Next file")
        await person.press("p", "y")
        await person.until(lambda: line[mr].approved)
        line.advance()
        person.app._board_is_stale.set()
        await person.press("7")
        await person.sees("merged: it landed on main")
        await person.press("d")
        await person.sees("3 files changed")

    drive(town, steps)


def test_send_back_cancel_retry_and_read_an_answer(town, monkeypatch):
    monkeypatch.setattr("polecat._slinging.asking.boot", lambda *_: [])
    ended_task(town, "Why is it slow?", TaskStatus.ANSWERED, summary="An index is missing.")
    line = Line(town)
    line.set(refinery__mode="review")
    mr = line.request({"a": ""}, agent=town.script(LISTENER))
    line.advance()

    async def steps(person):
        await person.press("7")
        await person.sees("| An index is missing.")
        assert "The agent's answer" in person.screen and "Retry" not in person.screen
        await person.press("3", "t", "y")
        await person.until(lambda: line[mr].status == "queued")
        await person.sees("queued")
        await person.answers("b", "Keep the old flag")
        await person.sees("No merge request is open")
        assert "Keep the old flag" in str(town.rows(TaskNote))
        await person.press("1", "c", "y")
        await person.sees("No polecats")
        assert line.task(mr).status == "cancelled"
        await person.press("7", "t", "enter")
        await person.until(lambda: "Slung" in person.notices)
        assert line.task(mr).status == "running"

    drive(town, steps)


def test_a_crowd_is_filtered_and_the_cursor_keeps_its_row(town):
    crowd(town, 30)

    async def steps(person):
        await person.press("pagedown", "pagedown", "j")
        chosen = person.app.rows.chosen
        assert chosen == person.app.rows.shown[21]
        wanted = chosen.polecat["name"][:3]
        await person.press("slash", *wanted, "enter")
        assert len(person.app.rows.shown) < 30 and person.app.rows.chosen.key == chosen.key
        await person.press("escape")
        assert len(person.app.rows.shown) == 30 and person.app.rows.chosen.key == chosen.key
        assert "\x1b" not in person.screen

    drive(town, steps)


def test_in_a_real_pane_it_attaches_comes_back_and_quits(town, terminal):
    town.sling(f"echo 'On my [i]screen'; {LISTENER}", text=NASTY)
    terminal.start("dash")
    terminal.sees("TOKENS")  # The table and the pane below it are painted in either order.
    screen = terminal.sees("On my [i]screen")
    assert "TOKENS" in screen and "[bold red]" in screen and "q Quit" in screen.splitlines()[-1]
    terminal.press("a")
    terminal.sees("Ctrl-b d detaches")
    terminal.press("C-b", "d")
    terminal.sees("q Quit")
    terminal.press("q")
    terminal.sees("exit 0")


def test_a_daemons_live_view(town, terminal):
    name = town.sling()["name"]
    terminal.start("witness", "attach")
    assert name in terminal.sees("shop/witness  not running")
    terminal.press("q")
    terminal.sees("exit 0")

    request = held_request(town)
    for address, text in {"shop/refinery": request.id, "deacon": "shop/"}.items():
        assert text in str(view_lines(Client(town.town.root), address, 80, 24))


def test_without_a_terminal_it_says_what_to_use(town, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda _: False)
    assert "gt status" in gt("dash", expect=1).err
