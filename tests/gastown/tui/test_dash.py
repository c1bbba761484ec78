"""The dashboard: its keys through Textual's pilot, and the real thing in a tmux pane."""

import asyncio
import shlex
import subprocess
import time

import pytest
from textual.events import Paste

from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest
from gastown._tui.app import Dashboard
from gastown._tui.daemon_view import view_lines
from gastown.api._client import Client
from tests.deacon.overview.scenes import NASTY, ask_for_help, crowd, held_request
from tests.support.cli import INSTALLED, gt
from tests.support.town import LISTENER
from tests.support.waiting import until
from tests.witness.collisions.scene import Scene

pytestmark = pytest.mark.slow


class Person:
    def __init__(self, pilot):
        self.app, self.press = pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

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
    monkeypatch.setattr("polecat._operations.tasks.boot", lambda *_: [])
    town.set(polecat__agent=town.script(f"echo changed >> README.md; echo new > x\n{LISTENER}"))

    async def steps(person):
        await person.sees("No polecats")
        await person.press("x", "n", "a", "d", "down", "question_mark")
        await person.sees("Nuke the polecat")
        await person.press("escape")
        await person.answers("s", "Fix [b]it[/b]\nand test it")
        await person.sees("Fix [b]it[/b] and")
        assert town.rows(Task)[0].text == "Fix [b]it[/b]\nand test it"
        (name,) = town.polecats()
        await person.answers("n", "Hurry")
        await person.until(lambda: "Hurry" in "".join(town.heard(name)))
        await person.press("d")
        await person.until(
            lambda: {"+changed", "+new"} <= set(person.app.details.content.plain.split())
        )
        await person.press("w")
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
        assert "shop/ash has been removed" in str([n.message for n in person.app._notifications])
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


@pytest.fixture
def terminal(tmp):
    """Starts a command in an 80x24 pane of a tmux of its own, which is not the town's."""

    def tmux(*args):
        argv = ["tmux", "-u", "-S", tmp / "person.sock", "-f", "/dev/null", *args]
        return subprocess.run(argv, capture_output=True, text=True, timeout=60).stdout

    class Terminal:
        def start(self, *args):
            command = f"{shlex.join([INSTALLED, *args])}; echo exit $?; sleep 1000"
            tmux("new-session", "-d", "-x", "80", "-y", "24", command)

        def press(self, *keys):
            tmux("send-keys", *keys)

        def sees(self, text):
            return until(
                lambda: text in (screen := tmux("capture-pane", "-p")) and screen, 120, 0.2
            )

    return Terminal()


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
