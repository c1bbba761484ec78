"""Checks a change against the person's own words. A model proposes findings; code decides."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gastown._core.console.text import one_line
from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.environment import inheritable
from gastown._core.system.git import snapshot_tree
from gastown.api._areas.verify import UNVERIFIED
from polecat._agents.interface import total_of
from polecat._agents.outages import Kind, ModelFailed, Outage
from polecat._agents.registry import cli_options
from witness._verify.change.artifact import Artifact, capture
from witness._verify.change.checks import failures, run_checks, usual_checks
from witness._verify.citations import Facts, examine
from witness._verify.comparator import Comparator, anchored, choose_comparator
from witness._verify.intent.authorship import require_persons_words
from witness._verify.intent.phrases import broadens, is_assent
from witness._verify.intent.principle import is_anchored, resolve
from witness._verify.report import (
    CheckResult,
    Discarded,
    Finding,
    Report,
    Scope,
    Status,
    Verdict,
)
from witness._verify.shown.chunks import Part
from witness._verify.shown.material import gather
from witness._verify.verdict_log import keep

__all__ = [
    "UNVERIFIED",
    "CheckResult",
    "Finding",
    "Report",
    "Request",
    "Status",
    "Verdict",
    "broadens",
    "verify",
]

_OUTPUT_SHOWN = 20_000


@dataclass(frozen=True)
class Request:
    checkout: Path
    """The repository. It may be bare if `head` is given."""
    turns: Sequence[str]
    base: str = "HEAD"
    head: str | None = None
    staged: bool = False
    scope: str = "commit"
    principle: str | None = None
    step: bool = False
    """The change is one step towards the turns' goal, so what is still to do is no finding."""
    checks: Sequence[str] | None = None
    """If None, the configured or detected checks run, except those in `checks_run`."""
    checks_run: Sequence[CheckResult] = ()
    """The results of the checks that the calling gate has already run."""
    agent: str = ""
    """The comparator, unless a command or `verify.agent` names another."""
    comparator_command: str = ""
    env: Mapping[str, str] = field(kw_only=True, repr=False)
    """The environment of whoever asks. The checks and the comparator run in it."""
    label: str = ""
    """What it is about, for the list of verdicts."""


def verify(request: Request, settings: Settings, verdicts_dir: Path) -> Report:
    """Verify a change and keep the verdict. Unusable input gives the status BLOCKED."""
    report = Report(Scope(request.scope), step=request.step)
    request = replace(request, env=without_tokens(request.env, settings))
    try:
        turns = [turn for turn in request.turns if turn.strip()]
        require_persons_words(turns)
        index_file = request.env.get("GIT_INDEX_FILE")
        artifact = capture(
            request.checkout,
            request.base,
            request.head,
            staged=request.staged,
            index_file=index_file,
        )
        report.turns, report.files = turns, sorted(artifact.changed)
        report.artifact, report.base, report.tree = (
            artifact.description,
            artifact.base,
            artifact.tree,
        )
        _run_checks(request, artifact, settings, report)
        _compare(request, artifact, settings, report)
        if not (request.head or request.staged) and _working_tree_changed(artifact):
            report.notes.append("The working tree changed meanwhile. This is about how it was.")
    except GtError as error:
        report.status, report.error = Status.BLOCKED, str(error)
    keep(report, verdicts_dir, request.label)
    return report


def _working_tree_changed(artifact: Artifact) -> bool:
    try:
        return snapshot_tree(artifact.repo) != artifact.tree
    except GtError:  # The checkout has been removed.
        return True


def _run_checks(request: Request, artifact: Artifact, settings: Settings, report: Report) -> None:
    wanted = usual_checks(artifact, settings) if request.checks is None else request.checks
    already_run = {result.command for result in request.checks_run}
    commands = [each for each in dict.fromkeys(wanted) if each.strip() and each not in already_run]
    measured = run_checks(commands, artifact, settings, request.env)
    report.checks = [*request.checks_run, *measured.results]
    report.findings += failures(report.checks)
    report.skipped += measured.skipped
    report.notes += measured.notes
    if not report.checks:
        why = "" if commands else ": none was given, configured or detected"
        report.notes.append(f"No checks ran{why}.")


