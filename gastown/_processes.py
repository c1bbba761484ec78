"""The one owner of the process table. A process is ours by identity or marker, never by name."""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from gastown._clock import boot_id, poll
from gastown._errors import GtError

Marker = tuple[str, str]
"""An environment variable and its value, which every child inherits."""

# What `psutil.Process` wraps. The wrapper checks a pid's identity at each step, and so reads the
# table five times over. A sweep signals nothing, and `ProcessId` makes that check for those who do.
_PlatformProcess = psutil._psplatform.Process  # type: ignore[attr-defined]


class ProcessId(NamedTuple):
    """A pid with its start time, which a later owner of the same pid cannot share."""

    pid: int
    started: str

    def is_alive(self) -> bool:
        return identify(self.pid) == self

    def __str__(self) -> str:
        return f"{self.pid} {self.started}"

    def signal(self, number: int) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, number)


def identify(pid: int) -> ProcessId | None:
    """The live process with this pid. A defunct one is not live."""
    try:
        if sys.platform == "linux":
            # psutil's create_time() moves when the clock is stepped; ticks since boot do not.
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            # A leader that has exited is "Z" while its other threads still run and hold its locks.
            defunct, started = fields[0] in b"ZX" and fields[17] in b"01", fields[19].decode()
        else:
            process = psutil.Process(pid)
            defunct = process.status() == psutil.STATUS_ZOMBIE
            started = str(process.create_time())
    except (OSError, IndexError, psutil.Error):
        return None
    return None if defunct else ProcessId(pid, f"{boot_id()}:{started}")


def recorded_process(file: Path) -> ProcessId | None:
    """The process whose identity was written to this file, if it still lives."""
    try:
        pid, started = file.read_text().split()
        process = ProcessId(int(pid), started)
    except (FileNotFoundError, ValueError):
        return None
    return process if process.is_alive() else None


@dataclass(frozen=True)
class TreeUsage:
    cpu_seconds: float
    """Includes children that have ended, or a shell that runs short commands would look idle."""
    runnable: bool
    memory_bytes: int | None
    pids: Collection[int]


class Sweep:
    """One reading of the whole process table."""

    def __init__(self) -> None:
        self._children: dict[int, list[int]] = defaultdict(list)
        self._processes: dict[int, Any] = {}
        for pid in psutil.pids():
            with suppress(psutil.Error):
                process = _PlatformProcess(pid)
                process.oneshot_enter()  # Its parent, status and CPU times come from one reading.
                self._children[process.ppid()].append(pid)
                self._processes[pid] = process

    def tree(self, roots: Iterable[int]) -> set[int]:
        found: set[int] = set()
        pending = [pid for pid in roots if pid in self._processes]
        while pending:
            pid = pending.pop()
            if pid not in found:
                found.add(pid)
                pending += self._children.get(pid, ())
        return found

    def is_running(self, pid: int) -> bool:
        """psutil's own `is_running` is true of a defunct process too."""
        with suppress(KeyError, psutil.Error):
            return bool(self._processes[pid].status() != psutil.STATUS_ZOMBIE)
        return False

    def usage(self, root: int, *, memory: bool) -> TreeUsage:
        cpu, runnable, resident = 0.0, False, 0
        pids = self.tree([root])
        for process in (self._processes[pid] for pid in pids):
            with suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:4])
                runnable |= process.status() == psutil.STATUS_RUNNING
                resident += process.memory_info().rss if memory else 0
        return TreeUsage(cpu, runnable, resident if memory else None, pids)

    def marked(self, variable: str) -> dict[int, str]:
        """The value of `variable` in each process that was started with it."""
        values = {}
        for pid, process in self._processes.items():
            with suppress(psutil.Error, OSError):
                if (value := process.environ().get(variable)) is not None:
                    values[pid] = value
        return values

    def carrying(self, marker: Marker) -> list[int]:
        return [pid for pid, value in self.marked(marker[0]).items() if value == marker[1]]

    def in_session(self, leader: int) -> list[int]:
        members = []
        for pid in self._processes:
            with suppress(OSError):
                if os.getsid(pid) == leader:
                    members.append(pid)
        return members


def open_files(pids: Iterable[int]) -> set[Path]:
    paths: set[Path] = set()
    for pid in pids:
        with suppress(psutil.Error, OSError):
            paths.update(Path(file.path) for file in psutil.Process(pid).open_files())
    return paths


def find_processes(
    marker: Marker, known: Iterable[ProcessId] = (), spare: Marker | None = None
) -> set[ProcessId]:
    """Those that carry the marker, those known and their sessions, and all their descendants."""
    alive = [process for process in known if process.is_alive()]
    if not (alive or _may_be_carried(marker)):
        return set()
    sweep = Sweep()
    roots = sweep.carrying(marker)
    for process in alive:
        roots += [process.pid, *sweep.in_session(process.pid)]
    spared = {os.getpid(), *(sweep.tree(sweep.carrying(spare)) if spare else ())}
    return {found for pid in sweep.tree(roots) - spared if (found := identify(pid))}


def _may_be_carried(marker: Marker) -> bool:
    """A quick look that spares most callers a whole sweep, since most commands leave nothing."""
    if sys.platform != "linux":
        return True
    entry = os.fsencode("=".join(marker)) + b"\0"
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            if entry in file.read():
                return True
    return False


def end_processes(
    marker: Marker,
    root: ProcessId | None = None,
    *,
    grace: float = 2.0,
    spare: Marker | None = None,
) -> None:
    """End a whole tree: TERM, then KILL, until a fresh sweep finds none of it."""
    found = find_processes(marker, [root] if root else [], spare)
    for process in _parents_first(found):
        process.signal(signal.SIGTERM)
        process.signal(signal.SIGCONT)  # A stopped process acts on TERM only once it runs.
    deadline = time.monotonic() + grace + 10
    while found:
        wait_for_end(found, grace)
        found = find_processes(marker, found, spare)
        if found and time.monotonic() > deadline:
            pids = ", ".join(str(process.pid) for process in sorted(found))
            raise GtError(f"cannot end process {pids}: it outlives SIGKILL", "End it by hand.")
        for process in _parents_first(found):
            process.signal(signal.SIGKILL)
        grace = 0.5


def _parents_first(processes: Iterable[ProcessId]) -> list[ProcessId]:
    """A script that outlived its running command, even for an instant, would start the next."""
    return sorted(processes, key=lambda found: (float(found.started.rpartition(":")[2]), found.pid))


def wait_for_end(processes: Collection[ProcessId], timeout: float, step: float = 0.005) -> bool:
    return poll(lambda: not any(process.is_alive() for process in processes), timeout, step)


def is_inside(marker: Marker, root: ProcessId | None) -> bool:
    """Whether ending that tree would end this process."""
    if os.environ.get(marker[0]) == marker[1]:
        return True
    ancestors = {parent.pid for parent in psutil.Process().parents()}
    return root is not None and root.pid in ancestors and root.is_alive()
