"""Checking a change against the person's words, and reading the verdicts that were kept.

These work in any git repository, with or without a town.
"""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from gastown.api._operation import Operation

SCOPES: Sequence[str] = ("commit", "session-forest", "principle-coverage")
VERDICTS: Sequence[str] = ("PASS", "WARN", "BLOCK", "INSUFFICIENT_GROUND_TRUTH")
RECIPES: Sequence[str] = ("pre-push", "claude-code")

UNVERIFIED = "witness could not verify — proceeding without verification"


class VerdictInfo(TypedDict):
    id: str
    verdict: str
    status: str
    """DONE, or BLOCKED if the verifier refused its input. `error` then says why."""
    error: str
    scope: str
    turns: list[dict[str, Any]]
    principle: str | None
    artifact: str
    base: str
    tree: str
    files: list[str]
    comparator: str
    checks: list[dict[str, Any]]
    findings: list[dict[str, Any]]
    discarded: list[dict[str, Any]]
    skipped: list[str]
    notes: list[str]
    step: NotRequired[bool]
    """It was one round of a loop. This and the keys below are missing from older verdicts."""
    outage: NotRequired[dict[str, Any] | None]
    """Why the comparator did not answer: `kind`, its own `words`, and `resets_at`."""
    tokens: NotRequired[dict[str, int] | None]


class Verification(TypedDict):
    verdict: VerdictInfo
    text: str
    """The report, in the same words that the gates pass on to an agent."""


class Verify(Operation[Verification]):
    """Check a change against the person's turns, and keep the verdict.

    The turns are those given, or a transcript's, or a polecat's task. The change is the working
    tree, or the index if `staged`, or the commit `head`.
    """

    turns: list[str]
    transcript: str | None = None
    polecat: str | None = None
    base: str | None = None
    head: str | None = None
    staged: bool = False
    checks: list[str] | None = None
    """Commands to run instead of the usual tests."""
    scope: str | None = None
    principle: str | None = None
    agent: str = ""
    comparator_command: str = ""


class ShowRecipe(Operation[str], effect="reads_locally"):
    """Return the text of a hook that runs the verifier."""

    name: str


class KeptVerdict(VerdictInfo):
    version: int
    created_at: str
    label: str


class ListVerdicts(Operation[list[KeptVerdict]], effect="reads_locally"):
    """List the verdicts of the caller's repository and town, newest first."""

    verdict: str | None = None
    discarded: bool = False
    """Only those in which a finding was discarded."""


class ShownVerdict(TypedDict):
    verdict: KeptVerdict
    text: str


class SampleVerdicts(Operation[list[ShownVerdict]], effect="reads_locally"):
    """Draw up to `count` verdicts at random, each with its report."""

    count: int
    verdict: str | None = None
    discarded: bool = False


class ShowVerdict(Operation[ShownVerdict], effect="reads_locally"):
    """Show one kept verdict with its report."""

    id: str
