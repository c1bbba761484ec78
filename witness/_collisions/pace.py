"""Decides when to look for conflicts. A look runs git, so it is a job apart from the patrol."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from sqlmodel import bindparam, select

from gastown._core.daemon.work import CycleContext
from gastown._core.rigs.repo import target_ref
from gastown._core.settings.schema import Settings
from gastown._core.store.prepared import Prepared
from gastown._core.store.session import lend_connection
from gastown._core.store.tables.polecats import Task, TaskStatus
from gastown._core.system.git import read_ref
from gastown._core.town import Town
from witness._collisions.find import Finder
from witness._collisions.look import Outcome, Refs, look

_JOB = "collisions"
_SHORTEST_REST, _REST_PER_SECOND = 5.0, 10.0
_EARLY = 0.9
"""A patrol that comes a moment before a look is due must not put it off by a whole interval."""
_TARGETS = Prepared(
    select(Task.target)
    .distinct()
    .where(Task.status == TaskStatus.RUNNING, Task.rig == bindparam("rig"))
)


class CollisionWatch:
    """Looks soon after a target or a conflicting branch has moved.

    Agents commit often, so any other branch waits for a scheduled patrol.
    """

    def __init__(self, town: Town, rig: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._town, self._rig, self._clock = town, rig, clock
        self._finder = Finder()
        self._last = Outcome({}, is_complete=True, wants_repeat=False)
        self._tips: Mapping[str, str] = {}
        self._routine_at = self._rests_until = clock()

    def start_if_due(self, turn: CycleContext, tips: Mapping[str, str]) -> float | None:
        """Return the seconds for which a look that is due has to wait. This runs no program.

        `tips` has the commit of each polecat's branch, as this cycle's patrol read it.
        """
        with lend_connection(self._town) as connection:
            names = [name for (name,) in _TARGETS.run(connection, {"rig": self._rig})]
        if not names or self._town.is_frozen(self._rig):
            return None
        now, repo = self._clock(), self._town.repo(self._rig)
        targets = [(repo, target_ref(name)) for name in names]
        watched = dict.fromkeys(targets, "") | self._last.refs
        latest = {ref: read_ref(*ref) for ref in watched}
        is_urgent = latest != watched or not self._last.is_complete
        if now < self._rests_until:
            return self._rests_until - now if is_urgent else None
        interval = turn.settings.witness.patrol_interval
        is_routine = turn.scheduled and now - self._routine_at >= _EARLY * interval
        if is_urgent or (is_routine and (tips != self._tips or self._last.wants_repeat)):
            job = partial(self._look, turn.settings, latest, {ref: latest[ref] for ref in targets})
            if turn.workers.start(_JOB, job):
                self._tips = tips
                self._routine_at = now if is_routine else self._routine_at
        return None

    def _look(self, settings: Settings, seen: Refs, targets: Refs) -> float | None:
        began = self._clock()
        # If the look fails, this stays, and a scheduled patrol tries again instead of every cycle.
        self._last = Outcome(seen, is_complete=True, wants_repeat=True)
        try:
            found = look(self._town, self._rig, settings, self._finder)
        finally:
            rest = max(_SHORTEST_REST, _REST_PER_SECOND * (self._clock() - began))
            self._rests_until = self._clock() + rest
        # The look does not read a target for which nothing has been committed.
        self._last = replace(found, refs=targets | found.refs)
        return None if found.is_complete else rest
