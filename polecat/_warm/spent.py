"""Puts off deleting a worktree's installed packages until nobody is waiting for the disk.

They are most of its files, and deleting them takes about as long as copying them did.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.system.mounts import refuse_mounts
from polecat._warm.recipes.node import MODULES
from polecat._warm.recipes.python import VENV

_PREFIX = "spent-"
_AMPLE_DISK = 10 << 30
"""With fewer bytes free, the person may be deleting the worktree to make room."""


def packages_in(worktree: Path) -> list[Path]:
    folders = [] if worktree.is_symlink() else [worktree / MODULES, worktree / VENV]
    return [folder for folder in folders if os.path.isdir(folder) and not folder.is_symlink()]


def put_off_packages(worktree: Path, cache: Path) -> None:
    """Call it before deleting the worktree, which then meets and reports whatever stayed."""
    with suppress(GtError, OSError):  # Among them, that the rig has no cache.
        if (folders := packages_in(worktree)) and shutil.disk_usage(cache).free >= _AMPLE_DISK:
            refuse_mounts(worktree)
            for folder in folders:
                folder.rename(cache / f"{_PREFIX}{os.urandom(8).hex()}")


def spent_in(cache: Path) -> list[Path]:
    return list(cache.glob(f"{_PREFIX}*"))
