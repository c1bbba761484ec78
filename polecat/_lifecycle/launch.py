"""Starts and stops the agent of a polecat whose sandbox is ready."""

import errno
import os
import shlex
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from gastown._core.caller import SPAWN_MARKER
from gastown._core.console.text import storable
from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import GtError, NoAnswer
from gastown._core.ledger.events import record
from gastown._core.login import LOGIN_VARIABLES
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.reserve import disk_shortage
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import Phase, Polecat, Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.environment import python_module
from gastown._core.system.files import private_dir, write_atomically
from gastown._core.system.mark_files import script_marking
from gastown._core.system.process_table import Marker
from gastown._core.system.processes import EndedSession, end_processes, identify
from gastown._core.tmux.client import capture_history, list_panes, server_process
from gastown._core.tmux.pane import Pane
from gastown._core.town import Town
from polecat._agents.interface import Start
from polecat._agents.registry import load_agent
from polecat._checkout.ignored import hide, untracked_in
from polecat._checkout.source import checkout_for
from polecat._lifecycle.prompt import instructions
from polecat._sandbox.own_environment import sandbox_repointer, with_own_tests
from polecat._sandbox.task_files import environment_file, exports, read_exports, task_file
from polecat._sandbox.worktree import services_of
from polecat._state.polecats import marker_of, process_of, sandbox_of, workplace_of

_LAST_SCREEN_LINES = 60


class Launch(StrEnum):
    START = "start"
    RESTART = "restart"
    """After the agent ended. It costs one of the polecat's restarts."""
    RESUME = "resume"
    """After tmux ended, which is not the agent's fault."""
    HANDOFF = "handoff"
    """A fresh conversation."""
    FALLBACK = "fallback"
    """Another agent, with a fresh conversation."""
    REWORK = "rework"
    """A first launch, which resumes the conversation of the polecat whose work was sent back."""


def plan_launch(db: Db, polecat: Polecat, kind: Launch, note: str = "") -> None:
    """Record that the agent is to be launched. Whoever next holds the lock calls `launch`."""
    polecat.launches += 1
    polecat.pending, polecat.launch_note = kind, storable(note)
    db.to_wake.add(f"{polecat.rig}/witness")


def launch(town: Town, polecat: Polecat, settings: Settings, *, untried: bool = False) -> Polecat:
    """Carry out a planned launch, after ending what is left of the last one. Safe to repeat.

    Pass `untried` if you have held the polecat's lock since the launch was planned.
    """
    from gastown._core.tmux.sessions import ensure_server

    if untried and server_process(town):  # Then it has no pane, and tmux need not be asked.
        with suppress(NoAnswer):
            return _launch(town, polecat, settings, [])
    return _launch(town, polecat, settings, ensure_server(town, polecat.launch_tag))


def _launch(town: Town, polecat: Polecat, settings: Settings, panes: list[Pane]) -> Polecat:
    from gastown._core.tmux.sessions import start_session

    pid = next((pane.pid for pane in panes if pane.tag == polecat.launch_tag), None)
    last_screen = ""
    if pid is None:
        if polecat.launches > 1:
            last_screen = stop_agent(town, polecat, spare=services_of(sandbox_of(town, polecat)))
        try:
            launcher = _write_launcher(town, polecat, settings)
        except (GtError, OSError) as error:
            if not _stays_planned(town, polecat, error):
                _record_launch(town, polecat, None, f"the agent cannot start: {error}", last_screen)
            raise
        pid = start_session(town, polecat.address, ["/bin/sh", str(launcher)], polecat.launch_tag)
    return _record_launch(town, polecat, pid, f"{polecat.pending} of {polecat.agent}", last_screen)


def _stays_planned(town: Town, polecat: Polecat, error: Exception) -> bool:
    """Say whether a failed launch is tried again, at no cost to the agent.

    A restart does not wait for room, since that agent may have died of filling the disk itself.
    """
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or disk_shortage(town)
    return isinstance(error, NoAnswer) or (bool(is_full) and polecat.pending != Launch.RESTART)


def stop_agent(town: Town, polecat: Polecat, spare: Marker | None = None) -> str:
    """End all of its processes and its session. Returns what was last on its screen."""
    panes = list_panes(town, f"{polecat.id}.") or []
    screen = capture_history(town, panes[0], _LAST_SCREEN_LINES) if panes else ""
    end_agent_processes(polecat, panes[0] if panes else None, spare)
    for pane in panes:
        from gastown._core.tmux.sessions import end_session

        end_session(town, pane)
    return screen


def end_agent_processes(
    polecat: Polecat, pane: Pane | None = None, spare: Marker | None = None
) -> None:
    # A launch that was cut short has a pane, but no pid on record.
    root = identify(pane.pid) if pane and not pane.dead else process_of(polecat)
    # tmux gives the time of a death in whole seconds.
    session = EndedSession(pane.pid, pane.died_at + 1) if pane and pane.died_at else None
    end_processes(marker_of(polecat), root, spare=spare, session=session)


def polecat_environment(town: Town, polecat: Polecat) -> dict[str, str]:
    """Return the environment of a polecat's agent, and of its set-up and teardown commands."""
    return without_tokens(git_environment(town, polecat), last_good_settings(town, polecat.rig)[0])


