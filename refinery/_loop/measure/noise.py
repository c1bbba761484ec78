"""Tells a difference between two versions from the noise in their measurements. It does no I/O."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from refinery._loop.measure.metrics import PASS_RATE, Measurement, Spread
from refinery._loop.measure.rank_tests import chance_in_pairs, chance_in_pool

BASELINE_RUNS = 5
LOOKS = (6, 10, 15, 20)
"""The numbers of runs of each version after which the tests are applied."""

# Each test at each look is another chance to be fooled, so each is far stricter than the whole.
_CONVINCING = 0.0011
_UNPROMISING = 0.2

Run = Callable[[], Measurement]
Runs = Sequence[Measurement]


@dataclass(frozen=True)
class Comparison:
    kept: Measurement
    candidate: Measurement
    alike: tuple[str, ...] = ()
    """The noisy metrics in which the runs show no difference."""


def measure_baseline(
    first: Measurement, run: Run, declared: Mapping[str, bool | None]
) -> tuple[Measurement, list[str]]:
    """Repeat the first run. Return the typical result, and the names of the metrics that vary.

    `declared` says of each metric whether it is noisy, or None if that is to be found out.
    """
    runs = [first]

    def noisy() -> list[str]:
        return [
            name
            for name, said in declared.items()
            if (len(set(_values(runs, name))) > 1 if said is None else said)
        ]

    if any(declared.get(name, False) is not False for name in first.values):
        runs.append(run())
        while noisy() and len(runs) < BASELINE_RUNS:
            runs.append(run())
    return typical(runs, noisy()), noisy()


def compare(
    run_kept: Run,
    run_candidate: Run,
    noisy: Collection[str],
    is_sound: Callable[[Measurement], bool],
) -> Comparison | Measurement:
    """Run both versions in turns, until each noisy metric clearly differs or seems not to.

    If a run of the candidate is not sound, stop and return that run.
    """
    kept: list[Measurement] = []
    candidate: list[Measurement] = []
    differing: set[str] = set()
    undecided = set(noisy)
    for is_candidate in _turns():
        if not is_candidate:
            kept.append(run_kept())
        elif is_sound(measured := run_candidate()):
            candidate.append(measured)
        else:
            return measured
        if len(kept) == len(candidate) and len(kept) in LOOKS:
            for name in sorted(undecided):
                chance = _chance_of_gap(kept, candidate, name)
                if chance <= _CONVINCING / len(noisy):
                    differing.add(name)
                if name in differing or chance > _UNPROMISING:
                    undecided.remove(name)
            if not undecided:
                break
    alike = tuple(name for name in noisy if name not in differing)
    usual = typical(candidate, noisy)
    paired = [name for name in noisy if _pairs(kept, candidate, name)]
    estimates = {name: _estimate(kept, candidate, name) for name in paired}
    return Comparison(typical(kept, noisy), replace(usual, values=usual.values | estimates), alike)


def without_noise(
    comparison: Comparison, previous: Measurement, noisy: Collection[str]
) -> tuple[Measurement, Measurement]:
    """Return the kept version and the candidate as the rules should see them.

    A metric that differs has the values of this comparison, since the machine may have been busier
    when `previous` was measured. One that does not differ has its earlier value in both.
    """
    fresh = [name for name in noisy if name not in comparison.alike]
    return (
        _with_metrics(previous, comparison.kept, fresh),
        _with_metrics(comparison.candidate, previous, comparison.alike),
    )


def typical(runs: Runs, noisy: Collection[str]) -> Measurement:
    """Sum up the runs of one version: each noisy metric by its median, and the rest by one run."""
    counted = [run for run in runs if PASS_RATE in run.values and PASS_RATE in noisy]
    counted.sort(key=lambda run: run.values[PASS_RATE])
    shown = counted[(len(counted) - 1) // 2] if counted else runs[0]
    samples = {name: found for name in noisy if (found := _values(runs, name))}
    return replace(
        shown,
        values=shown.values | {name: median(found) for name, found in samples.items()},
        missing={name: why for name, why in shown.missing.items() if name not in samples},
        spread={
            name: Spread(min(found), max(found), len(found)) for name, found in samples.items()
        },
    )


def _chance_of_gap(kept: Runs, candidate: Runs, name: str) -> float:
    """Test the difference that `_estimate` shows, which is the one that the rules will see."""
    if not _pairs(kept, candidate, name):
        return 1.0
    gap = _estimate(kept, candidate, name) - median(_values(kept, name))
    high, low = (candidate, kept) if gap > 0 else (kept, candidate)
    in_pool = chance_in_pool(_values(high, name), _values(low, name))
    return min(in_pool, chance_in_pairs(_pairs(high, low, name))) if gap else 1.0


def _estimate(kept: Runs, candidate: Runs, name: str) -> float:
    """Return the kept version's median, moved by the median difference within a pair of runs.

    The candidate's own median may come from a quieter moment than the kept version's.
    """
    if name == PASS_RATE:  # It must agree with the counts of one real run.
        return median(_values(candidate, name))
    pairs, usual = _pairs(candidate, kept, name), median(_values(kept, name))
    if all(new > 0 < old for new, old in pairs):
        moved = usual * median(new / old for new, old in pairs)
    else:
        moved = usual + median(new - old for new, old in pairs)
    return float(f"{moved:.12g}")  # Or a rounding error would tip a rule such as `ms <= 40`.


def _pairs(one: Runs, other: Runs, name: str) -> list[tuple[float, float]]:
    return [
        (first.values[name], second.values[name])
        for first, second in zip(one, other, strict=True)
        if name in first.values and name in second.values
    ]


def _turns() -> Iterator[bool]:
    """Yield whether each run is the candidate's. Each goes first in turn, which cancels a drift."""
    for pair in range(LOOKS[-1]):
        yield from (True, False) if pair % 2 else (False, True)


def _values(runs: Runs, name: str) -> list[float]:
    return [run.values[name] for run in runs if name in run.values]


def _with_metrics(onto: Measurement, source: Measurement, names: Collection[str]) -> Measurement:
    if PASS_RATE in names:  # The sentences about tests read these, and not the rate.
        onto = replace(onto, tests=source.tests, exit_code=source.exit_code, added_tests=())
    return replace(
        onto,
        values=onto.values | {name: source.values[name] for name in names if name in source.values},
        spread=onto.spread | {name: source.spread[name] for name in names if name in source.spread},
    )
