"""Searches a tree's text files for many terms at once.

`git grep` is not used: with 80 terms and no regard to case, it took two minutes of CPU for 50 MB.
"""

import posixpath
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from witness._verify.change.artifact import SUBMODULE, SYMLINK, Artifact

_LARGEST_FILE, _BATCH, _MOST_BYTES = 1 << 20, 8 << 20, 128 << 20


@dataclass
class Matches:
    terms: dict[str, set[str]] = field(default_factory=dict)
    """The terms that each file has, if only inside other words."""
    unsearched: int = 0
    """How many files were too many to search."""


def search(artifact: Artifact, terms: Collection[str], *, enough: Mapping[str, int]) -> Matches:
    """Look for `terms`, which are in lower case. Files beside a changed one are searched first.

    A term is dropped once it has been found in `enough` files.
    """
    entries, near = artifact.entries, {posixpath.dirname(path) for path in artifact.changed}
    paths = [
        path
        for path, entry in entries.items()
        if terms and entry.mode not in (SYMLINK, SUBMODULE) and entry.size <= _LARGEST_FILE
    ]
    paths.sort(key=lambda path: (posixpath.dirname(path) not in near, entries[path].size))
    ends = accumulate(entries[path].size for path in paths)
    within = [(path, end) for path, end in zip(paths, ends, strict=True) if end <= _MOST_BYTES]
    matches = Matches(unsearched=len(paths) - len(within))
    wanted, spread = set(terms), Counter[str]()
    for _, batch in groupby(within, lambda each: each[1] // _BATCH):
        for path, data in artifact.contents([path for path, _ in batch]):
            text = "" if b"\0" in data[:8000] else data.decode(errors="replace").lower()
            if held := {term for term in wanted if term in text}:
                matches.terms[path] = held
                spread.update(held)
                wanted -= {term for term in held if spread[term] == enough.get(term)}
    return matches
