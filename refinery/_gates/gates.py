"""The gates that a change passes, cheapest first: the guard, the tests, the verifier.

Callers take the settings from outside the change, so no change can alter the gates that judge it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from gastown._core.console.durations import roughly
from gastown._core.console.text import last_lines, one_line, plural
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.files import private_dir, write_atomically
from gastown._core.system.git import git
from gastown._core.system.user_commands import run_command
from polecat._agents.interface import Tokens
from polecat._agents.outages import Outage
from polecat._guard.scan import explain, guard_commits
from polecat._guard.scanner import scan_commits
from refinery._gates.patterns import matches
from refinery._gates.results import GateResult, GateStatus
from refinery._gates.stale_verdicts import still_applies
from refinery._gates.verdict_cache import Answer, change_id, fingerprint, recall, remember
from witness._verify.verify import UNVERIFIED, CheckResult, Request, Status, Verdict, verify

_VERDICTS = {
    "PASS": GateStatus.PASSED,
    "WARN": GateStatus.HELD,
    "BLOCK": GateStatus.FAILED,
    "INSUFFICIENT_GROUND_TRUTH": GateStatus.UNCHECKED,
}


def run_gates(*gates: Callable[[], GateResult]) -> list[GateResult]:
    """Run each in turn, up to the first that stops the change."""
    results = []
    for gate in gates:
        results.append(gate())
        if results[-1].stops:
            break
    return results


def guard_gate(
    where: Path, base: str, head: str, settings: Settings, env: Mapping[str, str] | None = None
) -> GateResult:
    """Look for keys, credential files, conflict markers and huge files in `base..head`.

    Given an `env` to run it in, the rig's scanner looks too. That may raise ScannerBroken.
    """
    found = guard_commits(
        where,
        base,
        head,
        allow=settings.refinery.guard_allow,
        max_file_size=settings.refinery.max_file_size,
    )
    if env is not None and not found:
        found = scan_commits(where, base, head, settings.refinery, env)
    if not found:
        return GateResult("guard", GateStatus.PASSED, "the guard found nothing")
    paths = ", ".join(dict.fromkeys(violation.path for violation in found))
    return GateResult(
        "guard",
        GateStatus.FAILED,
        one_line(f"the guard refused {paths}", 200),
        explain(found, base),
        {"violations": [asdict(violation) for violation in found]},
    )


def command_gate(
    checkout: Path,
    command: str,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    job_id: str | None = None,
    log: Path | None = None,
) -> GateResult:
    """Run the test command and end its whole process tree. `log` gets its output."""
    if not command:
        return GateResult("test", GateStatus.UNCHECKED, "untested: there is no test command")
    outcome = run_command(command, cwd=checkout, timeout=timeout, env=env, job_id=job_id)
    if log:
        private_dir(log.parent)
        write_atomically(log, outcome.output, durable=False)
    ending = "passed" if outcome.ok else f"failed with exit status {outcome.code}"
    if outcome.timed_out:
        ending = f"did not finish in {roughly(timeout)}"
    return GateResult(
        "test",
        GateStatus.PASSED if outcome.ok else GateStatus.FAILED,
        f"`{one_line(command)}` {ending}",
        last_lines(outcome.output, 80)[-8000:],
        {
            "command": command,
            # A command that is ended at its timeout may still exit with status 0.
            "exit_code": outcome.code or int(outcome.timed_out),
            "timed_out": outcome.timed_out,
            "log": str(log) if log else None,
        },
    )


def as_checks(tested: GateResult) -> list[CheckResult]:
    """Convert a test result for `Request.checks_run`, so that the tests need not run again."""
    if "command" not in tested.data:
        return []
    return [CheckResult(tested.data["command"], tested.data["exit_code"], tested.detail)]


def verify_gate(
    request: Request,
    settings: Settings,
    verdicts_dir: Path,
    *,
    mode: str,
    memory_dir: Path,
    skip_paths: Sequence[str] = (),
    raise_if_cancelled: Callable[[], None] = lambda: None,
) -> GateResult:
    """Compare `request.base..request.head` with the person's words, once for each change.

    `mode` is a value of `refinery.verify`. A change that lies wholly within `skip_paths` is
    skipped. The result's `data` has `verdict`, `report`, `change` and `repeated`.
    If the comparator gave no answer, `outage_in` says why, and the next call asks it again.
    Raises GtError if the verifier refuses its input.
    """
    if mode == "skip":
        return GateResult("verify", GateStatus.SKIPPED, "the verifier is set to skip")
    if request.head is None:
        raise ValueError("a gate judges commits, so the request needs a head")
    ends = (request.base, request.head)
    if skip_paths:
        listing = git(request.checkout, "diff-tree", "-r", "-z", "--name-only", *ends)
        if all(matches(path, skip_paths) for path in listing.split("\0") if path):
            return GateResult("verify", GateStatus.SKIPPED, "the verifier skips all these paths")
    change = change_id(request.checkout, *ends)
    failing = [check.command for check in request.checks_run if check.exit_code]
    asked = [change, list(request.turns), request.scope, request.principle, failing]
    key = fingerprint(*asked, *(["step"] if request.step else []))
    answer = recall(memory_dir, key)
    # An earlier gt remembered any answer, final or not.
    if answer and not (_is_final(answer) and still_applies(answer, request.checkout, request.head)):
        answer = None
    repeated = answer is not None
    if answer is None:
        answer = _ask(request, settings, verdicts_dir)
        raise_if_cancelled()  # A comparator that was ended has not failed, and is asked again.
        if _is_final(answer):
            remember(memory_dir, key, answer)
    data = {"verdict": answer.verdict, "report": answer.report, "change": change}
    status = _VERDICTS[answer.verdict]
    if mode == "optional" and status in (GateStatus.FAILED, GateStatus.HELD):
        status = GateStatus.ADVISED
    return GateResult(
        "verify", status, _summary(answer, status), answer.text, data | {"repeated": repeated}
    )


def outage_in(result: GateResult) -> Outage | None:
    """Return why the comparator gave no answer, unless the change is blocked without one."""
    stored = result.data.get("report", {}).get("outage")
    return Outage.from_json(stored) if stored and result.data["verdict"] != Verdict.BLOCK else None


def tokens_in(result: GateResult) -> Tokens | None:
    """Return what the comparator spent on this result. A remembered answer cost nothing."""
    stored = result.data.get("report", {}).get("tokens")
    if not stored or result.data["repeated"]:
        return None
    return Tokens(**{name: count for name, count in stored.items() if name != "total"})


def _is_final(answer: Answer) -> bool:
    """Whether it is a verdict. A warning is none yet if the comparator failed part of the way."""
    if answer.verdict == Verdict.WARN:
        return not answer.report.get("outage")
    return answer.verdict != Verdict.INSUFFICIENT_GROUND_TRUTH


def _ask(request: Request, settings: Settings, verdicts_dir: Path) -> Answer:
    report = verify(request, settings, verdicts_dir)
    if report.status is Status.BLOCKED:
        # If refused input passed as unverified, it would be a way around the gate.
        raise GtError(f"cannot verify the change: {report.error}")
    return Answer(str(report.verdict), report.render(), report.as_json())


def _summary(answer: Answer, status: GateStatus) -> str:
    if status is GateStatus.UNCHECKED:
        return UNVERIFIED
    findings, discarded = answer.report["findings"], len(answer.report["discarded"])
    if not findings:
        but = f", but {plural(discarded, 'finding')} discarded" if discarded else ""
        return f"[witness] {answer.verdict}{but}"
    advice = " (advice only)" if status is GateStatus.ADVISED else ""
    first = one_line(findings[0]["description"], 160)
    return f"[witness] {answer.verdict}{advice}, {plural(len(findings), 'finding')}: {first}"
