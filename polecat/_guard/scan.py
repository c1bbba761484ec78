"""Keeps secrets, conflict markers and huge files out of the commits that gt pushes or lands.

It reads stored objects, never a diff, so that no attribute, filter or replace ref hides anything.
"""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.system.git import git, resolve_commit
from polecat._guard.ciphers import reveals_nothing
from polecat._guard.rules import GuardViolation, judge_content, judge_name
from polecat._salvage.objects import read_objects

MESSAGE = "(commit message)"

_TRUE_HISTORY = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": os.devnull}
_MOST_SHOWN = 20
_LARGEST_CREDENTIAL = 1 << 20
_REMEDIES = {
    "key": "Take each key out and read it from the environment. If it was ever pushed, revoke it.",
    "scanned": "Take out what the scanner found. If it was ever pushed, revoke it.",
    "credential_file": "Untrack credential files (git rm --cached FILE) and ignore them.",
    "env_file": "Untrack environment files (git rm --cached FILE); commit a .env.example instead.",
    "attachment": "Untrack attachments (git rm --cached FILE), and copy out any that belongs.",
    "conflict_marker": "Finish resolving each conflict, and delete its marker lines.",
    "oversized": "Untrack oversized files (git rm --cached FILE) and ignore them.",
}


@dataclass(frozen=True)
class Violation:
    commit: str
    path: str
    kind: str  # A key of _REMEDIES.
    detail: str  # Never the secret itself.


@dataclass(frozen=True)
class _Change:
    commit: str
    path: str
    content: str | None  # A blob id; None for a deletion.
    before: tuple[str, ...]  # The same path in each parent that has it.


def guard_commits(
    where: Path, base: str, head: str, *, allow: Sequence[str] = (), max_file_size: int = 10 << 20
) -> list[Violation]:
    """Return the violations in `base..head`, each at the commit that introduces it.

    A `max_file_size` of 0 is no limit.
    """
    base, head = _commit(where, base), _commit(where, head)
    commits = _git(where, "rev-list", "--reverse", "--topo-order", head, f"^{base}", "--").split()
    if not commits:
        return []
    rows = filter(None, _git(where, "ls-tree", "-r", "-z", "--full-tree", base).split("\0"))
    in_base = {path: facts.split(" ")[2] for facts, path in (r.split("\t", 1) for r in rows)}
    base_blobs = set(in_base.values())
    changes = [change for change in _changes(where, commits) if not _allowed(change.path, allow)]
    changes += [_Change(commit, MESSAGE, commit, ()) for commit in commits]
    sizes = _sizes(where, {blob for c in changes for blob in (c.content, *c.before) if blob})

    found = [
        (change, finding)
        for change in changes
        if change.content and (finding := judge_name(change.path))
        if _first_to_reveal(where, change, in_base.get(change.path), finding.kind == "env_file")
    ]
    unread = []
    for change in changes:
        if not change.content or change.content in base_blobs:
            continue
        size_before = max((sizes[blob] for blob in change.before), default=0)
        limit = 0 if change.path == MESSAGE else max_file_size
        if limit and size_before <= limit < sizes[change.content]:
            what = f"{sizes[change.content]:,} bytes, over the limit of {limit:,}"
            found.append((change, GuardViolation("oversized", what)))
        else:
            unread.append((change, change.content))
    contents = read_objects(where, [(blob, sizes[blob]) for _, blob in unread])
    for (change, _), content in zip(unread, contents, strict=True):
        if findings := judge_content(change.path, content):
            earlier = [(blob, sizes[blob]) for blob in _earlier_blobs(change, changes)]
            found += [(change, new) for new in _new_findings(where, change, findings, earlier)]
    return _violations(found, commits)


def explain(violations: Sequence[Violation], base: str) -> str:
    """List the violations, and tell the agent how to remove them."""
    lines = ["These commits hold things that must not be pushed:"]
    for each in violations[:_MOST_SHOWN]:
        path = each.path if each.path.isprintable() else ascii(each.path)
        lines.append(f"  {each.commit[:10]} {path}: {each.detail}")
    if len(violations) > _MOST_SHOWN:
        lines.append(f"  and {len(violations) - _MOST_SHOWN} more")
    kinds = {each.kind for each in violations}
    exceptions = "the scanner's own rules" if "scanned" in kinds else "refinery.guard_allow"
    return "\n".join(
        [
            *lines,
            "A later commit that removes them is not enough: they would stay in the history.",
            "1. Undo the commits and keep their changes: "
            f'git reset --soft "$(git merge-base {shlex.quote(base)} HEAD)"',
            "2. " + " ".join(remedy for kind, remedy in _REMEDIES.items() if kind in kinds),
            "3. Stage the corrected files, and commit again.",
            f"If a file belongs there, the person can add its path to {exceptions}.",
        ]
    )


