"""Finds the town's locks that are held, and those whose holder is stopped or overdue."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gastown._core.store.connection import THE_DATABASE
from gastown._core.store.write_lock import writer_pid
from gastown._core.system.clock import poll
from gastown._core.system.files import is_locked
from gastown._core.system.locks.holders import (
    Holder,
    holder_of,
    holder_with_pid,
    is_stopped,
    read_note,
)
from gastown._core.town import Town

_LONGEST_WRITE = 1.5
_LEAST_LIMIT = 120.0
_POLECAT_LIMIT = 2 * 3600.0
"""A polecat's lock is held through its whole set-up, or its salvage and teardown."""
_SPAWN_LOCKS, _AGENT_LOCKS = ("lock", "keyboard"), ("keyboard.lock", "signals.lock")


class HeldLock(NamedTuple):
    what: str
    pid: int
    path: str | None = None
    """None for the database."""
    held_for: float = 0.0
    overdue: bool = False


class StuckLock(NamedTuple):
    lock: HeldLock
    holder: Holder | None


def held_locks(town: Town) -> list[HeldLock]:
    """List the locks that are held at this instant, without the one that each daemon keeps."""
    pid = writer_pid(town)
    return [*([] if pid is None else [HeldLock(THE_DATABASE, pid)]), *_held_files(town)]


def stuck_locks(town: Town) -> list[StuckLock]:
    """List the locks whose holder is stopped or overdue. It waits only while someone is writing."""
    stuck = list(filter(None, [stuck_writer(town)]))
    for lock in _held_files(town):
        if (lock.overdue or is_stopped(lock.pid)) and (holder := holder_of(str(lock.path))):
            stuck.append(StuckLock(lock, holder))
    return stuck


def stuck_writer(town: Town) -> StuckLock | None:
    """Nothing says when a write began, so this watches it for as long as one may take."""
    if (pid := writer_pid(town)) is None:
        return None
    stopped = bool(pid) and is_stopped(pid)
    if poll(lambda: writer_pid(town) != pid, 0 if stopped else _LONGEST_WRITE, 0.002):
        return None
    lock = HeldLock(THE_DATABASE, pid, overdue=not stopped)
    return StuckLock(lock, holder_with_pid(pid) if pid else None)


def _held_files(town: Town) -> Iterator[HeldLock]:
    for path in _lock_files(town):
        with suppress(OSError):
            if is_locked(path) and (note := read_note(path)):
                limit = max(_LEAST_LIMIT, 2 * note.wait)
                overdue = note.held_for > (_POLECAT_LIMIT if path.endswith("/lock") else limit)
                yield HeldLock(note.what, note.pid, path, note.held_for, overdue)


def _lock_files(town: Town) -> Iterator[str]:
    """List where locks are kept. Every `gt status` does this, so it uses no `Path` or `glob`."""
    state = str(town.state)
    yield from (
        path for path in _inside(f"{state}/locks") if not path.endswith((".daemon", ".wake"))
    )
    for spawn in _inside(f"{state}/spawns"):
        yield from (f"{spawn}/{name}" for name in _SPAWN_LOCKS)
        for agent in (path for path in _inside(spawn) if path.startswith(f"{spawn}/agent")):
            yield from (f"{agent}/{name}" for name in _AGENT_LOCKS)
    for store in _inside(f"{state}/salvage"):
        yield f"{store}/.history.lock"
        yield from _inside(f"{store}/.locks")
    # A private repository's lock is left out, since it is only taken under one of the others.
    for repo in (f"{rig}/.repo.git" for rig in _inside(str(town.root))):
        yield from (path for path in _inside(repo) if path.startswith(f"{repo}/gt"))
        yield from (path for path in _inside(f"{repo}/submodules") if path.endswith(".held"))


def _inside(folder: str) -> list[str]:
    with suppress(OSError):
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    return []
