"""Reads metrics from a run's output, and compares two runs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from posixpath import basename

from gastown._core.console.text import last_lines
from gastown._core.system.user_commands import Outcome
from refinery._gates.patterns import matches
from refinery._loop.measure.test_output import Tally, read_tally
from witness._verify.change.checks import without_colours

PASS_RATE = "test_pass_rate"
TEST_FILES = (
    *("**/tests/**", "**/test/**", "**/__tests__/**", "**/conftest.py"),
    *("test_*", "*_test.*", "*.test.*", "*.spec.*", "*_spec.*"),
)

_TEST_DEFINITION = re.compile(
    r"^([-+])\s*(?:(?:async )?def (test\w*)|func (Test\w+)|(?:async )?fn (test\w+)"
    r"|(?:it|test)[ (]\s*['\"`](.+?)['\"`]\s*(?:,|do\b))",
    re.MULTILINE,
)
_WHOLE_FILE = re.compile(r'(?m)^diff --git "?a/(.+?)"? "?b/.+\n(new|deleted) file mode')


@dataclass(frozen=True)
class Metric:
    name: str
    pattern: str = ""
    noisy: bool | None = None
    """Whether it varies from run to run, or None if the loop is to find out."""


@dataclass(frozen=True)
class Spread:
    """What the runs of one version gave for a noisy metric."""

    low: float
    high: float
    runs: int


@dataclass(frozen=True)
class Measurement:
    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """For each metric that could not be read, the reason."""
    tests: Tally | None = None
    """The counts in a test runner's summary, if one was printed."""
    exit_code: int = 0
    timed_out: bool = False
    output: str = ""
    """The last lines of the output."""
    spread: dict[str, Spread] = field(default_factory=dict)
    """For each metric whose value comes from several runs."""
    added_tests: tuple[str, ...] = ()
    """The names of the tests that this version adds to the last kept one."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def all_pass(self) -> bool:
        return self.ok and not (self.tests and (self.tests.failed or not self.tests.passed))


def measure(outcome: Outcome, metrics: Sequence[Metric], *, had_summary: bool) -> Measurement:
    """Read each metric from a finished run.

    `had_summary` says that an earlier run printed test counts, so this one must too.
    """
    output = re.sub("\r\n?", "\n", without_colours(outcome.output))
    tests = read_tally(output)
    readings = {
        metric.name: "the run did not finish in time"
        if outcome.timed_out
        else _last_match(metric.pattern, output)
        if metric.pattern
        else _pass_rate(tests, outcome, had_summary)
        for metric in metrics
    }
    return Measurement(
        {name: value for name, value in readings.items() if not isinstance(value, str)},
        {name: why for name, why in readings.items() if isinstance(why, str)},
        tests,
        outcome.code,
        outcome.timed_out,
        last_lines(output, 60)[-6000:],
    )


def _pass_rate(tests: Tally | None, outcome: Outcome, had_summary: bool) -> float | str:
    """Return the share of tests that passed, or the reason why it is unknown."""
    if tests is None:
        # A plain script counts as one test. A runner that stops printing counts was cut short.
        return "the test runner printed no summary" if had_summary else float(outcome.ok)
    return tests.passed / tests.ran if tests.ran else "no test ran"


def _last_match(pattern: str, output: str) -> float | str:
    """Return the number in the pattern's last match, or the reason why there is none."""
    found = list(re.finditer(pattern, output, re.MULTILINE))
    if not found:
        return f"nothing in the output matches '{pattern}'"
    text = (found[-1][min(1, found[-1].re.groups)] or "").strip().removesuffix(".")
    try:
        grouped = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text)
        value = float(text.replace(",", "") if grouped else text)
    except ValueError:
        value = math.nan
    return value if math.isfinite(value) else f"'{text[:40]}' is not a number"