def _git(where: Path, *args: str, lines: Sequence[str] = ()) -> str:
    stdin = "".join(f"{line}\n" for line in lines)
    return git(where, *args, stdin=stdin, extra_env=_TRUE_HISTORY)


def _commit(where: Path, revision: str) -> str:
    if commit := resolve_commit(where, revision):
        return commit
    raise GtError(
        f"cannot check the commits: {revision!r} is not a commit in {where}",
        "Check the name, or fetch it first.",
    )


def _allowed(path: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches the path or a folder above it.

    One with no slash matches at any depth.
    """
    for pattern in patterns:
        trimmed = pattern.removeprefix("./").strip("/")
        anywhere = "/" not in pattern.rstrip("/") or trimmed.startswith("**/")
        trimmed = trimmed.removeprefix("**/")
        forms = (trimmed, f"*/{trimmed}") if anywhere else (trimmed,)
        if any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms):
            return True
    return False


def _changes(where: Path, commits: list[str]) -> Iterator[_Change]:
    """Yield each file that the commits change.

    For a merge, only those that differ from every parent.
    """
    options = ("--stdin", "-r", "-c", "--root", "--raw", "-z", "--no-renames", "--no-abbrev")
    fields = iter(_git(where, "diff-tree", *options, lines=commits).split("\0"))
    commit = ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        facts = field.lstrip(":").split(" ")[:-1]
        modes, blobs = facts[: len(facts) // 2], facts[len(facts) // 2 :]
        *before, after = (
            None if mode in ("000000", "160000") else blob
            for mode, blob in zip(modes, blobs, strict=True)
        )
        yield _Change(commit, next(fields), after, tuple(filter(None, before)))


def _first_to_reveal(where: Path, change: _Change, in_base: str | None, is_text: bool) -> bool:
    """Whether a file has readable content, and was missing, empty or encrypted until now."""
    blobs = [blob for blob in (change.content, *change.before, in_base) if blob]
    sizes = _sizes(where, set(blobs))
    now, *earlier = (
        sizes[blob] > _LARGEST_CREDENTIAL
        or not all(
            reveals_nothing(content, is_text=is_text)
            for content in read_objects(where, [(blob, sizes[blob])])
        )
        for blob in blobs
    )
    return now and not any(earlier)


def _sizes(where: Path, object_ids: set[str]) -> dict[str, int]:
    asked = sorted(object_ids)
    answers = _git(where, "cat-file", "--batch-check=%(objectsize)", lines=asked).splitlines()
    if missing := next((answer for answer in answers if not answer.isdigit()), None):
        raise GtError(f"cannot check the commits: object {missing}", f"Run `git fsck` in {where}.")
    return dict(zip(asked, map(int, answers), strict=True))


def _earlier_blobs(change: _Change, changes: list[_Change]) -> tuple[str, ...]:
    """Return a file's earlier blobs. A new file may be a rename of any that its commit deletes."""
    if change.before or change.path == MESSAGE:
        return change.before
    deleted = (c for c in changes if c.commit == change.commit and not c.content)
    return tuple(blob for each in deleted for blob in each.before)


def _new_findings(
    where: Path, change: _Change, findings: list[GuardViolation], earlier: list[tuple[str, int]]
) -> Iterator[GuardViolation]:
    """Yield the findings that the file's earlier versions did not have already."""
    known = Counter[GuardViolation]()
    for content in read_objects(where, earlier):
        known |= Counter(judge_content(change.path, content))
    for finding in findings:
        known[finding] -= 1
        if known[finding] < 0 and (change.path != MESSAGE or finding.kind == "key"):
            yield finding


def _violations(found: list[tuple[_Change, GuardViolation]], commits: list[str]) -> list[Violation]:
    """Keep one violation of each kind for each file in each commit, oldest commit first."""
    first: dict[tuple[str, str, str], str] = {}
    for change, finding in found:
        place = f" on line {finding.line}" if finding.line and change.path != MESSAGE else ""
        first.setdefault((change.commit, change.path, finding.kind), finding.what + place)
    age = {commit: position for position, commit in enumerate(commits)}
    violations = (Violation(*key, detail) for key, detail in first.items())
    return sorted(violations, key=lambda each: (age[each.commit], each.path))
