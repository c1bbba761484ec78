"""The cache on disk: a folder for each result of a set-up, with its files and a manifest.

An entry gets its name only when it is complete, and loses it before it is deleted. So readers need
no lock: they check the seal after they have copied.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gastown._core.system.files import is_locked, write_atomically
from gastown._core.town import Town
from polecat._warm.scratch import sweep_scratch, throw_away
from polecat._warm.spent import spent_in
from polecat._warm.trees import read_through, seal_of

KEPT_OF_A_KIND = 3
LIFETIME = 7 * 24 * 3600.0
"""It bounds how long a dependency without a pinned version stays as it was."""
_PREFIX, _MANIFEST = "entry-", "manifest.json"


@dataclass
class Manifest:
    kind: str
    commit: str
    expires_at: float
    unfit: str = ""
    """Why there are no files, and the set-up must be run in full."""
    outputs: list[str] = field(default_factory=list)
    own_part: str = ""
    facts: list[str] = field(default_factory=list)
    place: str = ""
    """The end of the path of the worktree that the files were made in."""
    naming_place: list[str] = field(default_factory=list)
    size: int = 0
    content: str = ""
    seal: str = ""

    def save(self, folder: Path) -> None:
        write_atomically(folder / _MANIFEST, json.dumps(asdict(self)), durable=False)


@dataclass
class Entry:
    path: Path
    manifest: Manifest
    used_at: float

    @property
    def files(self) -> Path:
        return self.path / "files"

    def note_use(self) -> None:
        with suppress(FileNotFoundError):  # It was deleted after it had been copied.
            os.utime(self.path / _MANIFEST)

    def is_intact(self) -> bool:
        """Its files are read only if the seal is broken, as it is after a boot."""
        manifest, seal = self.manifest, seal_of(self.files)
        if seal != manifest.seal:
            if read_through(self.files, manifest.place)[0] != manifest.content:
                return False
            manifest.seal = seal
            manifest.save(self.path)
        return True

    def delete(self) -> None:
        throw_away(self.path.parent, self.path)


def cache_of(town: Town, rig: str) -> Path:
    return town.rig_dir(rig) / ".warm"


def path_for(cache: Path, key: str) -> Path:
    """No two entries ever have the same name, so a copy cannot be partly of each."""
    return cache / f"{_PREFIX}{key}-{os.urandom(4).hex()}"


def lock_for(cache: Path, key: str) -> Path:
    return cache / f"{key}.lock"


def entries_in(cache: Path, key: str = "") -> list[Entry]:
    """Return the entries that may be used, the latest used first."""
    found = filter(None, map(_read, cache.glob(f"{_PREFIX}{key}*")))
    return sorted(found, key=lambda entry: -entry.used_at)


def trim(cache: Path, keep: int = KEPT_OF_A_KIND) -> None:
    """Delete all but the latest used entries of each kind, and all that is left over."""
    paths, usable = set(cache.glob(f"{_PREFIX}*")), entries_in(cache)
    for kind in {entry.manifest.kind for entry in usable}:
        paths -= set([entry.path for entry in usable if entry.manifest.kind == kind][:keep])
    for path in (*paths, *spent_in(cache)):
        throw_away(cache, path)
    sweep_scratch(cache)
    for lock in cache.glob("*.lock"):
        if not is_locked(lock):
            lock.unlink(missing_ok=True)


def _read(path: Path) -> Entry | None:
    with suppress(OSError, ValueError, TypeError):
        manifest = Manifest(**json.loads((path / _MANIFEST).read_bytes()))
        if time.time() < manifest.expires_at:
            return Entry(path, manifest, (path / _MANIFEST).stat().st_mtime)
    return None
