"""Finds the line that a citation means, and decides whether such a line is evidence."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from witness._verify.change.artifact import Artifact
from witness._verify.change.line_kinds import Kind, kind_of_line, lines_of
from witness._verify.change.patches import Edits
from witness._verify.intent.phrases import normalised
from witness._verify.report import Check, Evidence
from witness._verify.terms import holds

_NUMBERS = re.compile(
    r"(?i)(?:lines? ?|L)?(\d{1,9})(?:\.0)?(?: ?(?:[-–—:,]|\.\.|to) ?L?(\d{1,9}))?"
)
_COMMENT_MARKS = re.compile(r"""^(?:#+|//+|/\*+|\*|<!--|--|;+|%|"{3})\s*|\s*(?:\*/|-->|"{3})$""")
_NEAR = 3
_SHORTEST_CODE = 6


class FalseCitation(Exception):
    """A citation does not hold. The message says why."""


@dataclass(frozen=True)
class Claim:
    """What decides, for one finding and one file, whether a line that is not code counts."""

    check: Check
    description: str
    is_about_prose: bool
    is_about_comments: bool
    stale_in_prose: frozenset[str]
    stale_in_comments: frozenset[str]
    """A line that the change left as it was counts if it still has one of these terms."""


@dataclass(frozen=True)
class _Version:
    path: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.text)

    def kind(self, number: int) -> Kind:
        return kind_of_line(self.path, self.text, number)


