"""The names and values that a request is about: what its diff replaced, and what its turns say."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from witness._verify.change.artifact import Change
from witness._verify.change.line_kinds import is_prose

_TOKEN = r"\d+(?:\.\d+)+|\w+"
_COMPOUND = re.compile(r"[A-Za-z]\w*(?:[-.][A-Za-z]\w*)+", re.ASCII)
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LOOKS_LIKE_A_NAME = re.compile(r"_|[a-z][A-Z]|[A-Za-z]\d|\w\.\w|^[A-Z]{3,}$")
_IN_QUOTES = re.compile(r"""(?<!\w)([`"'])([^`"'\n]{2,60})\1(?!\w)""", re.ASCII)
_NOTE = re.compile(r"\s*(?:#|/?\*|--)\s|\s*(?://|<!--)")
_LONGEST = 60
# Leaving these out only saves room: a word that is in many files counts for little anyway.
_COMMON = """about add added after all also and any are been before but can change changed code
could def does each else every everywhere false file files fix for from function has have import
instead into its just let make more must new none not now null old one only other our out please
references remove removed rename renamed replace return self set should some than that the their
them then there these they this true update use used using var was were what when where which while
will with would you your"""
_COMMON_WORDS = frozenset(_COMMON.split())


@dataclass(frozen=True)
class Terms:
    """All terms are in lower case."""

    said: frozenset[str]
    """The words of the turns."""
    names: frozenset[str]
    """Those of the turns' or the diff's terms that are quoted, or are spelled like identifiers."""
    replaced: frozenset[str]
    """What the diff removes more often than it adds, the names of files included."""
    gone: frozenset[str]
    """What the diff removes, and does not add again to the same kind of line."""
    added: frozenset[str]
    touched: frozenset[str]
    """What is on any line that the diff removes or adds."""

    @property
    def targets(self) -> frozenset[str]:
        """What the person spoke of and the change replaces, as `master` in a rename to `main`."""
        return self.said & self.replaced


def terms_of(turns: Sequence[str], changes: Sequence[Change]) -> Terms:
    text = "\n".join(turns)
    quoted = [found[2].strip().removesuffix("()") for found in _IN_QUOTES.finditer(text)]
    spoken = [*_words(text), *quoted]
    said = _kept(spoken)
    # A note that says "was 10" does not put the 10 back, so code and notes are counted apart.
    sides = [_counts(changes, said, of_notes=of_notes) for of_notes in (False, True)]
    old_words = _words("\n".join(line for each in changes for line in each.edits.removed.values()))
    names = [word for word in {*spoken, *old_words} if _LOOKS_LIKE_A_NAME.search(word)]
    return Terms(
        said=said,
        names=_kept([*names, *quoted]),
        replaced=_kept(word for removed, added in sides for word in removed - added),
        gone=_kept(word for removed, added in sides for word in removed if word not in added),
        added=frozenset(word for _, added in sides for word in added),
        touched=frozenset(word for side in sides for counts in side for word in counts),
    )


def _counts(
    changes: Sequence[Change], said: frozenset[str], *, of_notes: bool
) -> list[Counter[str]]:
    """Count the removed words and the added ones, either in code or in comments and prose."""
    old: list[str] = []
    new: list[str] = []
    for change in changes:
        in_prose = is_prose(change.path)
        for side, lines in ((old, change.edits.removed), (new, change.edits.added)):
            side += [s for s in lines.values() if (in_prose or bool(_NOTE.match(s))) == of_notes]
        if not of_notes and (change.path != change.old_path or change.is_deletion):
            old.append(PurePosixPath(change.old_path).name)
            new.append("" if change.is_deletion else PurePosixPath(change.path).name)
    # "master" is replaced in `MASTER_URL` too, but such parts matter only if a turn has them.
    return [
        Counter(map(str.lower, words))
        + Counter(part for word in words for part in _parts(word) if part in said)
        for words in (_words("\n".join(old)), _words("\n".join(new)))
    ]


def holds(text: str, term: str) -> bool:
    """Whether `text` has the term as a word, or as a part of one like `isMaster` or `10s`."""
    return bool(held_in(text, [term]))


def held_in(text: str, terms: Iterable[str]) -> list[str]:
    """List the terms that `text` holds."""
    lower = text.lower()
    if len(lower) != len(text):  # As with "İ", so positions in the two differ.
        return [term for term in terms if term in lower and _pattern(term).search(text)]
    # The pattern starts with a look-behind, which makes a search with it slow.
    return [
        term
        for term in terms
        if any(_pattern(term).match(text, at) for at in _positions(term, lower))
    ]


def _positions(term: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(term, at + 1)) >= 0:
        yield at


@lru_cache(maxsize=4096)
def _pattern(term: str) -> re.Pattern[str]:
    before = r"(?<![\d.A-Za-z])" if term[0].isdigit() else r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    after = r"(?!\.?\d)" if term[-1].isdigit() else r"(?:(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    before = r"(?<![\d.])" if term[0].isdigit() and "." in term else before  # As in "v1.2".
    return re.compile(f"{before}(?i:{re.escape(term)}){after}")


def _words(text: str) -> list[str]:
    words: list[str] = re.findall(_TOKEN, text, re.ASCII) + _COMPOUND.findall(text)
    # Korean and Japanese join their particles to a name, so other scripts are read separately.
    return words + [word for word in re.findall(r"\w+", text) if not word.isascii()]


def _parts(word: str) -> list[str]:
    parts = _PART.findall(word) if word.isidentifier() else []
    return [part.lower() for part in parts] if len(parts) > 1 else []


def _kept(words: Iterable[str]) -> frozenset[str]:
    return frozenset(
        word
        for word in map(str.lower, words)
        if word not in _COMMON_WORDS and len(word) <= _LONGEST and any(map(str.isalnum, word))
        if word.isdigit() or len(word.encode(errors="replace")) >= 3
    )
