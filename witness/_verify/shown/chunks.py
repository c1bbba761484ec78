"""Divides the diff and the files among the comparator's calls, and reports what does not fit."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from gastown._core.console.text import one_line
from witness._verify.change.artifact import Artifact, Change
from witness._verify.shown.withheld import instructs_agents


@dataclass
class Part:
    diff: str = ""
    files: dict[str, str] = field(default_factory=dict)
    related: dict[str, str] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    size: int = 0


@dataclass
class Plan:
    parts: list[Part] = field(default_factory=lambda: [Part()])
    tree: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plan_parts(
    artifact: Artifact, *, covered: Sequence[str], unsent: Collection[str], room: int, calls: int
) -> Plan:
    """Divide the change into at most `calls` parts, each with up to `room` bytes of diff.

    A change or a `covered` file that does not fit is reported as skipped. The `unsent` files are
    only named.
    """
    plan, unread = Plan(), []

    def place(path: str, diff: str, text: str | None) -> bool:
        size = _size(diff) + _size(text or "")
        part = next((part for part in plan.parts[-1:] if part.size + size <= room), None)
        if not part and size <= room and len(plan.parts) < calls:
            plan.parts.append(part := Part())
        if part:
            part.diff += diff
            part.size += size
            part.paths.append(path)
            if text is not None:
                part.files[path] = text
        return bool(part)

    changes = [_named(each) if each.path in unsent else each for each in artifact.changes]
    for change in changes:
        is_wanted = change.path in covered and change.path not in unsent
        whole = artifact.text(change.path) if is_wanted else None
        if whole is not None and place(change.path, change.patch, whole):
            continue
        placed = all(place(change.path, piece, None) for piece in _pieces(change, room))
        if not placed or change.unread == "too large":
            unread.append(change.path)
    for path in (path for path in covered if path not in artifact.changed):
        text = None if instructs_agents(path) else artifact.text(path)
        if text is not None and not place(path, "", text):
            unread.append(path)
    plan.skipped += map(_unread, unread)
    if binary := [change.path for change in changes if change.unread == "binary"]:
        plan.notes.append(f"Binary, so compared by name only: {one_line(', '.join(binary), 600)}")
    _number_parts(plan.parts, artifact)
    return plan


def add_full_texts(
    plan: Plan, paths: Sequence[str], covered: Collection[str], artifact: Artifact, limit: int
) -> None:
    """Put each file's text beside its diff, while that part stays within `limit` bytes."""
    homes = {path: part for part in plan.parts for path in part.paths}
    left_out = []
    for path in dict.fromkeys(paths):
        part, entry = homes.get(path, plan.parts[-1]), artifact.entries.get(path)
        if not entry or path in part.files:
            continue
        if part.size + entry.size > limit:
            left_out.append(path)
        elif (text := artifact.text(path)) is not None:
            part.files[path] = text
            part.size += entry.size
    if left_out:
        plan.notes.append(f"No room for the full text of: {one_line(', '.join(left_out), 600)}")
    unread = [_unread(path) for path in left_out if path in covered]
    plan.skipped += [each for each in unread if each not in plan.skipped]


def _unread(path: str) -> str:
    return f"{path} was not read in full: too large for verify.max_input and verify.max_calls"


def _named(change: Change) -> Change:
    """Replace the patch of a generated file with its heading and its size."""
    heading = re.split(r"(?m)^(?:index |--- |Binary files )", change.patch, maxsplit=1)[0]
    counts = f"{len(change.edits.added)} lines added, {len(change.edits.removed)} removed"
    summary = "A generated file, not shown" + ("" if change.unread else f": {counts}")
    return Change(change.path, change.old_path, f"{heading}[{summary}]\n")


def _pieces(change: Change, room: int) -> Iterator[str]:
    if _size(change.patch) <= room:
        yield change.patch
        return
    heading = f"diff --git a/{change.old_path} b/{change.path} (continued)\n"
    width = max((room - _size(heading)) // 4, 1)  # A character takes up to four bytes.
    piece: list[str] = []
    size = 0
    for line in change.patch.splitlines(keepends=True):
        whole = _size(line) + _size(heading) <= room
        for run in [line] if whole else re.findall(rf"(?s).{{1,{width}}}", line):
            if size + _size(run) > room:
                yield "".join(piece)
                piece, size = [heading], _size(heading)
            piece.append(run)
            size += _size(run)
    yield "".join(piece)


def _number_parts(parts: list[Part], artifact: Artifact) -> None:
    """Tell the comparator that it sees only a part, so that it does not call the rest missing."""
    if len(parts) == 1:
        return
    names = sorted(artifact.changed)
    if len(names) > 200:
        names = sorted({f"{posixpath.dirname(name)}/..." for name in names})[:200]
    for number, part in enumerate(parts, 1):
        part.diff = (
            f"Part {number} of {len(parts)}; the others are read separately. "
            f"The whole change touches: {', '.join(names)}\n{part.diff}"
        )


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
