"""Finds when a sandbox's files last changed, and what they hold. It runs git, so it is slow."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.store.tables.polecats import Polecat
from gastown._core.system.git import git, uncommitted_files
from gastown._core.system.process_table import open_files
from gastown._core.town import Town
from polecat._state.polecats import sandbox_of
from witness._rules.model import Observation

_TIMEOUT = 120.0
_CLOCK_TOLERANCE = 60.0
"""How far the clock of a file server may be ahead of ours."""
_LARGEST_READ, _MOST_READ = 1 << 20, 500
"""Any other file counts as having new contents whenever it is written."""


def add_file_activity(town: Town, polecat: Polecat, seen: Observation) -> Observation:
    sandbox = sandbox_of(town, polecat).resolve()
    held = [_changed_at(path) for path in open_files(seen.pids) if path.is_relative_to(sandbox)]
    try:
        changes = list(_changes(sandbox))
    except GtError as error:
        return replace(seen, files_at=0.0, failed_probe=error.message)
    times, contents = zip(*changes, strict=True)
    # After the clock is set back, a time in the future would hide every later change.
    soon = time.time() + _CLOCK_TOLERANCE
    return replace(
        seen,
        files_at=max((at for at in times if at <= soon), default=0.0) or max(times),
        contents=hashlib.sha256(b"\0".join(contents)).hexdigest()[:12],
        written_at=max(held, default=0.0),
    )


def _changes(checkout: Path) -> Iterator[tuple[float, bytes]]:
    """Yield the time and the contents of HEAD, and of each uncommitted file."""
    names = uncommitted_files(checkout, timeout=_TIMEOUT)
    # A repository with no commit has no tree, and `--revs-only` then prints nothing.
    tree = git(checkout, "rev-parse", "--revs-only", "HEAD^{tree}")
    head_log = git(checkout, "rev-parse", "--path-format=absolute", "--git-path", "logs/HEAD")
    yield _changed_at(Path(head_log)) if os.path.exists(head_log) else 0.0, tree.encode()
    for number, name in enumerate(sorted(names)):
        path = checkout / name
        yield _changed_at(path), os.fsencode(name) + _contents(path, may_read=number < _MOST_READ)
        if not path.is_symlink() and os.path.exists(path / ".git"):
            yield from _changes(path)


def _contents(path: Path, *, may_read: bool) -> bytes:
    with suppress(OSError):
        found = path.lstat()
        if may_read and stat.S_ISREG(found.st_mode) and found.st_size <= _LARGEST_READ:
            return hashlib.sha256(path.read_bytes()).digest()
        return str(found.st_ctime_ns).encode()
    return b""


def _changed_at(path: Path) -> float:
    """Return the path's ctime, which unlike its mtime cannot be set back.

    For a deleted file, return that of the nearest folder above it.
    """
    for place in (path, *path.parents):
        with suppress(OSError):
            return place.lstat().st_ctime
    return 0.0
