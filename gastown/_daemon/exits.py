"""Learns from the kernel when a process ends. tmux's own hook misses some."""

import os
import select
import sys
from collections.abc import Callable, Set
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from gastown._processes import ProcessId


class ExitWatcher:
    def __init__(self, tasks: TaskGroup, on_exit: Callable[[], None]) -> None:
        self._tasks = tasks
        self._on_exit = on_exit
        self._watched: dict[ProcessId, anyio.CancelScope] = {}

    def watch_only(self, processes: Set[ProcessId]) -> None:
        """Each exit is reported once, however long its process stays in the set."""
        for process in self._watched.keys() - processes:
            self._watched.pop(process).cancel()
        for process in processes - self._watched.keys():
            self._watched[process] = anyio.CancelScope()
            self._tasks.start_soon(self._watch, process, self._watched[process])

    async def _watch(self, process: ProcessId, scope: anyio.CancelScope) -> None:
        with scope:
            with suppress(OSError, AttributeError):
                descriptor = _exit_descriptor(process.pid)
                try:
                    # Checked after opening, since the pid may have had a new owner by then.
                    if process.is_alive():
                        await anyio.wait_readable(descriptor)
                finally:
                    os.close(descriptor)
            while process.is_alive():  # This system has no such descriptor, or none to spare.
                await anyio.sleep(1)
            self._on_exit()


def _exit_descriptor(pid: int) -> int:
    """Becomes readable when the process ends."""
    if sys.platform == "linux":
        return os.pidfd_open(pid)
    queue = select.kqueue()
    try:
        exited = select.kevent(pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)
        queue.control([exited], 0)
        return os.dup(queue.fileno())
    finally:
        queue.close()
