"""Lists the repository's paths for the comparator, within a size."""

import posixpath
from collections import Counter
from collections.abc import Collection
from itertools import accumulate

_PER_ENTRY = 4  # Quotes, a comma and a space.
_LAST_ENTRY = 20


def list_paths(paths: Collection[str], changed: Collection[str], room: int) -> list[str]:
    """List every path if they fit in `room` bytes.

    Otherwise folders stand for their files, as `docs/ (120 files)`. The deepest are folded first,
    and those that hold a changed file last. If even the top folder does not fit, it is cut short.
    """
    near = {posixpath.dirname(path) for path in changed}
    listing = sorted(paths)
    deepest = max((path.count("/") for path in listing), default=0)
    folds = [(depth, near) for depth in range(deepest, 0, -1)] + [(1, set())]
    for depth, spared in folds:
        if size_of(listing) <= room:
            break
        listing = _folded(paths, depth, spared)
    if size_of(listing) <= room:
        return listing
    listing.sort(key=lambda entry: "/" not in entry)
    sizes = accumulate(size_of([entry]) for entry in listing)
    fitting = sum(size <= room - _LAST_ENTRY for size in sizes)
    return [*listing[:fitting], f"({len(listing) - fitting} more)"]


def size_of(listing: Collection[str]) -> int:
    return sum(len(entry.encode(errors="replace")) + _PER_ENTRY for entry in listing)


def _folded(paths: Collection[str], depth: int, spared: Collection[str]) -> list[str]:
    whole, folders = [], Counter[str]()
    for path in paths:
        if path.count("/") < depth or posixpath.dirname(path) in spared:
            whole.append(path)
        else:
            folders["/".join(path.split("/")[:depth])] += 1
    return sorted([*whole, *(f"{name}/ ({count} files)" for name, count in folders.items())])
