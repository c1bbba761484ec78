"""Freezes a rig's agents with SIGSTOP, and releases them.

Neither needs the database, tmux, the settings or room on the disk. A rig's `frozen_file` keeps it
frozen, and the database is only told afterwards, if it can be.
"""

import os
import signal
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import psutil

from gastown._core.daemon.identity import DEACON, daemons_of
from gastown._core.errors import Busy, GtError
from gastown._core.ledger.events import record
from gastown._core.store.held_locks import held_locks
from gastown._core.store.reserve import FOR_RECORDS, raise_flag, release_if_full
from gastown._core.store.session import Db, try_to_record
from gastown._core.store.tables.rigs import Rig
from gastown._core.store.wake import wake
from gastown._core.system.clock import poll
from gastown._core.system.environment import python_module
from gastown._core.system.files import is_locked, locked, sync_folder
from gastown._core.system.locks.holders import holder_with_pid
from gastown._core.system.process_table import Sweep, carrying
from gastown._core.system.processes import ProcessId, identify
from gastown._core.town import Town
from polecat._lifecycle.running import RunningPolecat, running_polecats
from refinery._loop.rig.processes import loop_marker
from refinery._queue.context import RunCanceller

_MOST_SWEEPS = 20
_LOCK_WAIT = 2.0
_AT_REST = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE)


def freeze(town: Town, rigs: Sequence[str], reason: str) -> int:
    """Freeze these rigs, and return how many polecats are frozen. It is safe to repeat."""
    with _one_at_a_time(town):
        newly = [rig for rig in rigs if not town.is_frozen(rig)]
        unmarked = [rig for rig in newly if not _mark_frozen(town, rig)]
        count, stopped = _stop_all(town, rigs)
        running_on = _let_go_of_locks(town, stopped)
        release_if_full(town, FOR_RECORDS)
        unmarked = [rig for rig in unmarked if not _mark_frozen(town, rig)]
    _announce(town, newly, True, reason)
    if unmarked:
        raise GtError(
            f"cannot write {town.frozen_file(unmarked[0])}. The agents are frozen, but new ones "
            "may start",
            "Run `gt down --all`, which ends the agents and keeps their work.",
        )
    _confirm_stopped([process for process in stopped if process not in running_on])
    return count


def thaw(town: Town, rigs: Sequence[str]) -> int:
    """Release these rigs, and return how many polecats are released.

    A rig's file goes last, because it keeps the Witness from judging them.
    """
    if not rigs:
        return 0
    with _one_at_a_time(town):
        polecats = [each for each in running_polecats(town) if each.rig in (*rigs, None)]
        # Children first, so that no shell finds its job stopped and puts it in the background.
        for process in reversed(_processes(town, rigs, polecats)):
            process.signal(signal.SIGCONT)
        for rig in rigs:
            _mark_thawed(town, rig)
    _announce(town, rigs, False, "at the person's word")
    return len(polecats)


@contextmanager
def _one_at_a_time(town: Town) -> Iterator[None]:
    """Keep a freeze and a thaw from overlapping, but never be held up by that."""
    with ExitStack() as held:
        with suppress(Busy, OSError):
            lock = locked(town.lock_file("estop"), wait=_LOCK_WAIT, what="the emergency stop")
            held.enter_context(lock)
        yield


def _mark_frozen(town: Town, rig: str) -> bool:
    with suppress(OSError):
        town.thawed_file(rig).rename(town.frozen_file(rig))
    with suppress(OSError):
        raise_flag(town, town.frozen_file(rig))
    return town.is_frozen(rig)


def _mark_thawed(town: Town, rig: str) -> None:
    try:
        os.utime(town.frozen_file(rig))
        town.frozen_file(rig).rename(town.thawed_file(rig))
    except OSError:
        town.frozen_file(rig).unlink(missing_ok=True)


def _announce(town: Town, rigs: Sequence[str], frozen: bool, reason: str) -> None:
    for rig in rigs:
        for daemon in (DEACON, *daemons_of(rig)):
            wake(town, daemon.address)
        with suppress(OSError):
            sync_folder(town.rig_dir(rig))
    if rigs and (failure := try_to_record(town, partial(_record, rigs, frozen, reason))):
        town.caller.listener.warn(f"This holds, but is left out of the history: {failure}.")


def _record(rigs: Sequence[str], frozen: bool, reason: str, db: Db) -> None:
    for rig in filter(None, (db.get(Rig, name) for name in rigs)):
        rig.frozen_on_record = frozen
        record(db, "frozen" if frozen else "thawed", reason, rig=rig.name)


