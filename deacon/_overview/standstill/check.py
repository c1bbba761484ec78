"""Follows each wait to its end: to something that advances, or to something for the person."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass

from deacon._overview.attention import AttentionItem
from deacon._overview.standstill.facts import Facts
from deacon._overview.standstill.rules import Rules, Step, Waits


@dataclass(frozen=True)
class Findings:
    ends: Mapping[str, AttentionItem | None]
    """For the id of each open task, polecat and request, the entry that holds it up.

    None means that it advances, or waits only for what does."""
    unlisted: list[AttentionItem]
    """The entries that the status lacks."""


def check(facts: Facts) -> Findings:
    """Account for all open work. What no rule accounts for is listed, never passed over."""
    rules = Rules(facts)
    steps = rules.steps()
    ends = _follow(steps)
    for name in list(steps):
        while name not in ends:
            last, awaited = _dead_end(steps, ends, name)
            steps[last] = rules.endless_wait(last, awaited)
            ends = _follow(steps)
    found = {item.key: item for item in ends.values() if item}
    return Findings(ends, [item for key, item in found.items() if key not in facts.listed])


def _follow(steps: Mapping[str, Step]) -> dict[str, AttentionItem | None]:
    """Pass each end back to whatever waits for it. A wait that never ends is left out."""
    ends: dict[str, AttentionItem | None] = {}
    waits = {name: step.on for name, step in steps.items() if isinstance(step, Waits) and step.on}
    waiters = defaultdict(list)
    for name, step in steps.items():
        if name not in waits:
            ends[name] = None if isinstance(step, Waits) else step
        for awaited in waits.get(name, ()):
            waiters[awaited].append(name)
    reached = list(ends)
    for name in reached:
        for waiter in waiters.pop(name, ()):
            if all(awaited in ends for awaited in waits[waiter]):
                ends[waiter] = next(filter(None, map(ends.get, waits[waiter])), None)
                reached.append(waiter)
    return ends


def _dead_end(steps: Mapping[str, Step], ends: Container[str], name: str) -> tuple[str, str]:
    """Follow a wait that never ends, until it comes round again or leads to nothing.

    Return the last to wait, and what it waits for.
    """
    passed: dict[str, str] = {}
    last = name
    while name not in passed and isinstance(step := steps.get(name), Waits):
        passed[name] = next(awaited for awaited in step.on if awaited not in ends)
        last, name = name, passed[name]
    last = name if name in passed else last
    return last, passed[last]
