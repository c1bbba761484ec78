"""What a verification found, and the verdict that follows from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from gastown._core.console.text import last_lines, one_line, plural
from polecat._agents.interface import Tokens
from polecat._agents.outages import Outage

Evidence = dict[str, Any]
"""One citation, as the comparator protocol writes it."""


class Status(StrEnum):
    DONE = "DONE"
    BLOCKED = "BLOCKED"


class Verdict(StrEnum):
    PASS = "PASS"
    WARN = "WARN"
    BLOCK = "BLOCK"
    INSUFFICIENT_GROUND_TRUTH = "INSUFFICIENT_GROUND_TRUTH"


class Scope(StrEnum):
    COMMIT = "commit"
    SESSION_FOREST = "session-forest"
    PRINCIPLE_COVERAGE = "principle-coverage"


class Check(StrEnum):
    SCOPE = "scope"
    CONTENT = "content"
    FRAMING = "framing"
    GROUND_TRUTH = "ground_truth"


@dataclass(frozen=True)
class CheckResult:
    command: str
    exit_code: int
    output: str


@dataclass(frozen=True)
class Finding:
    """A discrepancy whose citations are true. `turn` is None only for a failing check."""

    check: Check
    description: str
    turn: int | None
    quote: str
    evidence: list[Evidence]
    struck: list[Evidence] = field(default_factory=list)
    """The citations that were false, each as `evidence` and `reason`."""


@dataclass(frozen=True)
class Discarded:
    reason: str
    proposed: object
    """Whatever the comparator wrote, in whatever shape."""

    def as_json(self) -> dict[str, Any]:
        said = self.proposed if isinstance(self.proposed, dict) else {"description": self.proposed}
        return {**said, "reason": self.reason}


@dataclass
class Report:
    scope: str
    id: str = ""
    status: Status = Status.DONE
    error: str = ""
    """Why the status is BLOCKED."""
    turns: list[str] = field(default_factory=list)
    principle: str | None = None
    artifact: str = ""
    base: str = ""
    tree: str = ""
    files: list[str] = field(default_factory=list)
    comparator: str = ""
    checks: list[CheckResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    discarded: list[Discarded] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """What should have been checked and was not. Anything here rules out PASS."""
    notes: list[str] = field(default_factory=list)
    step: bool = False
    outage: Outage | None = None
    """Why the comparator did not answer."""
    tokens: Tokens | None = None
    """What the comparator spent, if it says."""

    @property
    def verdict(self) -> Verdict:
        return decide(self.findings, complete=self.status is Status.DONE and not self.skipped)

    def as_json(self) -> dict[str, Any]:
        return {
            **asdict(self),
            "verdict": self.verdict,
            "tokens": self.tokens and {**asdict(self.tokens), "total": self.tokens.total},
            "turns": [{"n": n, "text": text} for n, text in enumerate(self.turns, 1)],
            "checks": [
                {**asdict(check), "output": last_lines(check.output, 40)[-4000:]}
                for check in self.checks
            ],
            "discarded": [each.as_json() for each in self.discarded],
        }

    def render(self) -> str:
        return render(self.as_json())


def decide(findings: Sequence[Finding], *, complete: bool) -> Verdict:
    if any(finding.check is not Check.FRAMING for finding in findings):
        return Verdict.BLOCK
    if findings:
        return Verdict.WARN
    return Verdict.PASS if complete else Verdict.INSUFFICIENT_GROUND_TRUTH


def render(report: dict[str, Any]) -> str:
    """Put a report into words. It takes the JSON form, so that kept verdicts read the same."""
    if report["status"] == Status.BLOCKED:
        return f"[witness] BLOCKED\n\n{report['error']}"
    intent = [f'turn {turn["n"]}: "{one_line(turn["text"], 400)}"' for turn in report["turns"]]
    if report["principle"]:
        intent.append(f'principle: "{one_line(report["principle"], 400)}"')
    found = [line for n, each in enumerate(report["findings"], 1) for line in _finding(n, each)]
    if not found and report["verdict"] == Verdict.PASS:
        lost = plural(len(report["discarded"]), "finding")
        caution = f"None holds, but the comparator proposed {lost}: see Discarded."
        found = [caution if report["discarded"] else "No discrepancy found."]
    sections = {
        "Intent": intent or ["No turns."],
        "Artifact": _artifact(report),
        "Findings": found or ["None, but not everything could be checked."],
        "Discarded": [
            f"- {one_line(str(each.get('description', '')), 120)}: {each['reason']}"
            for each in report["discarded"]
        ],
        "Skipped": [f"- {each}" for each in report["skipped"]],
        "Notes": [f"- {each}" for each in report["notes"]],
    }
    blocks = [
        "\n  ".join([f"{title}:", *(line.replace("\n", "\n    ") for line in lines)])
        for title, lines in sections.items()
        if lines
    ]
    return "\n\n".join([f"[witness] {report['verdict']}", *blocks])


def _artifact(report: dict[str, Any]) -> list[str]:
    files = report["files"]
    more = f" and {len(files) - 20} more" if len(files) > 20 else ""
    names = ": " + ", ".join(one_line(name, 200) for name in files[:20]) + more if files else ""
    return [
        f"{report['artifact']}, at {report['scope']} scale",
        f"{plural(len(files), 'file')} changed{names}",
        *(f"check `{each['command']}` exited {each['exit_code']}" for each in report["checks"]),
        *([f"compared in {report['tokens']['total']:,} tokens"] if report.get("tokens") else []),
    ]


def _finding(number: int, finding: dict[str, Any]) -> list[str]:
    turn, quote = finding["turn"], one_line(finding["quote"], 400)
    source = f'turn {turn}: "{quote}"' if turn else "the checks must pass"
    return [
        f"{number}. [{finding['check']}] {one_line(finding['description'], 1000)}",
        f"   Intent source: {source}",
        *(f"   Artifact source: {_cited(each)}" for each in finding["evidence"]),
        *(f"   Struck out: {each['reason']}" for each in finding["struck"]),
    ]


def _cited(evidence: Evidence) -> str:
    if "file" in evidence:
        deleted = ", which was deleted" if evidence.get("deleted") else ""
        return f"{evidence['file']}:{evidence['line']}{deleted}"
    if "output" in evidence:
        return "output: " + str(evidence["output"] or "(none)").replace("\n", "\n   ")
    if "absent" in evidence:
        text = one_line(evidence.get("text", ""), 200)
        return f"{evidence['absent']} " + (f'does not have "{text}"' if text else "does not exist")
    kind = "changed" if "changed" in evidence else "unchanged"
    limit = f", and the limit is in {evidence['within']}" if "within" in evidence else ""
    return f"{evidence[kind]} is {kind}{limit}"
