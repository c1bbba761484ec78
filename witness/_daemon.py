"""The Witness of one rig, as a daemon."""

from functools import partial

from sqlmodel import bindparam, select

from gastown._core.daemon.identity import DEACON, Daemon
from gastown._core.daemon.restart import revive
from gastown._core.daemon.work import CycleContext, CycleResult, Reconciler, soonest
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.store.prepared import Exists
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import DaemonRecord, DesiredState
from gastown._core.system.clock import poll
from gastown._core.system.processes import ProcessId
from gastown._core.tmux.snapshot import PaneReader
from gastown._core.town import Town
from polecat._lifecycle.claim import count_startable
from polecat._lifecycle.spawn import dispatch
from polecat._salvage.records import expire_salvage
from polecat._sandbox.disk import has_room_on_disk
from polecat._sandbox.task_files import clear_ended_tasks
from polecat._state.polecats import process_of
from polecat._warm.entries import cache_of, trim
from polecat._warm.scratch import throw_away
from polecat._warm.spares import lacks_spare, make_spares
from polecat._warm.spent import spent_in
from witness._collisions.pace import CollisionWatch
from witness._mail.merges import after_patrol
from witness._patrol.cases import Case
from witness._patrol.limits import time_to_next_reset
from witness._patrol.patrol import Patrol

_SPAWNS_AT_ONCE = 24
_DISK_RECHECK = 30.0
_HEAD_START = 0.25
_FINISHED = select(Polecat.id).where(
    Polecat.phase == Phase.COMPLETED, Polecat.rig == bindparam("rig")
)
_ANY_FINISHED = Exists(_FINISHED)
_ANY_TO_MERGE = Exists(
    select(MergeRequest.id).where(
        (MergeRequest.status == RequestStatus.QUEUED)
        | (MergeRequest.status == RequestStatus.PROCESSING),
        MergeRequest.rig == bindparam("rig"),
    )
)
_DEACON_IS_WANTED = Exists(
    select(DaemonRecord.address).where(
        DaemonRecord.address == DEACON.address, DaemonRecord.wish == DesiredState.UP
    )
)


class _Witness:
    def __init__(self, town: Town, rig: str) -> None:
        self._town, self._rig = town, rig
        self._collisions = CollisionWatch(town, rig)
        self._survey, self._cache = PaneReader(town), cache_of(town, rig)
        self._settings: Settings | None = None
        """To spawn with. None while nothing may be spawned."""

    def cycle(self, turn: CycleContext) -> CycleResult:
        self._settings = None if turn.settings.witness.observe_only else turn.settings
        agents: list[ProcessId | None] = []
        tips: dict[str, str] = {}

        def note(case: Case) -> None:
            agents.append(_agent(case))
            tips[case.polecat.id] = case.seen.commit

        patrol = Patrol(self._town, self._rig, turn.settings, note)
        self._see_to_finished(patrol, turn)
        busy = turn.workers.running()
        due = [patrol.run(turn.watch.seen_since, turn.workers.start, busy, survey=self._survey)]
        if not turn.settings.witness.observe_only:
            due.append(self._start_tasks(turn))
            due.append(after_patrol(self._town, self._rig, turn))
            self._tend_cache(turn)
            if turn.scheduled:
                turn.workers.start("tidy", partial(self._tidy, turn.settings))
        due.append(self._collisions.start_if_due(turn, tips.copy()))  # Jobs may add to it.
        deacon_process = DEACON.process(self._town)
        if not deacon_process and _DEACON_IS_WANTED(self._town):
            turn.workers.start("deacon", lambda: revive(self._town, DEACON, "it had died"))
        return CycleResult(soonest(*due), frozenset(filter(None, [deacon_process, *agents])))

    def _see_to_finished(self, patrol: Patrol, turn: CycleContext) -> None:
        """First and by themselves, since looking at a large fleet takes longer than a cleanup."""
        if not _ANY_FINISHED(self._town, rig=self._rig):
            return
        with reading(self._town) as db:
            finished = set(db.exec(_FINISHED, params={"rig": self._rig})) - turn.workers.running()
        if finished:
            patrol.run(turn.watch.seen_since, turn.workers.start, only=finished)
            poll(lambda: finished.isdisjoint(turn.workers.running()), _HEAD_START, 0.01)

    def _start_tasks(self, turn: CycleContext) -> float | None:
        if not has_room_on_disk(self._town, turn.settings):
            return _DISK_RECHECK
        # First, or a limit could end between the two and be missed by both.
        next_reset = time_to_next_reset(self._town)
        waiting = count_startable(self._town, self._rig, turn.settings.polecat.max_running)
        busy = turn.workers.running()
        free = [key for n in range(_SPAWNS_AT_ONCE) if (key := f"spawn-{n}") not in busy]
        for key in free[:waiting]:
            turn.workers.start(key, self._spawn)
        return next_reset

    def _spawn(self) -> float | None:
        """Spawn polecats for the waiting tasks in turn, without waiting for a patrol in between."""
        try:
            while (settings := self._settings) and dispatch(self._town, self._rig, settings):
                pass
        except GtError:  # It is on record, and the task has gone to the Deacon.
            return 1.0
        return 1.0 if lacks_spare(self._cache) else None

    def close(self) -> None:
        self._settings = None

    def _tend_cache(self, turn: CycleContext) -> None:
        """Copy and delete only when that holds up no spawn, and delete after the queue's work."""
        if any(job.startswith("spawn-") for job in turn.workers.running()):
            return
        if lacks_spare(self._cache):
            turn.workers.start("spares", partial(self._make_spares, turn.settings))
        if spent_in(self._cache) and not _ANY_TO_MERGE(self._town, rig=self._rig):
            turn.workers.start("spent", self._delete_one_spent)

    def _delete_one_spent(self) -> float | None:
        """One at a time, since a task may be slung meanwhile."""
        for folder in spent_in(self._cache)[:1]:
            throw_away(self._cache, folder)
        return 1.0 if spent_in(self._cache) else None

    def _make_spares(self, settings: Settings) -> None:
        if not self._town.is_frozen(self._rig):
            make_spares(self._cache, settings.polecat.min_free_disk)

    def _tidy(self, settings: Settings) -> None:
        trim(self._cache)
        clear_ended_tasks(self._town)
        expire_salvage(self._town, self._rig, settings.salvage.retention)


def _agent(case: Case) -> ProcessId | None:
    return process_of(case.polecat) if case.polecat.phase == Phase.RUNNING else None


def make_work(town: Town, daemon: Daemon) -> Reconciler:
    return _Witness(town, str(daemon.rig))
