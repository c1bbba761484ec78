"""Decides whether a remembered verdict still applies, since a rebase changes all but the diff."""

from pathlib import Path
from typing import Any

from gastown._core.errors import GtError
from gastown._core.system.git import git, try_git
from refinery._gates.verdict_cache import Answer
from witness._verify.change.artifact import Artifact
from witness._verify.change.line_kinds import lines_of
from witness._verify.report import Check, Evidence, Verdict


def still_applies(answer: Answer, where: Path, head: str) -> bool:
    """Whether the files are the same, or a finding that decided the verdict is still as cited.

    A PASS has no such finding, and a newer base may bring a file that the change misses.
    """
    report = answer.report
    tree = git(where, "rev-parse", f"{head}^{{tree}}")
    if tree == report["tree"]:
        return True
    then, now = (Artifact(where, report["base"], each, None, "") for each in (report["tree"], tree))
    deciding: list[dict[str, Any]] = [
        finding
        for finding in report["findings"]
        if answer.verdict != Verdict.BLOCK or finding["check"] != Check.FRAMING
    ]
    try:
        return any(
            all(_is_as_cited(each, then, now, report["files"]) for each in finding["evidence"])
            for finding in deciding
        )
    except GtError:  # Git has pruned the old commit.
        return False


def _is_as_cited(evidence: Evidence, then: Artifact, now: Artifact, changed: list[str]) -> bool:
    if "output" in evidence:
        return False
    if "changed" in evidence or evidence.get("deleted"):
        return True
    path = evidence.get("file") or evidence.get("unchanged") or evidence["absent"]
    if "file" in evidence and path in changed:
        # The target often edits another part of a file that the change edits.
        old, new = (lines_of(side.text(path) or "") for side in (then, now))
        cited = old[evidence["line"] - 1 : evidence["line"]]
        return any(new.count(line) >= old.count(line) for line in cited)
    return _object_at(then, path) == _object_at(now, path)


def _object_at(side: Artifact, path: str) -> str:
    """Return the id of a file or folder, or "" if there is none."""
    return try_git(side.repo, "rev-parse", "--verify", "-q", f"{side.tree}:{path}").text
