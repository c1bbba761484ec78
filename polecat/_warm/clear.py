"""Deletes a worktree's installed packages in a process of its own, at a low priority.

They are most of its files. In threads of the Witness, several such deletions would take turns at
the interpreter's lock for every file, and slow down the test run that the person is waiting for.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.system.environment import python_module
from gastown._core.system.mounts import refuse_mounts
from gastown._core.system.removal import remove_tree
from gastown._core.system.run import run

_TIMEOUT = 300


def packages_in(worktree: Path) -> list[Path]:
    folders = (worktree / name for name in ("node_modules", ".venv"))
    return [] if worktree.is_symlink() else list(filter(os.path.isdir, folders))


def clear_packages(worktree: Path) -> None:
    """Call it before deleting the worktree, which then meets and reports whatever resisted."""
    if folders := packages_in(worktree):
        with suppress(GtError):
            refuse_mounts(worktree)
            run(["nice", *python_module(__name__), *folders], cwd=Path("/"), timeout=_TIMEOUT)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        remove_tree(Path(folder), spare_unreadable=True)
