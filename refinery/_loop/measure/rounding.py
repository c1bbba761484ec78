"""Spots a timing that may only have seemed steady, because it is printed with few digits."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from refinery._loop.measure.metrics import Measurement, Metric
from refinery._loop.measure.noise import Run

_RECHECKS = 3
# Noise that is wider than this many of the last digit seldom gives the same value twice.
_NEAR = 10
_OF_TIME = re.compile(
    r"[mnuµ]?s|(milli|micro|nano|m)?sec(ond)?s?|min(ute)?s?|(run)?time|real|elapsed|duration"
    r"|latency|speed|throughput|ops|[fqrt]ps"
)


def in_doubt(metrics: Iterable[Metric], before: Measurement, now: Measurement) -> list[str]:
    return [
        metric.name
        for metric in metrics
        if metric.name in before.values.keys() & now.values.keys()
        and _may_be_rounding(metric, before.values[metric.name], now.values[metric.name])
    ]


def not_repeating(names: list[str], versions: Sequence[tuple[Run, Measurement]]) -> list[str]:
    """Run each version again, until one of these metrics differs from what it gave at first."""
    for run, first in [*versions] * _RECHECKS if names else []:
        again = run().values
        if varying := [name for name in names if again.get(name) != first.values[name]]:
            return varying
    return []


def _may_be_rounding(metric: Metric, old: float, new: float) -> bool:
    """Whether a timing has moved, but only by a few of its last digit."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"\\.", " ", f"{metric.name} {metric.pattern}").lower())
    if metric.noisy is not None or not any(map(_OF_TIME.fullmatch, words)):
        return False
    before, after = (Decimal(repr(value).removesuffix(".0")) for value in (old, new))
    last_digit = Decimal(1).scaleb(min(int(each.as_tuple().exponent) for each in (before, after)))
    return 0 < abs(after - before) <= _NEAR * last_digit
