"""Folders in the cache for work that is under way. What a killed process leaves is swept away."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.system.files import private_dir
from gastown._core.system.processes import ProcessId, identify
from gastown._core.system.removal import discard
from gastown._core.system.user_commands import end_job

_PREFIX = "scratch-"


@contextmanager
def scratch(cache: Path) -> Iterator[Path]:
    """Yield a free path. It is deleted afterwards, with all whose names are its and a suffix.

    Its name is the job id for commands that are run in it.
    """
    path = private_dir(cache) / f"{_PREFIX}{os.urandom(12).hex()}"
    # A link is made whole in one step, and even on a full disk.
    path.with_suffix(".owner").symlink_to(str(identify(os.getpid())))
    try:
        yield path
    finally:
        _delete(path)


def throw_away(cache: Path, path: Path) -> None:
    """Delete a folder such that nobody finds half of it under its name."""
    with scratch(cache) as aside, suppress(FileNotFoundError):
        path.rename(aside)


def sweep_scratch(cache: Path) -> None:
    for path in {found.with_suffix("") for found in cache.glob(f"{_PREFIX}*")}:
        if not _has_live_owner(path):
            end_job(path.name)
            _delete(path)


def _has_live_owner(path: Path) -> bool:
    with suppress(OSError, ValueError):
        pid, started = os.readlink(path.with_suffix(".owner")).split()
        return ProcessId(int(pid), started).is_alive()
    return False


def _delete(path: Path) -> None:
    owner = path.with_suffix(".owner")
    for part in (*set(path.parent.glob(f"{path.name}*")) - {owner}, owner):
        with suppress(GtError):  # Something is mounted in it, so it waits for a later sweep.
            discard(part, spare_unreadable=True)
