"""What the failure tests share: a crowd of agents, a person at a terminal, and time passing."""

import fcntl
import multiprocessing
import os
import shlex
import struct
import subprocess
import sys
import termios
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from deacon._recover import recover_tasks
from gastown._core.settings.load import load_settings
from gastown._core.store.session import close_databases, reading, writing
from gastown._core.store.tables.polecats import Phase, Polecat, WatchRecord
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.process_table import Sweep
from gastown._core.system.processes import identify
from gastown._core.tmux.client import tmux_argv
from polecat._lifecycle.spawn import dispatch
from polecat._slinging.sling import SlingOptions, sling_text
from polecat._state.polecats import process_of
from tests.support.cli import gt
from tests.support.waiting import until
from witness._patrol.files import add_file_activity
from witness._rules.model import Action, Observation

PATROL, STALL, ZOMBIE, CEILING = 300, 900, 1800, 3600
"""The defaults, in seconds."""
NUDGE = "[gt] Are you stuck? Check your current task and report status."
LADDER = [Action.NUDGE, Action.NUDGE, Action.ESCALATE, Action.NUKE]
WHEN_TOLD = 'until [ -e "$HOME/go" ]; do sleep 0.1; done'


def python(source):
    """An agent in Python. `hear(line)` writes to what `TestTown.heard` reads."""
    prelude = (
        "import os, select, sys, time, tty\n"
        "def hear(line):\n"
        "    with open(os.path.expandvars('$HOME/heard-$GT_POLECAT'), 'a') as file:\n"
        "        print(line, file=file)\n"
    )
    return f"exec {shlex.join([sys.executable, '-Suc', prelude + source])}"


def sling_all(town, **bodies):
    """One polecat for each name, side by side. Returns their sandboxes."""
    town.set(polecat__max_running=50)
    settings = load_settings(town.town, town.rig)
    with reading(town.town) as db:
        rig = db.need(Rig, town.rig)
    orders = [SlingOptions(town.script(body), name) for name, body in bodies.items()]
    with ThreadPoolExecutor(len(orders)) as pool:
        list(pool.map(lambda order: sling_text(town.town, rig, "Do it", order, settings), orders))
    return [town.town.sandbox(town.rig, name) for name in bodies]


def go(town):
    (town.home / "go").touch()


def pane(town, name):
    return f"={town.rig}/{name}:"


def screen(town, name):
    return town.tmux("capture-pane", "-p", "-J", "-t", pane(town, name)).text


def wait_shown(town, name, text):
    until(lambda: text in screen(town, name), step=0.1)


def wait_redrawn(town, *names):
    for name, before in [(name, screen(town, name)) for name in names]:
        until(lambda name=name, before=before: screen(town, name) != before, step=0.1)


def wait_ended(town, name):
    """Until the agent has ended, and tmux has noticed."""
    until(lambda: town.tmux("display", "-pt", pane(town, name), "#{pane_dead}").text == "1")


def agent(town, name):
    return process_of(town.polecat(name))


def pid_in(path):
    """The process that writes its pid to this file."""
    return identify(int(until(lambda: path.exists() and path.read_text())))


def first_patrol(town):
    """It also dates the files, which would otherwise look new however far the clock is moved."""
    verdicts = town.patrol()
    for polecat in town.rows(Polecat, Polecat.phase == Phase.RUNNING):
        [stored] = town.rows(WatchRecord, WatchRecord.spawn_id == polecat.id)
        files_at = add_file_activity(town.town, polecat, Observation(0)).files_at
        change(town, WatchRecord, polecat.id, memory=stored.memory | {"files_at": files_at})
    return verdicts


def wait_busy_second(town, name):
    """Until it has used half a second of CPU, which the next patrol is to see as one second."""
    polecat = town.polecat(name)
    [stored] = town.rows(WatchRecord, WatchRecord.spawn_id == polecat.id)
    enough = stored.memory["cpu_seconds"] + 0.5
    until(lambda: Sweep().usage(polecat.pid, memory=False).cpu_seconds > enough, step=0.3)
    memory = stored.memory | {"cpu_at": stored.memory["clock"] - 1}
    change(town, WatchRecord, polecat.id, memory=memory, seen_at=time.monotonic())


