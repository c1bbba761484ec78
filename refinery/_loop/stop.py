"""Ends a loop's process and workers from outside."""

from contextlib import suppress
from pathlib import Path

from gastown._core.caller import Caller
from gastown._core.errors import Conflict, GtError
from gastown._core.system.locks.holders import holder_of
from gastown._core.system.processes import ProcessId
from gastown._core.town import Town, find_town
from refinery._loop.rig.cards import read_card
from refinery._loop.rig.processes import end_loop_processes, forget, is_detached_loop
from refinery._loop.state import State
from refinery._loop.store import Store
from refinery._loop.workers.jobs import end_workers


def loop_to_stop(store: Store, name: str | None) -> State:
    """With no name, a loop that runs comes before one that was saved more lately."""
    running = (each for each in reversed(store.ids()) if store.is_running(each))
    return store.find(name or next(running, None), unfinished_first=True)


def stop(caller: Caller, store: Store, state: State) -> None:
    process = _process_of(store, state.id)
    _unlist(caller, state)  # This goes first, or the Deacon would start the loop again.
    end_loop_processes([process] if process else [])
    with store.holding(state.id):
        _unlist(caller, state)  # A Deacon that was just starting it has put the card back.
        end_workers(state.setup.job_id)


def _process_of(store: Store, loop_id: str) -> ProcessId | None:
    """Return the process that runs the loop. Raise Conflict if that is not ours to end."""
    if not (store.is_running(loop_id) and (holder := holder_of(store.lock_file(loop_id)))):
        return None
    if not (holder.is_gt or is_detached_loop(holder.process)):
        raise Conflict(
            f"cannot stop loop {loop_id}: it runs inside another program, {holder}",
            "Interrupt that program, and run this again.",
        )
    # The Deacon holds the lock for a moment to restart a loop.
    return None if holder.name.startswith("the daemon") else holder.process


def _unlist(caller: Caller, state: State) -> None:
    """Look in the caller's town too, since the one that the loop names may have been moved."""
    towns = [Town(Path(state.setup.town), caller)] if state.setup.town else []
    with suppress(GtError):
        towns.append(find_town(caller))
    for town in towns:
        if card := read_card(town, state.setup.job_id):
            forget(town, card, "at the person's word")
