"""Where a healthy patrol's CPU goes. This patrol runs in our own process, to be timed by step."""

import os
import pkgutil
import time
from collections import Counter
from contextlib import ExitStack
from unittest import mock

from gastown._settings.load import load_settings
from tests.bench.figures import Row, milliseconds
from tests.bench.fleet import RIG, STEP
from tests.bench.meters import cpu
from witness._patrol import patrol_by_hand

_STEPS = {
    "the process sweep": "witness._observe.Sweep",
    "reading transcripts": "polecat.agents._shared.agent.CliAgent.read",
    "comparing screens": "witness._progress.new_lines",
    "storing the findings": "witness._patrol.Patrol._remember",
}
_OUTSIDE, _REST = "tmux and git", "loading records, deciding and the rest"


def profile(fleet, repeats):
    patrols = [_timed_patrol(fleet) for _ in range(1 + min(3, repeats))][1:]
    for step in (_OUTSIDE, *_STEPS, _REST):
        yield Row(f"In a patrol of {fleet.size}: {step}", milliseconds(p[step] for p in patrols))


def _timed_patrol(fleet):
    spent, settings = Counter(), load_settings(fleet.town, RIG)
    fleet.tell(fleet.polecats(), STEP)
    pids = os.getpid(), fleet.tmux_pid
    with ExitStack() as patches:
        for step, name in _STEPS.items():
            timed = _timed(pkgutil.resolve_name(name), spent, step)
            patches.enter_context(mock.patch(name, timed))
        total, own = cpu(*pids), time.process_time()
        patrol_by_hand(fleet.town, RIG, settings, dry_run=False)
        own, total = time.process_time() - own, cpu(*pids) - total
    return {**spent, _OUTSIDE: total - own, _REST: own - spent.total()}


def _timed(function, spent, step):
    def call(*args):
        start = time.thread_time()
        result = function(*args)
        spent[step] += time.thread_time() - start
        return result

    return call