def git_environment(town: Town, polecat: Polecat) -> dict[str, str]:
    """Return the environment in which gt fetches and pushes for it, with the forge's token."""
    own = sandbox_repointer(town, polecat).environment()
    return own | _identity(town, polecat, own.get("PATH", os.defpath))


def first_screen_file(town: Town, polecat: Polecat) -> Path:
    """Return the file with the agent's first screen, which the Witness compares the next with."""
    return town.spawn_dir(polecat.id) / f"screen-{polecat.launches}"


def _identity(town: Town, polecat: Polecat, path: str) -> dict[str, str]:
    """Return the variables that tell a process which polecat it belongs to."""
    ours = str(own_gt(town).parent)
    return {
        "GT_TOWN_ROOT": str(town.root),
        "GT_RIG": polecat.rig,
        "GT_POLECAT": polecat.name,
        "GT_POLECAT_PATH": str(sandbox_of(town, polecat)),
        "GT_BRANCH": polecat.branch,
        "GT_ROLE": f"{polecat.rig}/polecats/{polecat.name}",
        SPAWN_MARKER: polecat.id,
        "GT_SLOT": str(polecat.slot),
        "GT_TASK_FILE": str(task_file(town, polecat.task_id)),
        "PATH": os.pathsep.join([ours, *(part for part in path.split(os.pathsep) if part != ours)]),
    }


def gt_script(town: Town) -> Path:
    return town.state / "bin" / "gt"


def own_gt(town: Town) -> Path:
    """Write a `gt` script to put first on a polecat's PATH, since another program has that name."""
    script = f'#!/bin/sh\nexec {shlex.join(python_module("gastown"))} "$@"\n'
    path = gt_script(town)
    if not path.exists() or path.read_text() != script:
        private_dir(path.parent)
        write_atomically(path, script, mode=0o700)
    return path


def _write_launcher(town: Town, polecat: Polecat, settings: Settings) -> Path:
    """Write the script that starts the agent, so that no key or prompt passes through tmux."""
    with reading(town) as db:
        task, rig = db.need(Task, polecat.task_id), db.need(Rig, polecat.rig)
    place = workplace_of(town, rig, polecat)
    private_dir(place.state_dir)
    prompt_file = town.spawn_dir(polecat.id) / "prompt.md"
    write_atomically(prompt_file, instructions(town, polecat, task), durable=False)
    env = polecat_environment(town, polecat)
    prompt = instructions(town, polecat, task, short=True)
    inherits = polecat.pending == Launch.REWORK
    resume = inherits or polecat.pending in (Launch.RESTART, Launch.RESUME)
    checkout = checkout_for(rig, task.checkout)
    start = Start(
        place, prompt, prompt_file, env, resume, inherits, checkout and checkout.resolve()
    )
    as_told = with_own_tests(settings, sandbox_repointer(town, polecat))
    how = load_agent(polecat.agent, as_told).launch(start)
    if untracked := untracked_in(place.sandbox, how.placed):
        hide(place.sandbox, untracked)
    script = (
        _load_environment(environment_file(town, task.id), env | dict(how.env))
        + script_marking({SPAWN_MARKER: polecat.id}, town.spawn_dir(polecat.id))
        + f"cd {shlex.quote(str(place.sandbox))} || exit\n"
        + f"while [ -e {shlex.quote(str(town.frozen_file(rig.name)))} ]; do sleep 1; done\n"
        # tmux continues a pane's own process whenever it stops, so `gt estop` can freeze only a
        # child of it. This shell just waits: it outlives Ctrl-C, says nothing, and exits likewise.
        + "trap : INT QUIT\nexec 3>&2 2>/dev/null\n"
        + f"(exec {shlex.join(how.argv)} 2>&3 3>&-)\nexit\n"
    )
    launcher = town.spawn_dir(polecat.id) / "launch"
    write_atomically(launcher, script, durable=False)
    return launcher


def _load_environment(slung_file: Path, env: dict[str, str]) -> str:
    """Return shell lines that load the task's file and change what differs, so no key is copied."""
    slung = read_exports(slung_file)
    # The tmux server has the login that started it.
    dropped = sorted((slung.keys() | LOGIN_VARIABLES) - env.keys())
    return (
        f". {shlex.quote(str(slung_file))}\n"
        + "".join(f"unset {name}\n" for name in dropped)
        + exports({name: value for name, value in env.items() if slung.get(name) != value})
    )


def _record_launch(
    town: Town, polecat: Polecat, pid: int | None, reason: str, last_screen: str
) -> Polecat:
    process, server = identify(pid) if pid else None, server_process(town)
    with writing(town) as db:
        row = db.need(Polecat, polecat.id)
        row.pid, row.pid_started = process or (None, "")
        row.tmux_server = str(server) if pid else ""
        row.launched_at = time.time()
        if row.launches == polecat.launches:  # Unless the new agent has asked for another already.
            row.pending = None
        details = {"screen": last_screen} if last_screen else {}
        record(
            db,
            "launched" if pid else "launch_failed",
            reason,
            row,
            launch=polecat.pending,
            **details,
        )
        if row.phase == Phase.RUNNING:
            db.to_wake.add(f"{polecat.rig}/witness")
    return row
