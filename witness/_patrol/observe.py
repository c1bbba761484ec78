"""Reads tmux and the process table once for a whole rig, and then each polecat's own files."""

import os
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gastown._core.console.text import last_lines, one_line
from gastown._core.errors import GtError
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import is_locked
from gastown._core.system.git import read_ref
from gastown._core.system.process_table import Sweep
from gastown._core.tmux.client import server_process
from gastown._core.tmux.pane import Pane
from gastown._core.tmux.snapshot import PaneReader
from gastown._core.town import Town
from polecat._agents.interface import Agent, Reading
from polecat._lifecycle.launch import first_screen_file
from polecat._state.polecats import lock_of, process_of, workplace_of
from polecat._state.questions import describe_question
from witness._rules.model import Observation, Screen, WatchState


@dataclass(frozen=True)
class World:
    """One reading of everything that a rig's polecats have in common."""

    wall: float
    panes: Mapping[str, Pane]
    """By launch tag."""
    screens: dict[str, str]
    """By pane id. Each is taken out as it is observed, so that a patrol need not hold them all."""
    sweep: Sweep | None
    server: str
    failure: str = ""
    frozen: bool = False


def read_world(town: Town, rig: Rig, polecats: Sequence[Polecat], survey: PaneReader) -> World:
    """Read what all polecats share, with at most three subprocesses and one process sweep."""
    if all(polecat.phase == Phase.SPAWNING for polecat in polecats):
        return World(time.time(), {}, {}, None, "")
    tags = {polecat.launch_tag for polecat in polecats if polecat.phase == Phase.RUNNING}
    try:
        panes, screens = survey.look(tags)
    except GtError as error:
        return World(time.time(), {}, {}, None, "", error.message)
    server = server_process(town)
    if server and any(pane.dead and not pane.exit_status for pane in panes.values()):
        server.signal(signal.SIGCHLD)  # tmux 3.3a can miss one, and never learn the exit status.
    return World(time.time(), panes, screens, Sweep() if panes else None, str(server))


def observe(
    town: Town,
    rig: Rig,
    polecat: Polecat,
    past: WatchState,
    world: World,
    agent: Agent,
    *,
    memory: bool,
) -> Observation:
    """Pick one polecat's facts out of `world`, and add what its agent reports."""
    pane = world.panes.get(polecat.launch_tag)
    alive = bool(pane and not pane.dead and world.sweep and world.sweep.is_running(pane.pid))
    seen = Observation(
        wall=world.wall,
        phase=polecat.phase,
        attended=bool(polecat.pending or not alive) and is_locked(lock_of(town, polecat)),
        pending=polecat.pending,
        launch=polecat.launches,
        launched_at=polecat.launched_at,
        restarts=polecat.restarts,
        removal_failures=polecat.removal_failures,
        exit=polecat.exit,
        held=polecat.held,
        frozen=world.frozen,
        waiting_for=describe_question(polecat),
        slot=polecat.slot,
        agent=polecat.agent,
        failed_probe=world.failure,
        alive=alive,
    )
    if not alive and polecat.phase == Phase.RUNNING:
        # An agent whose token budget is spent is not started again.
        last_reading = agent.read(workplace_of(town, rig, polecat), None, "")
        seen.task_tokens = _tokens(polecat, last_reading, past)
        seen.untried_conversation = last_reading.untried_conversation
        seen.lingers = bool(polecat.pending and (last := process_of(polecat)) and last.is_alive())
        seen.owes_tokens = seen.lingers and last_reading.owes_tokens
    if polecat.phase == Phase.COMPLETED and (last := process_of(polecat)) and last.is_alive():
        seen.owes_tokens = agent.read(workplace_of(town, rig, polecat), None, "").owes_tokens
    if not (pane and world.sweep):
        seen.lost_server = polecat.tmux_server if polecat.tmux_server != world.server else ""
        return seen
    text = world.screens.pop(pane.id, "")
    if not alive:
        seen.ended, seen.ended_at = _describe_exit(pane, text), pane.died_at
        return seen
    seen.screen = Screen(text, pane.history, pane.cursor_y >= pane.height - 1, pane.width)
    if past.launch != polecat.launches:
        seen.first_screen = _first_screen(town, polecat)
    seen.last_output, seen.last_key = pane.last_output, pane.last_key
    usage = world.sweep.usage(pane.pid, memory=memory)
    seen.cpu_seconds, seen.runnable, seen.memory, seen.pids = usage
    place = workplace_of(town, rig, polecat)
    seen.commit = read_ref(place.repo, f"refs/heads/{polecat.branch}")
    if seen.commit != past.commit:
        seen.commit_at = _branch_moved_at(place.repo, polecat.branch)
    seen.reading = agent.read(place, pane, text)
    seen.task_tokens = _tokens(polecat, seen.reading, past)
    seen.untried_conversation = seen.reading.untried_conversation
    return seen


def _tokens(polecat: Polecat, reading: Reading, past: WatchState) -> int:
    if reading.tokens is None:  # A transcript that cannot be read gives nothing back.
        return max(polecat.earlier_tokens, past.tokens)
    return polecat.earlier_tokens + reading.tokens.total


def _branch_moved_at(repo: Path, branch: str) -> float | None:
    try:
        return os.stat(f"{repo}/refs/heads/{branch}").st_mtime
    except OSError:
        return None


def _first_screen(town: Town, polecat: Polecat) -> str | None:
    with suppress(OSError):
        return first_screen_file(town, polecat).read_text()
    return None


def _describe_exit(pane: Pane, screen: str) -> str:
    rows = "\n".join(row for row in screen.split("\n") if not row.startswith("Pane is dead"))
    words = one_line(" | ".join(last_lines(rows, 3).split("\n")), 240)
    how = f"exit {pane.exit_status}" if pane.exit_status else "it exited"
    return f"{how}; last lines: {words}" if words else how
