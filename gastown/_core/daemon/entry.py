"""Where a daemon's process begins. `gastown/__main__.py` calls into this module."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from gastown._core.daemon.identity import Daemon, daemon_at
from gastown._core.errors import Busy
from gastown._core.system.files import take_lock
from gastown._core.system.processes import identify
from gastown._core.town import Town


def become(town: Town, daemon: Daemon) -> None:
    """Be this daemon until told to stop. Raises Busy if another process is."""
    town = town.acting_as(daemon.address)
    # Before the slow imports, so that a second start costs little and the first shows at once.
    lock = take_lock(daemon.lock_file(town), wait=0.1, what=daemon.title, note=False)
    # Cut only afterwards, so that a daemon that restarts in place is never seen missing.
    os.ftruncate(lock, os.write(lock, str(identify(os.getpid())).encode()))

    # What the imports make is there to stay, so the collector need not ever look through it.
    gc.disable()
    from gastown._core.daemon.event_loop import serve

    work = import_code(daemon).make_work(town, daemon)
    gc.freeze()
    gc.set_threshold(10_000)  # Nearly all that a cycle makes is freed without the collector.
    gc.enable()
    # After each system call, a job waits this long for a thread that computes. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    serve(town, daemon, work)


def import_code(daemon: Daemon) -> ModuleType:
    """Import what the daemon runs on, and return the module of its role."""
    import_module("gastown._core.daemon.event_loop")
    return import_module(daemon.module)


def run_daemon(root: str, address: str) -> None:
    """Become the daemon at `address`. If it runs already, there is nothing to do."""
    with suppress(Busy):
        become(Town(Path(root)), _daemon_or_exit(address))


def check_daemon(address: str) -> None:
    """Raise unless the code of the daemon at `address` can be imported."""
    import_code(_daemon_or_exit(address))


def _daemon_or_exit(address: str) -> Daemon:
    return daemon_at(address) or sys.exit(f"there is no daemon '{address}'")
