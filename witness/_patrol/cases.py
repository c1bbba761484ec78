"""Observes and assesses each polecat of a rig, without changing anything."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from gastown._core.daemon.identity import Daemon
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.clock import boot_id
from gastown._core.tmux.pane import Pane
from gastown._core.tmux.snapshot import PaneReader
from gastown._core.town import Town
from polecat._agents.registry import load_agent
from polecat._lifecycle.nudges import waiting_since
from witness._patrol.files import add_file_activity
from witness._patrol.limits import add_next_agent
from witness._patrol.load import Stored, load_polecats, parse_watch_state
from witness._patrol.observe import observe, read_world
from witness._rules.assess import assess
from witness._rules.model import Assessment, Observation, Policy, WatchState

Watched = Callable[[float], float]
"""Returns for how many seconds the Witness has been watching since a monotonic time."""


@dataclass
class Case:
    """One polecat, with what was stored about it, what is seen now, and the verdict."""

    polecat: Polecat
    stored: Stored
    pane: Pane | None
    seen: Observation
    past: WatchState
    now: float
    seen_at: float
    """`now`, as a monotonic time."""
    verdict: Assessment


def open_cases(
    town: Town,
    rig_name: str,
    settings: Settings,
    watched: Watched,
    *,
    only: Collection[str] | None = None,
    memory: bool = False,
    survey: PaneReader | None = None,
) -> Iterator[Case]:
    """Yield a case for each polecat, assessed by the cheap signals alone.

    Call `look_closer` on those whose verdict `needs_files`. Cases are made one at a time to save
    memory, since each holds two screens.
    """
    with reading(town) as db:
        rig, rows = db.need(Rig, rig_name), load_polecats(db, rig_name, only)
    world = read_world(town, rig, [polecat for polecat, _ in rows], survey or PaneReader(town))
    world = replace(world, frozen=town.is_frozen(rig_name))
    policy = Policy.of(settings)
    memory = memory or bool(policy.memory_ceiling)
    agents = {name: load_agent(name, settings) for name in {each.agent for each, _ in rows}}
    thawed = _time_since_thaw(town, rig_name)
    since = {then: min(watched(then), thawed) for then in {stored.seen_at for _, stored in rows}}
    seen_at = time.monotonic()
    rows.reverse()
    while rows:
        polecat, stored = rows.pop()
        past = parse_watch_state(stored.memory)
        seen = observe(town, rig, polecat, past, world, agents[polecat.agent], memory=memory)
        now = past.clock + (since[stored.seen_at] if stored.boot == boot_id() else 0.0)
        pane = world.panes.get(polecat.launch_tag)
        add_next_agent(town, rig, polecat, pane, seen, settings)
        verdict = assess(seen, past, policy, now)
        yield Case(polecat, stored, pane, seen, past, now, seen_at, verdict)


def _time_since_thaw(town: Town, rig: str) -> float:
    """Return the most seconds that can count against a polecat, since frozen time does not."""
    with suppress(FileNotFoundError):
        if (seconds := time.time() - town.thawed_file(rig).stat().st_mtime) >= 0:
            return seconds
    return float("inf")


def look_closer(town: Town, case: Case, settings: Settings) -> Case:
    """Check the sandbox's files too, and assess the polecat again."""
    seen = add_file_activity(town, case.polecat, case.seen)
    seen.nudge_waits = case.polecat.id in waiting_since(town)
    return replace(case, seen=seen, verdict=assess(seen, case.past, Policy.of(settings), case.now))


def current_cases(
    town: Town,
    rig_name: str,
    settings: Settings,
    *,
    only: Collection[str] | None = None,
    memory: bool = False,
) -> Sequence[Case]:
    """Return every polecat's case as the Witness would assess it now, for a report.

    If no Witness is running, all the time since its last patrol counts as watched. Otherwise a
    report could never show a stall.
    """
    running = Daemon("witness", rig_name).process(town)
    watched = at_most(settings.witness.patrol_interval + 1 if running else float("inf"))
    cases = list(open_cases(town, rig_name, settings, watched, only=only, memory=memory))

    def settled(case: Case) -> Case:
        return look_closer(town, case, settings) if case.verdict.needs_files else case

    if not any(case.verdict.needs_files for case in cases):
        return cases
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(settled, cases))


def at_most(seconds: float) -> Watched:
    """Return a `Watched` that counts up to `seconds`, for a process that has only just started."""
    return lambda then: max(0.0, min(seconds, time.monotonic() - then))