def breakage(before: Measurement, now: Measurement) -> str:
    """Describe what worked before and no longer does. Return "" if nothing broke."""
    if before.tests and now.tests:
        fresh = fresh_failures(before, now)
        lost = before.tests.passed - now.tests.passed
        # If the added tests account for all the growth, any other failure is of an earlier test.
        growth = now.tests.ran - before.tests.ran
        if accounted := growth in (0, len(now.added_tests)):
            added = now.added_tests if growth else ()
            fresh = [failure for failure in fresh if not any(name in failure for name in added)]
        if (lost > 0 and now.tests.failed) or (fresh and accounted and before.tests.passed):
            return "tests that passed now fail" + (f": {', '.join(fresh[:5])}" if fresh else "")
        if now.tests.failed:
            return ""
    if before.tests and before.tests.passed and not now.tests:
        return "the tests no longer run to the end"
    if before.ok and not now.ok:
        return "the run hangs" if now.timed_out else f"the run now exits with {now.exit_code}"
    return ""


def fresh_failures(before: Measurement, now: Measurement) -> list[str]:
    """List the tests that fail now, and that were not known to fail before."""
    known = before.tests.failing if before.tests else ()
    return [name for name in (now.tests.failing if now.tests else ()) if not name.startswith(known)]


def added_tests(patch: str) -> tuple[str, ...]:
    return tuple(_tests_only_in(patch, "+"))


def _tests_only_in(patch: str, side: str) -> list[str]:
    """List the tests that only the patch's `+` lines define, or only its `-` lines."""
    lines = [(sign, "".join(name)) for sign, *name in _TEST_DEFINITION.findall(patch)]
    other = {name for sign, name in lines if sign != side}
    return [name for sign, name in lines if sign == side and name not in other]


def fixed_some(before: Measurement, now: Measurement) -> bool:
    """Whether a test that failed before now passes."""
    if not (before.tests and now.tests and now.tests.ran >= before.tests.ran):
        return False
    return bool(set(before.tests.failing) - set(now.tests.failing))


def lost_tests(before: Measurement, now: Measurement, patch: str) -> str:
    """Describe the tests that the change deletes or skips. Return "" if there are none."""
    if gone := _tests_only_in(patch, "-"):
        return f"it removes tests: {', '.join(gone[:5])}"
    was, left = before.tests, now.tests
    if not was and (gone := _deleted_test_files(patch)):
        return f"it removes tests: {', '.join(gone[:5])}"
    # A module that fails to load also lowers the count, but that is breakage.
    if was and left and left.ran < was.ran and (left.passed >= was.passed or not left.failed):
        return f"it removes or skips tests: {was.ran} ran before, and {left.ran} now"
    return ""


def _deleted_test_files(patch: str) -> list[str]:
    """List the test files that a patch deletes, leaving out those that it only moves."""
    files = [(path, how) for path, how in _WHOLE_FILE.findall(patch) if matches(path, TEST_FILES)]
    added = {basename(path) for path, how in files if how == "new"}
    return [path for path, how in files if how == "deleted" and basename(path) not in added]


def show(value: float | None) -> str:
    return "missing" if value is None else f"{value:.10g}" if value >= 1000 else f"{value:.6g}"


def describe_spread(run: Measurement, name: str) -> str:
    """Give a noisy metric's value and range, as in `101 (95 to 108 in 6 runs)`."""
    value, spread = show(run.values.get(name)), run.spread.get(name)
    if not spread:
        return value
    return f"{value} ({show(spread.low)} to {show(spread.high)} in {spread.runs} runs)"


def describe(now: Measurement, before: Measurement | None = None) -> str:
    """List the metrics with their changes, as in `ms 120 -> 80, test_pass_rate 1`."""
    parts = []
    for name in (*now.values, *now.missing):
        value, old = now.values.get(name), (before or now).values.get(name)
        parts.append(f"{name} {'' if old == value else show(old) + ' -> '}{show(value)}")
    return ", ".join(parts)