def actions(town, *waits, between=lambda: None):
    """Patrol after each wait. Returns what was done to each polecat, in order."""
    done = {}
    for wait in waits:
        between()
        for name, verdict in (town.patrol(after=wait) if wait else first_patrol(town)).items():
            done.setdefault(name, []).extend({verdict.action} - {Action.NONE})
    return done


def kinds(town, name, *wanted):
    return [event.kind for event in town.events(*wanted, polecat=name)]


def open_alerts(town):
    return [alert for alert in town.alerts() if not alert.resolved_at]


def start_next(town):
    """What the Deacon and then the Witness do after a removal. Returns the new polecat, if any."""
    recover_tasks(town.town)
    spawned = dispatch(town.town, town.rig, load_settings(town.town, town.rig))
    return spawned and spawned.polecat


def restored(town, name):
    """The latest salvage of this polecat, as a checkout."""
    *_, salvage = (s for s in gt("salvage", "list", "--json").json if s["polecat"] == name)
    return Path(
        gt("salvage", "restore", salvage["id"], town.folder / salvage["id"], "--json").json["path"]
    )


def change(town, table, key, **values):
    """Rewrite a stored row, as the passing of time or a reboot would have left it."""
    with writing(town.town) as db:
        db.need(table, key).sqlmodel_update(values)


def supervise(town, deacon=True):
    """The real Witness and Deacon. The Refinery stays off: it would only cost time."""
    gt("refinery", "stop")
    gt("witness", "start")
    if deacon:
        gt("deacon", "start")


def witness_status():
    return gt("witness", "status", "--json").json


def wait_patrols(count):
    """Until the same Witness has finished this many more."""
    before = witness_status()
    until(lambda: witness_status()["patrols"] >= before["patrols"] + count, step=0.2)
    assert witness_status()["pid"] == before["pid"]


@contextmanager
def running(*commands):
    """`gt` commands in processes of their own, forked to spare each its imports.

    Gives the processes, and a function that waits for their results.
    """
    fork = multiprocessing.get_context("fork")
    gate, pipes = fork.Barrier(len(commands)), [fork.Pipe(duplex=False) for _ in commands]

    def run(command, answer):
        gate.wait()
        answer.send(gt(*command, expect=None))

    close_databases()
    processes = [
        fork.Process(target=run, args=(command, answer))
        for command, (_, answer) in zip(commands, pipes, strict=True)
    ]
    for process, (_, answer) in zip(processes, pipes, strict=True):
        # Python 3.12 warns of a fork beside any thread, and pytest-xdist keeps an idle one.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            process.start()
        answer.close()
    try:
        yield processes, lambda: [result.recv() for result, _ in pipes]
    finally:
        for process in processes:
            process.kill()
            process.join()


def at_once(*commands):
    gt(*commands[0][:2], "--help")  # For its imports.
    with running(*commands) as (_, results):
        return results()


@contextmanager
def attached(town, name):
    """A person's terminal with a real tmux client in it. Gives a function that types."""
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
    argv = [*tmux_argv(town.town), "attach", "-t", pane(town, name)]
    client = subprocess.Popen(argv, stdin=theirs, stdout=theirs, start_new_session=True)
    os.close(theirs)

    def drain():
        with suppress(OSError):
            while os.read(ours, 1 << 16):
                pass

    reader = threading.Thread(target=drain, daemon=True)
    reader.start()
    try:
        until(lambda: town.tmux("list-clients", "-t", pane(town, name)).text)
        yield lambda keys: os.write(ours, keys.encode())
    finally:
        town.tmux("detach-client", "-s", pane(town, name))
        client.kill()
        client.wait()
        reader.join(10)
        os.close(ours)
