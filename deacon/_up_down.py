"""Brings rigs, and the whole town, up and down."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from gastown._core.caller import RUN_MARKER
from gastown._core.daemon import control
from gastown._core.daemon.detach import start_detached
from gastown._core.daemon.identity import DEACON, Daemon, daemons_of, running_daemons
from gastown._core.ledger.events import record
from gastown._core.rigs.lookup import all_rigs
from gastown._core.store.reserve import FOR_RECORDS, disk_shortage, raise_flag, release_if_full
from gastown._core.store.session import Db, try_to_record, writing
from gastown._core.store.tables.polecats import Phase
from gastown._core.store.tables.rigs import DesiredState, Rig
from gastown._core.system.files import sync_folder
from gastown._core.town import Town
from polecat._lifecycle.launch import Launch, plan_launch
from polecat._lifecycle.running import end_all, running_polecats
from polecat._state.polecats import live_polecats
from refinery._loop.rig.processes import end_detached
from refinery._queue.context import RunCanceller


def bring_up(town: Town) -> list[Daemon]:
    rigs = [rig for rig in all_rigs(town) if not rig.parked]
    return control.start(town, [*_daemons(rigs), DEACON])


def bring_down(town: Town, *, agents_too: bool) -> tuple[list[Daemon], int, int]:
    """Stop the daemons, and maybe the agents and tmux. The sandboxes stay, for `gt up` to resume.

    Return the daemons that were running, and how many agents and detached loops were ended. This
    needs neither the database nor room on the disk: `down_file` keeps the daemons down until the
    database has been told.
    """
    try:
        raise_flag(town, town.down_file)
    except OSError:
        try_to_record(town, control.set_all_down)
    stopped = _end_daemons(town)
    polecats = running_polecats(town) if agents_too else []
    agents = {polecat.spawn_id for polecat in polecats if polecat.pane}
    failure = try_to_record(town, partial(_record_down, stopped, agents))
    stopped += _end_daemons(town)  # One of them may have been starting another as it was stopped.
    if failure:
        town.caller.listener.warn(f"This holds, but is left out of the history: {failure}.")
        with suppress(OSError):
            sync_folder(town.state)
    else:
        town.down_file.unlink(missing_ok=True)
    for rig in town.rig_names():  # A Refinery that had to be killed leaves its test run behind.
        if town.caller.env.get(RUN_MARKER) != (runs := RunCanceller(town, rig)).marker[1]:
            runs.cancel()
    loops = end_detached(town) if agents_too else 0
    if any(polecat.includes_this_process() for polecat in polecats):
        errors = Path(os.devnull) if disk_shortage(town) else town.logs / "outside.err"
        start_detached(town, errors, "deacon._up_down", str(town.root))
    elif agents_too:
        _end_agents_and_tmux(town)
    return list(dict.fromkeys(stopped)), len(agents), loops


def set_parked(town: Town, rig: Rig, parked: bool) -> None:
    with writing(town) as db:
        db.need(Rig, rig.name).parked = parked
        record(db, "parked" if parked else "unparked", "at the person's word", rig=rig.name)
    if parked:
        control.stop(town, daemons_of(rig.name), DesiredState.DOWN)
    elif DEACON.process(town):
        control.start(town, daemons_of(rig.name))


def _daemons(rigs: Sequence[Rig]) -> list[Daemon]:
    return [daemon for rig in rigs for daemon in daemons_of(rig.name)]


def _end_daemons(town: Town) -> list[Daemon]:
    running = running_daemons(town)
    control.end_daemons(list(running.values()))
    return list(running)


def _record_down(daemons: Sequence[Daemon], agents: Collection[str], db: Db) -> None:
    """Without this record the agents still resume, as they do after a reboot."""
    control.set_all_down(db)
    for daemon in daemons:
        record(db, "daemon_stopped", f"{daemon.title} was told to stop", rig=daemon.rig)
    for polecat in live_polecats(db):
        if polecat.id in agents and polecat.phase == Phase.RUNNING and not polecat.pending:
            plan_launch(db, polecat, Launch.RESUME, "The town was shut down meanwhile. Carry on.")
            record(db, "suspended", "the town was brought down with its agents", polecat)


def _end_agents_and_tmux(town: Town) -> None:
    from gastown._core.tmux.sessions import stop_server

    try:
        end_all(running_polecats(town))
    finally:
        stop_server(town)
    release_if_full(town, FOR_RECORDS)


if __name__ == "__main__":
    _end_agents_and_tmux(Town(Path(sys.argv[1])))
