"""Works out which branches conflict. It remembers each answer, so only what has moved costs git."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

from gastown._core.errors import GtError
from witness._collisions.overlap import may_conflict
from witness._collisions.trial import Trial, Work

MOST_BRANCHES, MOST_PAIRS = 100, 200
"""What one look tries. Further branches wait for the next look, and further pairs are left out."""


@dataclass(frozen=True)
class Branch:
    """A running polecat's commits."""

    spawn_id: str
    repo: Path
    tip: str
    base: str
    target: str
    target_tip: str


@dataclass(frozen=True)
class Finding:
    branch: Branch
    """As it was when it was tried."""
    changes: Mapping[str, str] = field(default_factory=dict)
    conflicts: Sequence[str] = ()
    """The files in which it conflicts with the target."""
    is_news: bool = False
    """The conflict has come about since the polecat started."""
    failed: bool = False
    """Git could not try it, so it is tried again at any move."""


@dataclass(frozen=True)
class Clash:
    one: Branch
    other: Branch
    files: Sequence[str]


class Finder:
    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        """By spawn id, starting with the one that was tried longest ago."""
        self._pairs: dict[tuple[str, ...], list[str]] = {}

    def try_target(self, trial: Trial, branches: Sequence[Branch]) -> bool:
        """Bring `findings` up to date. Return False if some had to be left for the next look."""
        now = {branch.spawn_id: branch for branch in branches}
        self.findings = {key: found for key, found in self.findings.items() if key in now}
        due = [branch for key, branch in now.items() if key not in self.findings]
        for key, before in self.findings.items():
            if _still_holds(trial, before, now[key]):
                self.findings[key] = replace(before, branch=now[key])
            else:
                due.append(now[key])
        by_target: dict[str, list[Branch]] = defaultdict(list)
        for branch in due[:MOST_BRANCHES]:
            by_target[branch.target_tip].append(branch)
        for group in by_target.values():
            for found in _try_all(trial, group):
                self.findings.pop(found.branch.spawn_id, None)
                self.findings[found.branch.spawn_id] = found
        return len(due) <= MOST_BRANCHES

    def try_pairs(self, trial: Trial) -> list[Clash]:
        """Merge each two branches that change the same file."""
        known, self._pairs, clashes = self._pairs, {}, []
        for one, other in _overlapping(self.findings):
            shared = sorted(one.changes.keys() & other.changes.keys())
            # With the blobs as the key, a commit to other files costs no new merge.
            key = tuple(f"{name} {one.changes[name]} {other.changes[name]}" for name in shared)
            if key not in known:
                known[key] = _between(trial, one.branch, other.branch, shared)
            self._pairs[key] = known[key]
            if known[key]:
                clashes.append(Clash(one.branch, other.branch, known[key]))
        return clashes


def _still_holds(trial: Trial, before: Finding, branch: Branch) -> bool:
    if before.branch == branch:
        return True
    if before.branch.tip != branch.tip or before.conflicts or before.failed:
        return False
    with suppress(GtError):
        moved = trial.moved(before.branch.target_tip, branch.target_tip)
        return not may_conflict(before.changes, moved)
    return False


def _try_all(trial: Trial, branches: Sequence[Branch]) -> list[Finding]:
    """Try branches that have the same target."""
    trial.borrow(*(branch.repo for branch in branches))
    try:
        work = trial.work(branches[0].target_tip, {branch.tip for branch in branches})
    except GtError:  # A repository may be damaged or gone, which must not hide the others.
        if len(branches) == 1:
            return [Finding(branches[0], failed=True)]
        return [found for branch in branches for found in _try_all(trial, [branch])]
    return [_try(trial, branch, work[branch.tip]) for branch in branches]


def _try(trial: Trial, branch: Branch, work: Work) -> Finding:
    target = branch.target_tip
    try:
        if not (work.changes and may_conflict(work.changes, trial.moved(work.fork, target))):
            return Finding(branch, work.changes)
        files = trial.conflicts(target, branch.tip, target)
        # Rework may conflict with the target that it started from, and its agent knows that.
        is_news = bool(files) and (
            work.fork == branch.base or not trial.moved(branch.base, target).isdisjoint(files)
        )
    except GtError:
        return Finding(branch, failed=True)
    return Finding(branch, work.changes, files, is_news)


def _overlapping(findings: Mapping[str, Finding]) -> Iterator[tuple[Finding, Finding]]:
    """Yield the pairs that share a file. Files that few have changed come before a lock file."""
    changed_by: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key in sorted(findings):
        for name in findings[key].changes:
            changed_by[findings[key].branch.target, name].append(key)
    seen: set[tuple[str, str]] = set()
    for keys in sorted(dict.fromkeys(map(tuple, changed_by.values())), key=len):
        for one, other in combinations(keys, 2):
            if len(seen) == MOST_PAIRS:
                return
            if (one, other) not in seen:
                seen.add((one, other))
                yield findings[one], findings[other]


def _between(trial: Trial, one: Branch, other: Branch, shared: Sequence[str]) -> list[str]:
    """A conflict in any other file is with commits of the target that only one of them has."""
    trial.borrow(one.repo, other.repo)
    with suppress(GtError):
        return sorted(set(trial.conflicts(one.tip, other.tip, one.target_tip)) & set(shared))
    return []
