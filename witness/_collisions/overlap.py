"""Decides from names and parents alone whether a merge is worth trying. No I/O."""

from collections.abc import Iterable, Mapping, Sequence, Set

_ADDED = ":000000 "


def may_conflict(changes: Mapping[str, str], moved: Set[str]) -> bool:
    """Whether a branch's changes, as `Trial.work` gives them, can conflict with these files'."""
    if not moved.isdisjoint(changes) or not moved.isdisjoint(_folders(changes)):
        return True
    # A file may have become a folder, and a new file's folder may have been renamed.
    added = [name for name, change in changes.items() if change.startswith(_ADDED)]
    return not _folders(moved).isdisjoint([*added, *(name.rpartition("/")[0] for name in added)])


def fork_points(tip: str, parents: Mapping[str, Sequence[str]]) -> set[str]:
    """Return the target's commits that `tip` is built on. `parents` has all that are not its."""
    seen, waiting = {tip}, [tip]
    while waiting:
        new = set(parents.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += new
    return {commit for commit in seen if commit not in parents}


def _folders(names: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        folder = name
        while (folder := folder.rpartition("/")[0]) and folder not in found:
            found.add(folder)
    return found