def _compare(request: Request, artifact: Artifact, settings: Settings, report: Report) -> None:
    if all(map(is_assent, report.turns)):
        why = "the turns only agree to an agent's words" if report.turns else "there are no turns"
        report.skipped.append(f"scope, content and framing: {why}")
        return
    covered = _resolve_principle(request, artifact, report)
    try:
        comparator = _comparator(request, artifact, settings)
    except GtError as error:
        report.skipped.append(
            f"scope, content and framing: there is no comparator ({error.message}). "
            "Name one with verify.agent or verify.comparator_command"
        )
        if cli_options(settings.verify.agent or request.agent, settings):  # It is not installed.
            report.outage = Outage(Kind.LASTING, error.message)
        return
    report.comparator = comparator.name
    plan, terms = gather(artifact, report.turns, covered, settings.verify)
    report.skipped += plan.skipped
    report.notes += plan.notes
    facts = Facts(report.turns, artifact, report.checks, terms)
    for index, part in enumerate(plan.parts):
        try:
            proposals = comparator.propose(_question(report, part, plan.tree))
        except ModelFailed as error:
            report.outage = replace(error.outage, words=error.outage.words or error.message)
            report.tokens = total_of([report.tokens, error.tokens])
            # The next call would most likely fail too, and each may take the whole timeout.
            unread = ", ".join(dict.fromkeys(p for rest in plan.parts[index:] for p in rest.paths))
            report.skipped.append(
                f"scope, content and framing: the comparator failed: {one_line(error.message, 400)}"
                + (f" (unread: {unread})" if len(plan.parts) > 1 else "")
            )
            return
        report.tokens = total_of([report.tokens, proposals.tokens])
        _record_findings(proposals.findings, facts, report)


def _resolve_principle(request: Request, artifact: Artifact, report: Report) -> list[str]:
    """List the files that the principle covers, if the scope is principle-coverage.

    If the turns name no files, change the report's scope to session-forest.
    """
    if report.scope != Scope.PRINCIPLE_COVERAGE:
        return []
    if request.principle and not is_anchored(request.principle, report.turns):
        report.notes.append("The given principle is in no turn, so it does not count.")
    if principle := resolve(request.principle, report.turns, artifact.entries):
        report.principle = principle.directive
        report.notes.append(f"The principle covers: {one_line(', '.join(principle.files), 600)}")
        return principle.files
    report.scope = Scope.SESSION_FOREST
    report.skipped.append(
        f"principle-coverage is {Verdict.INSUFFICIENT_GROUND_TRUTH}: the turns do not resolve to "
        "a list of files, so session-forest ran instead"
    )
    return []


def _comparator(request: Request, artifact: Artifact, settings: Settings) -> Comparator:
    command = anchored(
        request.comparator_command or settings.verify.comparator_command,
        artifact.repo,
        # A change must not supply the script that judges it.
        trusted=lambda path: not artifact.touches(posixpath.normpath(path)),
    )
    return choose_comparator(command, request.agent, settings, inheritable(request.env))


def _question(report: Report, part: Part, tree: list[str]) -> dict[str, object]:
    return {
        "scope": report.scope,
        "turns": [{"n": n, "text": text} for n, text in enumerate(report.turns, 1)],
        "diff": part.diff,
        "files": part.files,
        "checks": [
            {
                "command": each.command,
                "exit_code": each.exit_code,
                "output": _start_and_end(each.output),
            }
            for each in report.checks
        ],
        "principle": report.principle,
        "tree": tree,
        "related": part.related,
        **({"step": True} if report.step else {}),
    }


def _start_and_end(output: str) -> str:
    excess, start = len(output) - _OUTPUT_SHOWN, _OUTPUT_SHOWN // 4
    if excess <= 0:
        return output
    return f"{output[:start]}\n[{excess} characters left out]\n{output[start + excess :]}"


def _record_findings(proposals: list[object], facts: Facts, report: Report) -> None:
    for proposed in proposals:
        result = examine(proposed, facts)
        if isinstance(result, Discarded):
            report.discarded.append(result)
        elif result not in report.findings:
            report.findings.append(result)
    if not all(isinstance(proposed, dict) for proposed in proposals):
        why = "part of the comparator's reply could not be read as findings"
        report.skipped.append(why)
        report.outage = Outage(Kind.LASTING, why)
