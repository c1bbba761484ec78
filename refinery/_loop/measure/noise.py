"""Tells a difference between two versions from the noise in their measurements. It does no I/O.

The test is Mann and Whitney's, computed exactly. It looks only at the order of the values, so it
assumes no distribution, and a run that something else slowed down counts no more than any other.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from refinery._loop.measure.metrics import PASS_RATE, Measurement, Spread

BASELINE_RUNS = 5
LOOKS = (6, 10, 15, 20)
"""The numbers of runs of each version after which the test is applied."""

# Each look is another chance to be fooled, so each must be far stricter than the whole.
_CONVINCING = 0.0015
_UNPROMISING = 0.2

Run = Callable[[], Measurement]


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
                chance = chance_of_gap(_values(kept, name), _values(candidate, name))
                if chance <= _CONVINCING / len(noisy):
                    differing.add(name)
                if name in differing or chance > _UNPROMISING:
                    undecided.remove(name)
            if not undecided:
                break
    alike = tuple(name for name in noisy if name not in differing)
    return Comparison(typical(kept, noisy), typical(candidate, noisy), alike)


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


def chance_of_gap(one: Sequence[float], other: Sequence[float]) -> float:
    """Return how often chance alone would put `one` as far above `other`, or as far below it."""
    pooled = [*one, *other]
    # Twice the rank, so that equal values can share their mean rank and still be whole numbers.
    ranks = [sum(2 * (each < value) + (each == value) for each in pooled) for value in pooled]
    # `ways[n]` counts the choices of n ranks by their sum. The count for the sum s is its digit s
    # in a large base, so that one shift adds a rank to all of them.
    ways, bits = [1] + [0] * len(one), len(pooled) + 1
    for rank in ranks:
        for size in range(len(one), 0, -1):
            ways[size] += ways[size - 1] << bits * rank

    def reaching(total: int) -> int:
        return (ways[-1] >> bits * total) % ((1 << bits) - 1)  # That is the sum of the digits.

    observed, choices = sum(ranks[: len(one)]), reaching(0)
    return min(reaching(observed), choices - reaching(observed + 1)) / choices


def typical(runs: Sequence[Measurement], noisy: Collection[str]) -> Measurement:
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


def _turns() -> Iterator[bool]:
    """Yield whether each run is the candidate's. Each goes first in turn, which cancels a drift."""
    for pair in range(LOOKS[-1]):
        yield from (True, False) if pair % 2 else (False, True)


def _values(runs: Sequence[Measurement], name: str) -> list[float]:
    return [run.values[name] for run in runs if name in run.values]


def _with_metrics(onto: Measurement, source: Measurement, names: Collection[str]) -> Measurement:
    if PASS_RATE in names:  # The sentences about tests read these, and not the rate.
        onto = replace(onto, tests=source.tests, exit_code=source.exit_code, added_tests=())
    return replace(
        onto,
        values=onto.values | {name: source.values[name] for name in names if name in source.values},
        spread=onto.spread | {name: source.spread[name] for name in names if name in source.spread},
    )
