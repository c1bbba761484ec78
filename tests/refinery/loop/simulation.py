"""Rounds of a loop whose metric is drawn from seeded noise. Run it for the manual's figures:

python -m tests.refinery.loop.simulation
"""

import random
from dataclasses import dataclass
from statistics import mean

from refinery._loop.definition.parse import parse_definition
from refinery._loop.definition.rules import Facts
from refinery._loop.judge import judge
from refinery._loop.measure.metrics import Measurement
from refinery._loop.measure.noise import compare, measure_baseline, without_noise
from refinery._loop.measure.rounding import in_doubt, not_repeating

DEFINITION = parse_definition(
    "modify: a\nrun: x\nevaluate: {metrics: [{name: ms, pattern: x}]}", "loop.yaml"
)
NOISES = {
    "normal, with a standard deviation of 5%": lambda dice, n: dice.gauss(1, 0.05),
    "the same, and one run in ten takes twice as long": (
        lambda dice, n: dice.gauss(1, 0.05) * (2 if dice.random() < 0.1 else 1)
    ),
    "the same, and each run is 0.5% quicker than the last": (
        lambda dice, n: dice.gauss(1, 0.05) * 0.995**n
    ),
    "the same, and every other stretch of seven runs takes twice as long": (
        lambda dice, n: dice.gauss(1, 0.05) * (1 + n // 7 % 2)
    ),
}
COARSE = 0.2
"""A true value of which only two digits are printed."""


@dataclass
class Figures:
    kept: float
    """The share of the rounds."""
    runs: float
    """For each round, of both versions together."""


def simulate(noise, gain, rounds, seed=1, usual=100):
    dice = random.Random(seed)
    outcomes = [_one_round(noise, gain, dice, usual) for _ in range(rounds)]
    return Figures(*map(mean, zip(*outcomes, strict=True)))


def _one_round(noise, gain, dice, usual):
    """Return whether a new loop keeps its first change, and how many runs that change took."""
    runs = dice.randrange(14)  # A load that comes and goes may be at any point.

    def run(true_value=usual):
        nonlocal runs
        runs += 1
        return Measurement({"ms": round(true_value * noise(dice, runs), 2)})

    def run_candidate():
        return run(usual * (1 - gain))

    baseline, noisy = measure_baseline(run(), run, {"ms": None})
    at_the_start = runs
    if not noisy:
        before, now = baseline, run_candidate()
        doubted = in_doubt(DEFINITION.metrics, before, now)
        noisy = not_repeating(doubted, [(run, before), (run_candidate, now)])
    if noisy:
        found = compare(run, run_candidate, noisy, lambda _: True)
        before, now = without_noise(found, baseline, noisy)
    verdict = judge(DEFINITION, Facts(now, before, before), "", lambda _: None).verdict
    return verdict == "keep", runs - at_the_start


if __name__ == "__main__":
    cases = [(name, noise, 100) for name, noise in NOISES.items()]
    cases.append(("normal, and printed with two digits", cases[0][1], COARSE))
    for name, noise, usual in cases:
        print(name)
        for gain in (0, 0.05, 0.15):
            figures = simulate(noise, gain, 2000, usual=usual)
            print(f"  a gain of {gain:.0%}: {figures.kept:.1%} kept, in {figures.runs:.0f} runs")