class CitedFile:
    """One file before and after the change."""

    def __init__(self, path: str, artifact: Artifact, claim: Claim) -> None:
        change = next((c for c in artifact.changes if path in (c.path, c.old_path)), None)
        new_path, old_path = (change.path, change.old_path) if change else (path, path)
        new_path = path if path in artifact.entries else new_path
        new, old = artifact.text(new_path), artifact.base_text(old_path) if change else None
        if new is None and (old is None or new_path in artifact.entries):
            raise FalseCitation(f"{path} is not a text file")
        self._new, self._old = _Version(new_path, new or ""), _Version(old_path, old or "")
        self._edits = change.edits if change else Edits()
        self._claim = claim

    def find(self, cited: Mapping[str, object]) -> Evidence:
        """Return the first line that counts among those that the citation may mean."""
        first, last = _span(cited)
        text = cited.get("text")
        if isinstance(text, str) and text.strip():
            meant = self._with_text(text, first)
        elif cited.get("deleted") is True:
            meant = [(self._old, n) for n in self._edits.removed if first <= n <= last]
        else:
            meant = list(self._at(first, last))
        for version, number in meant:
            if version is self._old and self._counts_if_deleted(number):
                return {"file": version.path, "line": number, "deleted": True}
            if version is self._new and self._counts(number):
                return {"file": version.path, "line": number}
        if not meant:
            end = len(self._new.lines or self._old.lines)
            line = str(cited.get("line"))[:40]
            what = "deleted line" if cited.get("deleted") is True else "line"
            raise FalseCitation(f"{self._new.path} has no {what} {line}: it ends at {end}")
        version, number = meant[0]
        kind = version.kind(number)
        raise FalseCitation(f"{version.path}:{number} is {kind}, not code, a setting or data")

    def _with_text(self, text: str, near: int) -> list[tuple[_Version, int]]:
        """List the lines that have the text, nearest first. The number then hardly matters."""
        start = normalised(next(line for line in text.split("\n") if line.strip()))
        forms = {start, re.sub(r"^(?:\d+\| ?|[-+] ?)", "", start)} - {""}
        found = [
            (version, number)
            for version, numbers in (
                (self._new, range(1, len(self._new.lines) + 1)),
                (self._old, [n for n in self._edits.removed if n <= len(self._old.lines)]),
            )
            for number in numbers
            if any(form in normalised(version.lines[number - 1]) for form in forms)
            # A scrap such as "x" is on many lines, and so locates none.
            if len(start) >= _SHORTEST_CODE or abs(number - near) <= _NEAR
        ]
        if not found:
            raise FalseCitation(f'{self._new.path} has no line with "{start[:80]}"')
        found.sort(key=lambda each: abs(each[1] - near))
        is_exact = found[0][1] == near
        return [each for each in found if each[1] == near or not is_exact]

    def _at(self, first: int, last: int) -> Iterator[tuple[_Version, int]]:
        lines, edits = self._new.lines, self._edits
        # A range may end one past the last line, as an editor shows it.
        if 1 <= first <= len(lines) and last <= len(lines) + 1:
            yield from ((self._new, n) for n in range(first, min(last, len(lines)) + 1))
            if not lines[first - 1].strip() and any(map(str.strip, lines[first:])):
                beside = [n for n in (first + 1, first - 1) if n >= 1]
                yield from ((self._new, n) for n in beside)
        if first >= 1 and last <= len(self._old.lines) + 1:
            # A number that exists on both sides means the new line, unless the old one just went.
            old = edits.removed if last > len(lines) else edits.dropped
            yield from ((self._old, n) for n in sorted(old) if first <= n <= last)
        description = normalised(self._claim.description)
        for number in range(max(1, first - _NEAR), min(len(lines), first + _NEAR) + 1):
            code = normalised(lines[number - 1])
            if first and len(code) >= _SHORTEST_CODE and code in description:
                yield self._new, number

    def _counts(self, number: int) -> bool:
        claim, kind, line = self._claim, self._new.kind(number), self._new.lines[number - 1]
        is_written = number in self._edits.added
        if kind in (Kind.CODE, Kind.BLANK):
            return kind is Kind.CODE
        if is_written and claim.check is Check.FRAMING:  # It shows where the change went.
            return True
        if kind is Kind.PROSE:
            if claim.is_about_prose or (is_written and claim.check is Check.SCOPE):
                return True
            return not is_written and any(holds(line, term) for term in claim.stale_in_prose)
        if claim.is_about_comments or self._was_commented_out(line):
            return True
        return not is_written and any(holds(line, term) for term in claim.stale_in_comments)

    def _counts_if_deleted(self, number: int) -> bool:
        if number > len(self._old.lines):
            return False
        kind, claim = self._old.kind(number), self._claim
        if kind in (Kind.CODE, Kind.BLANK):
            return kind is Kind.CODE
        is_subject = claim.is_about_prose if kind is Kind.PROSE else claim.is_about_comments
        return is_subject or claim.check in (Check.SCOPE, Check.FRAMING)

    def _was_commented_out(self, comment: str) -> bool:
        code = _COMMENT_MARKS.sub("", comment.strip())
        if not code or _copies(self._old, code) <= _copies(self._new, code):
            return False
        # An old line that is kept beside its successor says nothing of what the code now does.
        successors = [line.strip() for n, line in self._edits.added.items() if self._is_new_code(n)]
        return self._claim.check is not Check.CONTENT or not difflib.get_close_matches(
            code, successors, n=1, cutoff=0.7
        )

    def _is_new_code(self, number: int) -> bool:
        return number <= len(self._new.lines) and self._new.kind(number) is Kind.CODE


def _copies(version: _Version, code: str) -> int:
    same = [n for n, line in enumerate(version.lines, 1) if line.strip() == code]
    return sum(version.kind(number) is Kind.CODE for number in same)


def _span(cited: Mapping[str, object]) -> tuple[int, int]:
    """Read a line, or a range in any usual form. Anything else gives 0, which no line has."""
    given = next((cited[key] for key in ("line", "lines", "start_line") if key in cited), None)
    ends: Sequence[object] = given if isinstance(given, list) else [given]
    if "end_line" in cited:
        ends = [*ends, cited["end_line"]]
    found = _NUMBERS.fullmatch("-".join(str(end).strip() for end in (*ends[:1], *ends[1:][-1:])))
    if not found or int(found[2] or found[1]) < int(found[1]):
        return 0, 0
    return int(found[1]), int(found[2] or found[1])
