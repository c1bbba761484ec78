"""Measurements, goals, and the table that they make."""

import operator
import statistics
from dataclasses import dataclass

_TESTS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}


def number(value):
    """To three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Samples:
    values: list[float]
    unit: str

    @property
    def median(self):
        return statistics.median(self.values)

    def __str__(self):
        low, high = number(min(self.values)), number(max(self.values))
        spread = "" if low == high else f" ({low}–{high})"
        return f"{number(self.median)} {self.unit}".rstrip() + spread


def milliseconds(seconds):
    return Samples([1000 * value for value in seconds], "ms")


@dataclass(frozen=True)
class Goal:
    test: str
    limit: float
    absolute: bool = False
    """The limit is on gt's own figure, not on the ratio."""


@dataclass(frozen=True)
class Row:
    what: str
    ours: Samples
    against: str = ""
    baseline: Samples | None = None
    goal: Goal | None = None
    inverse: bool = False
    """The ratio says how many times less gt takes."""

    @property
    def ratio(self):
        ours, theirs = self.ours.median, self.baseline.median
        return theirs / ours if self.inverse else ours / theirs

    @property
    def missed(self):
        if not self.goal:
            return False
        figure = self.ours.median if self.goal.absolute else self.ratio
        return not _TESTS[self.goal.test](figure, self.goal.limit)

    def cells(self):
        times = "× less" if self.inverse else "×"
        compared = self.baseline and self.baseline.median
        ratio = f"{number(self.ratio)}{times}" if compared else ""
        goal = verdict = ""
        if self.goal:
            unit = f" {self.ours.unit}".rstrip() if self.goal.absolute else times
            goal = f"{self.goal.test} {self.goal.limit:g}{unit}"
            verdict = "**missed**" if self.missed else "met"
        against = f"{self.against}: {self.baseline}" if self.baseline else self.against
        return self.what, str(self.ours), against, ratio, goal, verdict


@dataclass(frozen=True)
class Failure:
    """Stands in the table for a measurement that broke."""

    what: str
    missed = True

    def cells(self):
        return self.what, "could not be measured", "", "", "", "**missed**"


def table(rows):
    lines = [("What", "gt", "Baseline", "Ratio", "Goal", ""), ("---",) * 6]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines + [r.cells() for r in rows])
