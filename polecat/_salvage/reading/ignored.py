"""Which ignored files a salvage leaves out."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from gastown._core.settings.schema.salvage import SalvageSettings
from gastown._core.town import ATTACHMENTS_FOLDER
from polecat._salvage import long_paths
from polecat._salvage.files import walk
from polecat._salvage.reading.changes import Changes

MOUNT = "a mount"
TOO_LARGE = "ignored and over salvage.max_ignored_size"


@dataclass
class Ignored:
    kept: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)  # The reason, by path.


def sort_ignored(
    sandbox: Path,
    changes: Changes,
    settings: SalvageSettings,
    unread: Mapping[str, str],
    apart: Collection[str],
) -> Ignored:
    """Divide the ignored paths into those to keep and those to drop.

    `unread` gives paths that are dropped without a look inside, each with its reason. `apart`
    gives those that are neither kept nor dropped here.
    """
    ignored = Ignored(dropped=dict(unread))
    in_use = {os.path.dirname(path) for path in changes.tracked | changes.changed}
    in_use = {folder for path in in_use for folder in _prefixes(path)}
    for path in sorted(changes.ignored):
        # A cache with a .gitignore of its own is listed file by file.
        candidates = (part for part in _prefixes(path) if part not in in_use)
        if cache := next((part for part in candidates if _rebuildable(part, settings)), None):
            ignored.dropped[cache] = "rebuildable"
        else:
            with suppress(FileNotFoundError):  # A service that still runs has removed it.
                _sort_one(sandbox, path, settings, ignored, apart)
    return ignored


def _prefixes(path: str) -> list[str]:
    """Return a path's folders and the path itself: `a/b/c` gives `a`, `a/b` and `a/b/c`."""
    parts = path.split("/")
    return ["/".join(parts[: depth + 1]) for depth in range(len(parts))]


def _rebuildable(path: str, settings: SalvageSettings) -> bool:
    patterns = (pattern.strip("/") for pattern in (*settings.rebuildable, ATTACHMENTS_FOLDER))
    return "/.git/" not in path and any(
        fnmatchcase(path if "/" in pattern else os.path.basename(path), pattern)
        for pattern in patterns
    )


def _sort_one(
    sandbox: Path, top: str, settings: SalvageSettings, ignored: Ignored, apart: Collection[str]
) -> None:
    """Keep one ignored path, apart from what is rebuildable or too large in it.

    Sizes are judged from the deepest level up, so a script beside a huge build product is kept.
    """

    def skip(path: str) -> bool:
        if path != name and not path.startswith(f"{name}/"):
            return True
        if os.path.join(parent, path) in ignored.dropped or os.path.join(parent, path) in apart:
            return True
        if rebuildable := _rebuildable(os.path.join(parent, path), settings):
            dropped[os.path.join(parent, path)] = "rebuildable"
        return rebuildable

    parent, name = os.path.split(top)
    dropped: dict[str, str] = {}
    found = long_paths.lstat(sandbox / top)
    with ExitStack() as undo:
        is_folder = stat.S_ISDIR(found.st_mode)
        contents = list(walk(sandbox / parent, skip, undo, {})) if is_folder else [(name, found)]
    sizes, files = Counter[str](), Counter[str]()
    for path, found in reversed(contents):
        if not stat.S_ISDIR(found.st_mode):
            sizes[path], files[path] = found.st_size, 1
        if 0 < settings.max_ignored_size < sizes[path]:
            dropped[os.path.join(parent, path)] = TOO_LARGE
        else:
            sizes[os.path.dirname(path)] += sizes[path]
            files[os.path.dirname(path)] += files[path]
    for path, reason in dropped.items():
        if not any(folder in dropped for folder in _prefixes(path)[:-1]):
            ignored.dropped[path] = reason
    if files[""]:
        ignored.kept.append(top)
