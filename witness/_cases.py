"""Puts observation, memory and decision together for each polecat of a rig. Changes nothing."""

import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import col, select

from gastown._clock import boot_id
from gastown._daemon.identity import Daemon
from gastown._settings.schema import Settings
from gastown._store.session import reading
from gastown._store.tables.polecats import LIVE, Polecat, WatchRecord
from gastown._store.tables.rigs import Rig
from gastown._tmux.pane import Pane
from gastown._town import Town
from polecat.agents._registry import load_agent
from witness._assess import assess
from witness._model import Assessment, Observation, Policy, Record
from witness._observe import observe, read_world, with_files

Watched = Callable[[float], float]
"""How many seconds count since a monotonic time."""


@dataclass(frozen=True)
class Case:
    polecat: Polecat
    stored: WatchRecord
    pane: Pane | None
    seen: Observation
    past: Record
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
) -> list[Case]:
    """By the cheap signals alone. `look_closer` at those whose verdict `needs_files`."""
    with reading(town) as db:
        rig = db.need(Rig, rig_name)
        query = select(WatchRecord, Polecat).join(Polecat, col(WatchRecord.spawn_id) == Polecat.id)
        # By phase, so that the index keeps removed polecats out of the search.
        wanted = col(Polecat.phase).in_(LIVE) if only is None else col(Polecat.id).in_(only)
        rows = db.exec(query.where(wanted, Polecat.rig == rig_name).order_by(Polecat.name)).all()
    world, policy = read_world(town, rig, [polecat for _, polecat in rows]), Policy.of(settings)
    memory = memory or bool(policy.memory_ceiling)
    agents = {name: load_agent(name, settings) for name in {polecat.agent for _, polecat in rows}}
    cases = []
    for stored, polecat in rows:
        past = _recall(stored.memory)
        seen = observe(town, rig, polecat, past, world, agents[polecat.agent], memory=memory)
        now = past.clock + (watched(stored.seen_at) if stored.boot == boot_id() else 0.0)
        pane, verdict = world.panes.get(polecat.launch_tag), assess(seen, past, policy, now)
        cases.append(Case(polecat, stored, pane, seen, past, now, time.monotonic(), verdict))
    return cases


def look_closer(town: Town, case: Case, settings: Settings) -> Case:
    seen = with_files(town, case.polecat, case.seen)
    return replace(case, seen=seen, verdict=assess(seen, case.past, Policy.of(settings), case.now))


def current_cases(
    town: Town,
    rig_name: str,
    settings: Settings,
    *,
    only: Collection[str] | None = None,
    memory: bool = False,
) -> Sequence[Case]:
    """What the Witness thinks now, for a report.

    With no Witness running all the time since its last look counts, or nothing could ever be
    shown as stalled.
    """
    running = Daemon("witness", rig_name).process(town)
    watched = at_most(settings.witness.patrol_interval + 1 if running else float("inf"))
    cases = open_cases(town, rig_name, settings, watched, only=only, memory=memory)

    def settled(case: Case) -> Case:
        return look_closer(town, case, settings) if case.verdict.needs_files else case

    if not any(case.verdict.needs_files for case in cases):
        return cases
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(settled, cases))


def at_most(seconds: float) -> Watched:
    """For a process that has not been there all along."""
    return lambda then: max(0.0, min(seconds, time.monotonic() - then))


def _recall(memory: dict[str, Any]) -> Record:
    known = {name: value for name, value in memory.items() if name in Record.__dataclass_fields__}
    return Record(**{**known, "wordings": tuple(memory.get("wordings", ()))})
