"""Searches a tree's text files for many terms at once.

`git grep` is not used: with 80 terms and no regard to case, it took two minutes of CPU for 50 MB.
"""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from gastown._core.errors import GtError
from gastown._core.system.git import try_git
from witness._verify.change.artifact import SUBMODULE, SYMLINK, Artifact

_LARGEST_FILE, _BATCH, _MOST_BYTES = 1 << 20, 8 << 20, 128 << 20


@dataclass
class Matches:
    terms: dict[str, set[str]] = field(default_factory=dict)
    """The terms that each file has, if only inside other words."""
    unsearched: int = 0
    """How many files were too many to search."""


def search(artifact: Artifact, terms: Collection[str]) -> Matches:
    """Look for `terms`, which are in lower case. Files beside a changed one are searched first."""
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
    for _, batch in groupby(within, lambda each: each[1] // _BATCH):
        for path, text in _texts(artifact, [path for path, _ in batch]):
            if held := {term for term in terms if term in text}:
                matches.terms[path] = held
    return matches


def _texts(artifact: Artifact, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    names = "".join(f"{artifact.entries[path].object}\n" for path in paths)
    result = try_git(artifact.repo, "cat-file", "--batch", stdin=names)
    if not result.ok:
        raise GtError(result.stderr)
    output, start = result.stdout, 0
    for path in paths:
        end_of_heading = output.index(b"\n", start)
        is_missing = output[start:end_of_heading].endswith(b" missing")
        start = end_of_heading + 1
        if not is_missing:
            data = output[start : start + artifact.entries[path].size]
            start += len(data) + 1
            if b"\0" not in data[:8000]:
                yield path, data.decode(errors="replace").lower()
