"""Finds and ends gt's processes. It knows them by identity or by marker, never by name."""

import math
import os
import signal
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from gastown._core.errors import GtError
from gastown._core.system.clock import boot_id, poll
from gastown._core.system.mark_files import discard_marks
from gastown._core.system.process_table import (
    Marker,
    Sweep,
    carrying,
    sessions,
    start_time,
    started_before,
)


class ProcessId(NamedTuple):
    """A pid with its start time, which a later owner of the same pid cannot share."""

    pid: int
    started: str

    def is_alive(self) -> bool:
        found = identify(self.pid)
        return found == self or bool(found and psutil.MACOS and _is_shifted(self, found))

    def __str__(self) -> str:
        return f"{self.pid} {self.started}"

    def signal(self, number: int) -> None:
        """Send the signal, unless the process has ended."""
        if self.is_alive():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, number)


class EndedSession(NamedTuple):
    """The session of one of gt's commands, whose first process has ended."""

    leader: int
    led_until: float = math.inf
    """The wall time of that end. It may be left out only if that was a moment ago."""

    def members(self) -> list[int]:
        """Return what still runs in it.

        Once a session is empty, a stranger may get its number. A member from before the leader's
        end proves that this has not happened.
        """
        found = sessions().get(self.leader, [])
        if not found or identify(self.leader):
            return []
        return found if any(started_before(pid, self.led_until) for pid in found) else []


def _is_shifted(stored: ProcessId, found: ProcessId) -> bool:
    """Return whether `stored` is what gt 0.1.0 called this process after the clock was set.

    It took psutil's start time, which on macOS grows by the whole seconds of any such step. The
    microseconds still tell processes apart.
    """
    (boot, _, then), (this_boot, _, start) = (p.started.rpartition(":") for p in (stored, found))
    if boot != this_boot:
        return False
    shift = float(then) - float(start)
    return shift > 0 and shift.is_integer()


def identify(pid: int) -> ProcessId | None:
    """Return the live process with this pid, or None. A defunct process is not live."""
    started = start_time(pid)
    return None if started is None else ProcessId(pid, f"{boot_id()}:{started}")


def recorded_process(file: Path) -> ProcessId | None:
    """Return the process whose identity was written to this file, if it is still alive."""
    try:
        pid, started = file.read_text().split()
        process = ProcessId(int(pid), started)
    except (FileNotFoundError, ValueError):
        return None
    return process if process.is_alive() else None


def find_processes(
    marker: Marker,
    known: Iterable[ProcessId] = (),
    spare: Marker | None = None,
    session: EndedSession | None = None,
) -> set[ProcessId]:
    """Return the processes that carry the marker, with their descendants and their sessions.

    The `known` processes and the members of `session` count as if they carried it. This process is
    left out, and so are those that carry `spare`, with their descendants.
    """
    roots = [process.pid for process in known if process.is_alive()]
    roots += [*carrying(marker), *(session.members() if session else ())]
    if not roots:  # Most commands leave no process, so the sweep can be skipped.
        return set()
    sweep = Sweep()
    spared = {os.getpid(), *(sweep.tree(carrying(spare)) if spare else ())}
    return {found for pid in sweep.family(roots) - spared if (found := identify(pid))}


def end_processes(
    marker: Marker,
    root: ProcessId | None = None,
    *,
    grace: float = 2.0,
    spare: Marker | None = None,
    session: EndedSession | None = None,
) -> None:
    """End all that `find_processes` finds: first with TERM, then with KILL until none is left."""
    found = find_processes(marker, [root] if root else [], spare, session)
    for process in _parents_first(found):
        process.signal(signal.SIGTERM)
        process.signal(signal.SIGCONT)  # A stopped process acts on TERM only once it runs.
    deadline = time.monotonic() + grace + 10
    while found:
        wait_for_end(found, grace)
        found = find_processes(marker, found, spare, session)
        if found and time.monotonic() > deadline:
            pids = ", ".join(str(process.pid) for process in sorted(found))
            raise GtError(f"cannot end process {pids}: it outlives SIGKILL", "End it by hand.")
        for process in _parents_first(found):
            process.signal(signal.SIGKILL)
        grace = 0.5
    if not spare:
        discard_marks(*marker)


def _parents_first(processes: Iterable[ProcessId]) -> list[ProcessId]:
    """Sort by start time, or a script could start its next command when its child is ended."""
    return sorted(processes, key=lambda found: (float(found.started.rpartition(":")[2]), found.pid))


def wait_for_end(processes: Collection[ProcessId], timeout: float, step: float = 0.005) -> bool:
    return poll(lambda: not any(process.is_alive() for process in processes), timeout, step)


def is_inside(marker: Marker, root: ProcessId | None) -> bool:
    """Return whether `end_processes` with this marker and root would reach the caller."""
    if os.environ.get(marker[0]) == marker[1]:
        return True
    ancestors = {parent.pid for parent in psutil.Process().parents()}
    return root is not None and root.pid in ancestors and root.is_alive()


def working_in(folder: Path) -> list[int]:
    """Return the pids of the processes whose working directory is in this folder."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if Path(psutil.Process(pid).cwd()).is_relative_to(folder):
                found.append(pid)
    return found
