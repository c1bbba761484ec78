"""Two exact tests of whether one series of values lies above another.

Both look only at ranks, so they assume no distribution. Each returns how often chance alone would
favour `high` as clearly.

They count the ways to reach each sum of ranks. The count for the sum s is digit s of one number in
a large base, so that a single shift adds a rank to all the sums.
"""

from collections.abc import Sequence


def chance_in_pool(high: Sequence[float], low: Sequence[float]) -> float:
    """Mann and Whitney's test. A few runs that something else slowed down hardly sway it."""
    ranks = _ranks([*high, *low])
    ways, bits = [1] + [0] * len(high), len(ranks) + 1
    for rank in ranks:
        for chosen in range(len(high), 0, -1):
            ways[chosen] += ways[chosen - 1] << bits * rank
    return _share_reaching(ways[-1], bits, sum(ranks[: len(high)]))


def chance_in_pairs(pairs: Sequence[tuple[float, float]]) -> float:
    """Wilcoxon's signed-rank test of (high, low) pairs. A load that comes and goes cancels out."""
    gaps = [(high - low) / (abs(high) + abs(low)) for high, low in pairs if high != low]
    ranks = _ranks(list(map(abs, gaps)))
    ways, bits = 1, len(ranks) + 2
    for rank in ranks:
        ways += ways << bits * rank
    observed = sum(rank for rank, gap in zip(ranks, gaps, strict=True) if gap > 0)
    return _share_reaching(ways, bits, observed)


def _ranks(values: Sequence[float]) -> list[int]:
    """The ranks are doubled, so that equal values can share their mean rank as a whole number."""
    return [1 + sum(2 * (each < value) + (each == value) for each in values) for value in values]


def _share_reaching(ways: int, bits: int, total: int) -> float:
    largest_digit = (1 << bits) - 1  # Dividing by this leaves the sum of the digits.
    return (ways >> bits * total) % largest_digit / (ways % largest_digit)
