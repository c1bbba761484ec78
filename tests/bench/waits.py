"""What people wait for, on real projects: an agent to start, and its work to land."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tests.bench.figures import Goal, Row, Samples
from tests.bench.meters import wall
from tests.bench.workshop import TASKS, workshop

_QUICKER_THAN_RELEASED = {"pip": 5, "npm": 3, "uv": 1, "pnpm": 1}


def waits(tool, repeats):
    with workshop(tool) as shop:
        shop.by_hand()  # So that the tool's own store is full, for both sides.
        with shop.town() as town:
            yield _from_cold(shop, town)
            yield from _one_task(shop, town, min(3, repeats))
            ours = town.land_eight()
        with shop.town(released=True) as town:
            released = town.land_eight()
        goal = Goal("at least", _QUICKER_THAN_RELEASED[tool])
        what = f"{shop}: {TASKS} tasks, slung to landed"
        yield Row(what, _seconds([ours]), "gt 0.1.0", _seconds([released]), goal, inverse=True)


def _from_cold(shop, town):
    def by_hand():
        ready = shop.by_hand()
        with ThreadPoolExecutor(TASKS) as pool:
            list(pool.map(shop.copy_by_hand, [ready] * TASKS, [town.own_part()] * TASKS))

    ours = town.start_eight()
    what = f"{shop}: {TASKS} tasks from cold, until all run"
    against = f"one set-up, {TASKS} copies and their own parts"
    return Row(what, _seconds([ours]), against, _seconds([wall(by_hand)]), Goal("at most", 1))


def _one_task(shop, town, repeats):
    slings, landings, in_full, least, tests = [], [], [], [], []
    for _ in range(repeats):
        sling, landing = town.one_task()
        slings.append(sling)
        landings.append(landing)
        start = time.perf_counter()
        ready = shop.by_hand()
        in_full.append(time.perf_counter() - start)
        copy = shop.copy_by_hand(ready)
        own_part = wall(shop.run, town.own_part(), copy)
        least.append(wall(shop.check_out) + own_part)
        tests.append(own_part + wall(shop.run, shop.test, copy))
    row = Row(f"{shop}: sling to agent", _seconds(slings), "by hand", _seconds(in_full))
    if row.ratio <= 0.1:
        yield replace(row, goal=Goal("at most", 0.1))
    else:
        yield row
        yield _beyond(row.what, slings, "the checkout and own part", least, 2)
    yield Row(f"{shop}: done to landed", _seconds(landings), "own part and tests", _seconds(tests))
    yield _beyond(f"{shop}: done to landed", landings, "those", tests, 3)


def _beyond(what, ours, against, baseline, most):
    more = [each - statistics.median(baseline) for each in ours]
    return Row(f"{what}, beyond {against}", _seconds(more), goal=Goal("at most", most, True))


def _seconds(values):
    return Samples(values, "s")
