"""Keeps one copy of the entry in use ready, so that the next worktree only has to rename it."""

import shutil
from contextlib import suppress
from pathlib import Path

from polecat._warm.entries import Entry, entries_in
from polecat._warm.scratch import scratch, throw_away
from polecat._warm.trees import copy_tree, seal_of

_SPARE = "spare"


def copy_of(entry: Entry, folder: Path, *, idly: bool = False) -> Path | None:
    """Copy an entry's files into a new folder. If they are damaged, delete it and return None."""
    files = folder / "files"
    folder.mkdir(exist_ok=True)
    try:
        copy_tree(entry.files, files, idly=idly)
    except OSError:
        if _is_usable(entry):  # The disk may be full.
            raise
    if _is_usable(entry):
        return files
    entry.delete()
    return None


def take_spare(entry: Entry, folder: Path) -> Path | None:
    """Move the spare to `folder`, and return its files. Of several takers, one gets it."""
    with suppress(OSError):
        (entry.path / _SPARE).rename(folder)
        if seal_of(folder / "files") == (folder / "seal").read_text(errors="replace"):
            return folder / "files"
    return None


def has_spare(entry: Entry) -> bool:
    return (entry.path / _SPARE).exists()


def lacks_spare(cache: Path) -> bool:
    return not all(map(has_spare, _in_use(entries_in(cache))))


def make_spares(cache: Path, keep_free: int) -> None:
    """Make those for which there is room, with `keep_free` bytes left."""
    entries = entries_in(cache)
    in_use = _in_use(entries)
    for entry in entries:
        if entry not in in_use and has_spare(entry):
            throw_away(cache, entry.path / _SPARE)
    for entry in in_use:
        if has_spare(entry) or shutil.disk_usage(cache).free < keep_free + 2 * entry.manifest.size:
            continue
        with scratch(cache) as folder, suppress(FileNotFoundError):  # It was deleted meanwhile.
            if files := copy_of(entry, folder, idly=True):
                (folder / "seal").write_text(seal_of(files))
                folder.rename(entry.path / _SPARE)


def _in_use(entries: list[Entry]) -> list[Entry]:
    latest = {entry.manifest.kind: entry for entry in reversed(entries)}
    return [entry for entry in latest.values() if not entry.manifest.unfit]


def _is_usable(entry: Entry) -> bool:
    with suppress(OSError):
        return entry.is_intact()
    return False
