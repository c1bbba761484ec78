"""Finds the unchanged files that a request bears on, since a missed file is in no diff."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from witness._verify.change.artifact import Artifact
from witness._verify.change.line_kinds import lines_of
from witness._verify.shown.search import search
from witness._verify.shown.withheld import (
    generated_among,
    has_generated_mark,
    holds_credential,
    may_be_offered,
)
from witness._verify.terms import Terms, held_in, holds

_LIKELY = 4
"""From this weight up, a file that holds the term is likely to matter."""
_MOST_TERMS = 80
_MOST_READ = 300
_MOST_UNLIKELY = 8
_MOST_MISFITS = 20
"""After this many files found no room, excerpts are no longer worth their time."""
_TOO_COMMON = 30
"""A term that is in more files than this says nothing, unless it is likely and a turn has it."""
_WHOLE_IF_LIKELY, _WHOLE_OTHERWISE = 8 << 10, 2 << 10
_MOST_HITS, _AROUND, _WIDEST_LINE = 10, 2, 300
EXCERPTS = "[Excerpts, each line after its number]"


@dataclass
class Related:
    files: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """Files that are likely to matter, and for which there was no room."""
    secret: list[str] = field(default_factory=list)
    unsearched: int = 0


@dataclass(frozen=True)
class _Candidate:
    path: str
    text: str
    held: Mapping[str, float]
    is_likely: bool
    score: float


def find_related(
    artifact: Artifact, terms: Terms, *, covered: Sequence[str], shown: Collection[str], room: int
) -> Related:
    """Choose up to `room` bytes of files that are not `shown`, the likeliest to matter first.

    A turn asks for something in each of the `covered` files. Raises GtError if git cannot read.
    """
    weights = _weights(terms)
    key_terms = {term for term in weights if weights[term] >= _LIKELY and term in terms.said}
    matches = search(
        artifact, weights, enough=dict.fromkeys(weights.keys() - key_terms, _TOO_COMMON + 1)
    )
    found = matches.terms
    spread = Counter(term for held in found.values() for term in held)
    worth = {
        term: weight / spread[term] ** 0.5
        for term, weight in weights.items()
        if spread[term] and (spread[term] <= _TOO_COMMON or term in key_terms)
    }
    guesses = {path: sum(worth.get(term, 0) for term in held) for path, held in found.items()}
    in_scope = set(covered)
    paths = [
        path
        for path in {*in_scope, *(path for path in guesses if guesses[path])}
        if path not in shown and path not in artifact.changed and may_be_offered(path)
    ]
    paths = list(set(paths) - generated_among(paths, artifact))
    paths.sort(key=lambda path: (-guesses.get(path, 0) - _LIKELY * (path in in_scope), path))
    likely = {term for term in worth if weights[term] >= _LIKELY}
    candidates = sorted(
        _read(artifact, paths[:_MOST_READ], worth, likely, in_scope),
        key=lambda each: (not each.is_likely, -each.score),
    )
    related = _fill(candidates, in_scope, room)
    related.unsearched = matches.unsearched
    related.left_out += [p for p in paths[_MOST_READ:] if p in in_scope or found[p] & likely]
    return related


def _weights(terms: Terms) -> dict[str, int]:
    def weight(term: str) -> int:
        if term in terms.targets:
            return 8
        if term in terms.names and (term in terms.said or term in terms.gone):
            return _LIKELY
        return 2 if term in terms.gone or (term in terms.said and term in terms.touched) else 1

    usable = sorted(term for term in terms.said | terms.replaced if len(term) > 1)
    usable.sort(key=lambda term: (-weight(term), term not in terms.said, -len(term)))
    return {term: weight(term) for term in usable[:_MOST_TERMS]}


def _read(
    artifact: Artifact,
    paths: Sequence[str],
    worth: Mapping[str, float],
    likely: Collection[str],
    covered: Collection[str],
) -> Iterator[_Candidate]:
    artifact.preload(paths)
    for path in paths:
        text = artifact.text(path)
        if text is None or has_generated_mark(text):
            continue
        held = held_in(text, worth)
        if held or path in covered:
            is_likely = path in covered or any(term in likely for term in held)
            score = sum(worth[term] for term in held) + _LIKELY * (path in covered)
            yield _Candidate(path, text, {term: worth[term] for term in held}, is_likely, score)


def _excerpt(text: str, worth: Mapping[str, float]) -> str:
    """Return the lines around the best matches, or the file's start if it has none."""
    lines, hits = lines_of(text), dict[int, float]()
    for n, line in enumerate(lines):
        lower = line.lower()
        if score := sum(worth[term] for term in worth if term in lower and holds(line, term)):
            hits[n] = score
    best = sorted(hits, key=lambda n: -hits[n])[:_MOST_HITS] or range(_MOST_HITS * _AROUND)
    near = {n + offset for n in best for offset in range(-_AROUND, _AROUND + 1)}
    rows = [f"{n + 1}| {_cut(lines[n], worth)}" for n in sorted(near) if 0 <= n < len(lines)]
    return "\n".join([EXCERPTS, *rows])


def _cut(line: str, terms: Collection[str]) -> str:
    if len(line) <= _WIDEST_LINE:
        return line
    first = min((at for term in terms if (at := line.lower().find(term)) >= 0), default=0)
    start = max(0, first - _WIDEST_LINE // 2)
    return f"…{line[start : start + _WIDEST_LINE]}…"


def _fill(candidates: Sequence[_Candidate], covered: Collection[str], room: int) -> Related:
    """Show as many files as fit in their shortest form, and then the small ones whole."""
    related = Related()
    unlikely = [each for each in candidates if not each.is_likely]
    chosen = [each for each in candidates if each.is_likely] + unlikely[:_MOST_UNLIKELY]
    for each in chosen:
        shortest = each.text
        if len(related.left_out) < _MOST_MISFITS:
            shortest = min(each.text, _excerpt(each.text, each.held), key=_size)
        if _size(each.path + shortest) > room:
            related.left_out += [each.path] if each.is_likely else []
        elif holds_credential(each.path, each.text):
            related.secret.append(each.path)
        else:
            related.files[each.path] = shortest
            room -= _size(each.path + shortest)
    for each in (each for each in chosen if each.path in related.files):
        more = _size(each.text) - _size(related.files[each.path])
        is_small = _size(each.text) <= (_WHOLE_IF_LIKELY if each.is_likely else _WHOLE_OTHERWISE)
        if more <= room and (is_small or each.path in covered):
            related.files[each.path] = each.text
            room -= more
    return related


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
