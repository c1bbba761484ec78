"""The scorecard's command line."""

import argparse
import math

from tests.bench.scorecard.kinds import KINDS


def parse_options(args):
    parser = argparse.ArgumentParser("python -m tests.bench.scorecard")
    add = parser.add_argument
    add("--seed", type=int, default=1, help="of each run's timing")
    add("--runs", type=_at_least(0), default=10, help="of each scripted kind")
    add("--cli-runs", type=_at_least(0), default=1, help="of each kind on a real CLI")
    add("--only", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND")
    add("--patrol", type=_at_least(1, float), default=3.0, help="seconds; all times scale with it")
    add("--lanes", type=_at_least(1), default=20, help="light runs at once")
    add("--keep", action="store_true", help="keep each run's record after a pass too")
    options = parser.parse_args(args)
    options.counts = {
        name: count
        for name, kind in KINDS.items()
        if name in options.only and (count := options.cli_runs if kind.cli else options.runs)
    }
    if not options.counts:
        parser.error("these options leave nothing to run")
    return options


def _at_least(least, convert=int):
    def number(text):
        if not least <= (value := convert(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {least} up")
        return value

    return number
