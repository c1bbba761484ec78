"""Tells whether the person has changed a worktree since it was handed to them."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from polecat._salvage.reading.source import Source
from polecat._salvage.state import Survey, git_state, surveyed
from polecat._tries.place import Record, Try


def source_of(tried: Try, commit: str) -> Source:
    return Source(tried.town.repo(tried.rig), tried.repo, tried.path, tried.branch, commit)


def contents_of(tried: Try, commit: str, settings: Settings) -> str:
    """Digest all that a salvage would keep, of which the set-up may have made some."""
    no_limit = settings.salvage.model_copy(update={"max_ignored_size": 0})
    with surveyed(source_of(tried, commit), no_limit) as found:
        facts = [found.summary, found.state.head, sorted(_stamps(found))]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def is_edited(tried: Try, record: Record, settings: Settings) -> bool:
    """Whatever cannot be read counts as edited."""
    if record["contents"] is None:
        return False
    try:
        if not tried.path.exists():  # They have deleted it, but any commits are beside it.
            return tried.repo.exists() and not git_state(source_of(tried, record["commit"])).clean
        return contents_of(tried, record["commit"], settings) != record["contents"]
    except (GtError, OSError):
        return True


def _stamps(found: Survey) -> Iterator[tuple[str, int, int]]:
    for name in {*found.changes.changed, *found.ignored.kept}:
        yield name, 0, 0  # It may be a file that was deleted.
        for file in _files(found, found.sandbox / name):
            with suppress(FileNotFoundError, NotADirectoryError):
                status = file.lstat()
                yield str(file.relative_to(found.sandbox)), status.st_mtime_ns, status.st_size


def _files(found: Survey, top: Path) -> Iterator[Path]:
    def is_kept(path: Path) -> bool:
        return str(path.relative_to(found.sandbox)) not in found.ignored.dropped

    if top.is_symlink() or not top.is_dir():
        yield top
        return
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if is_kept(Path(parent, name))]
        yield from filter(is_kept, (Path(parent, name) for name in files))