def _stop_all(town: Town, rigs: Sequence[str]) -> tuple[int, list[ProcessId]]:
    """Stop the rigs' agents and the queue's runs. Return the number of agents, and the processes.

    A process may fork just before it is stopped, so this looks again until it finds no new one.
    """
    stopped: dict[ProcessId, None] = {}
    meant = {*rigs, None} if set(rigs) >= set(town.rig_names()) else set(rigs)
    for _ in range(_MOST_SWEEPS):
        polecats = [p for p in running_polecats(town) if p.rig in meant and _has_agent(town, p)]
        found = _processes(town, rigs, polecats)
        if not (new := [process for process in found if process not in stopped]):
            break
        for process in new:
            process.signal(signal.SIGSTOP)
        stopped |= dict.fromkeys(new)
    return len(polecats), list(stopped)


def _has_agent(town: Town, polecat: RunningPolecat) -> bool:
    """A set-up or a removal runs to its end, since it has a time limit and holds locks."""
    return bool(polecat.pane) or not is_locked(town.spawn_dir(polecat.spawn_id) / "lock")


def _let_go_of_locks(town: Town, stopped: Sequence[ProcessId]) -> set[ProcessId]:
    """Let each process that was stopped with one of the town's locks run until it has let go.

    Return those that are left running: a `gt` that needs longer, with its children. Any other
    program is stopped again regardless, and `gt status` names it.
    """
    running_on: set[ProcessId] = set()
    for _ in range(_MOST_SWEEPS):
        frozen = set(stopped) - running_on
        _await_stop(frozen, _LOCK_WAIT)
        holders = _holders(town) & {process.pid for process in frozen}
        if not holders:
            break
        _signal_trees(holders, signal.SIGCONT)
        let_go = poll(partial(_hold_nothing, town, holders), _LOCK_WAIT, 0.002)
        slow = set() if let_go else holders & _holders(town)
        ours = {pid for pid in slow if (holder := holder_with_pid(pid)) and holder.is_gt}
        running_on.update(filter(None, map(identify, Sweep().tree(ours))))
        _signal_trees(holders - ours, signal.SIGSTOP, spared=running_on)
        if slow - ours:
            break
    return running_on


def _holders(town: Town) -> set[int]:
    return {lock.pid for lock in held_locks(town)}


def _hold_nothing(town: Town, pids: set[int]) -> bool:
    return pids.isdisjoint(_holders(town))


def _await_stop(processes: Collection[ProcessId], timeout: float) -> bool:
    return poll(lambda: not any(map(_still_runs, processes)), timeout, 0.005)


def _signal_trees(roots: set[int], number: int, spared: Collection[ProcessId] = ()) -> None:
    for pid in sorted(Sweep().tree(roots) - {os.getpid()}, key=_depth):
        if (process := identify(pid)) and process not in spared:
            process.signal(number)


def _confirm_stopped(processes: Sequence[ProcessId]) -> None:
    if not _await_stop(processes, 5):
        pids = ", ".join(str(process.pid) for process in processes if _still_runs(process))
        raise GtError(
            f"cannot freeze process {pids}: it does not stop. All the others are frozen",
            "`gt down --all` ends the agents, and keeps their work.",
        )


def _processes(
    town: Town, rigs: Sequence[str], polecats: Sequence[RunningPolecat]
) -> list[ProcessId]:
    """List the processes of agents, of loops' commands and of the queue's runs, parents first."""
    sweep, panes = Sweep(), {polecat.pane.pid for polecat in polecats if polecat.pane}
    roots = [*panes, *(pid for polecat in polecats for pid in polecat.marked_pids)]
    roots += [pid for rig in rigs for pid in carrying(RunCanceller(town, rig).marker)]
    # A loop's own process waits by itself. Stopped, it would lose its place in its terminal.
    roots += [pid for rig in rigs for pid in carrying(loop_marker(town, rig))]
    tree = sweep.family(roots)
    # A pane's own process only waits. If it were stopped, tmux would continue its whole group.
    spared = {os.getpid(), *panes, *sweep.tree(filter(_is_finishing, tree))}
    return [process for pid in sorted(tree - spared, key=_depth) if (process := identify(pid))]


def _is_finishing(pid: int) -> bool:
    """Say whether a process is `gt done`.

    It is left running, because it holds locks that a nuke needs, and what it queues does not merge
    while the rig is frozen.
    """
    done = [*python_module("gastown")[1:], "done"]
    with suppress(psutil.Error):
        return psutil.Process(pid).cmdline()[1 : len(done) + 1] == done
    return False


def _depth(pid: int) -> int:
    with suppress(psutil.Error):
        return len(psutil.Process(pid).parents())
    return 0


def _still_runs(process: ProcessId) -> bool:
    """Say whether a process has yet to stop.

    One that waits in the kernel, as on a stopped vfork child, counts as stopped, since it stops
    before it runs again.
    """
    with suppress(psutil.Error):
        status = psutil.Process(process.pid).status()
        return process.is_alive() and status not in (*_AT_REST, psutil.STATUS_DISK_SLEEP)
    return False
