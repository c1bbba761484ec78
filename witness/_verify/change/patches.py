"""Reads which lines a patch removes and adds."""

import re
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


@dataclass
class Edits:
    """The text of lines by their numbers: `removed` in the old file, `added` in the new one."""

    removed: dict[int, str] = field(default_factory=dict)
    added: dict[int, str] = field(default_factory=dict)
    dropped: set[int] = field(default_factory=set)
    """The removed lines that nothing took the place of."""


def edits_in(patch: str) -> Edits:
    edits, old, new = Edits(), 0, 0
    in_hunk = False
    run: list[int] = []
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
        elif line.startswith("diff --git "):
            in_hunk = False
        elif not in_hunk or line.startswith("\\"):
            continue
        elif line.startswith("-"):
            edits.removed[old] = line[1:]
            run.append(old)
            old += 1
            continue
        elif line.startswith("+"):
            edits.added[new] = line[1:]
            new, run = new + 1, []
        else:
            old, new = old + 1, new + 1
        edits.dropped.update(run)
        run = []
    edits.dropped.update(run)
    return edits
