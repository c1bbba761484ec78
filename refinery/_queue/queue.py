"""Works through a rig's requests, a round at a time. Each round reads the world afresh.

A round works for one target: the first, in the order of the requests, that has something to do.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlmodel import col, select

from gastown._core.daemon.work import soonest
from gastown._core.errors import GtError
from gastown._core.rigs.repo import NoSuchBranch, fetch_target
from gastown._core.rigs.targets.lost import LostTarget, lost_alerts, open_targets, review_targets
from gastown._core.rigs.targets.source import is_gone, is_path
from gastown._core.settings.load import last_good_settings
from gastown._core.store.connection import NewerFormat
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task, TaskStatus
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.clock import back_off
from gastown._core.town import Town
from polecat._sandbox.task_files import task_environment
from polecat._state.requests import open_requests, progress_of
from polecat._warm.spent import packages_in
from refinery._queue.alerts import Notices
from refinery._queue.batch.selection import wait_for_company
from refinery._queue.batch.worktree import discard_worktree
from refinery._queue.context import Interrupted, RoundContext, RunCanceller
from refinery._queue.environments import clear_environments
from refinery._queue.landing.cleanup import BranchSweeper, tidy
from refinery._queue.lane import Lane, mark_processing
from refinery._queue.outages import seconds_to_wait
from refinery._queue.outcomes import WORKABLE, held_back

_log = logging.getLogger("gt")


class Queue:
    """A rig's merge queue. Its fields only save work, so a restart changes no outcome."""

    def __init__(self, town: Town, rig: str) -> None:
        self._town, self._rig = town, rig
        self.canceller = RunCanceller(town, rig)
        self._notices = Notices(town, rig)
        self._sweeper = BranchSweeper()
        self._is_new = True
        self._failed_passes = 0
        self._read_at = 0.0
        self._lanes: dict[str, Lane] = {}
        self._paused: set[str] = set()
        """The targets that an error has put aside for the rest of this pass."""

    def advance(self) -> float | None:
        """Do all that can be done now. Return the seconds until it is worth trying again."""
        self._notices.begin_pass()
        self._paused.clear()
        for lane in self._lanes.values():
            lane.refused.clear()
        all_paused = False
        try:
            while self.canceller.reset():
                with suppress(Interrupted):
                    if not self._round():
                        self._look_for_lost_targets()
                        break
        except NewerFormat:
            raise
        except Exception as error:
            all_paused = True
            self._notices.obstacle("paused", self._read()[0], _explained(error))
        return self._end_pass(all_paused)

    def _round(self) -> bool:
        """Handle one batch. Return False if there was nothing to do for any target."""
        context = self._context()
        if self._town.is_frozen(self._rig) or context.rig.parked:
            return False
        if self._is_new:  # The previous Refinery may have been killed at any point.
            self.canceller.cancel()
            self.canceller.reset()
            discard_worktree(context)
            self._is_new = False
        due, held, landing = self._read()
        if wait_for_company(context, due):
            due, held, landing = self._read()
        refused = {name for lane in self._lanes.values() for name in lane.refused}
        in_turn = sorted([*landing, *due, *held], key=lambda request: request.id in refused)
        targets = dict.fromkeys(request.target for request in in_turn)
        self._lanes = {name: self._lanes.get(name) or Lane(self._notices) for name in targets}
        worked = any(
            self._work_for(replace(context, branch=name), due, held, landing)
            for name in targets
            if name not in self._paused
        )
        if worked or not self._paused:
            tidy(context)
            self._sweeper.sweep(context)
        if worked:
            self._notices.clear("paused")
        elif not targets and packages_in(context.worktree):
            with suppress(GtError):  # Now, so that the next request need not wait for it.
                discard_worktree(context)
        return worked

    def _work_for(self, context: RoundContext, *requests: Sequence[MergeRequest]) -> bool:
        """Fetch one target, and handle a batch of its requests. An error pauses only that one."""
        branch = context.branch
        due, held, landing = ([r for r in group if r.target == branch] for group in requests)
        env = context.env([*landing, *due, *held][0])
        context.step(f"fetching {branch}")
        try:
            context.target = fetch_target(self._town, context.rig, branch, env)
        except GtError as error:
            if lost := _lost(context, error, env):
                self._notices.lost(due, lost)
            elif landing or due:
                self._notices.obstacle("fetch", due, error)
            if landing or due:  # Held requests wait anyway.
                self._paused.add(branch)
            return False
        if not self._paused:
            self._notices.clear("fetch")
        try:
            return self._lanes[branch].round(context, due, held, landing)
        except (Interrupted, NewerFormat):
            raise
        except Exception as error:
            self._paused.add(branch)
            self._notices.obstacle("paused", due, _explained(error), branch)
            return False

    def _look_for_lost_targets(self) -> None:
        """Notice a target that goes or comes back. A remote is asked only while one is lost."""
        queued = select(Task.id).where(Task.status == TaskStatus.QUEUED, Task.rig == self._rig)
        with reading(self._town) as db:
            rig, waiting = db.need(Rig, self._rig), db.exec(queued).first()
            look = lost_alerts(db, rig.name) or (is_path(rig.url) and open_targets(db, rig.name))
        if look:
            review_targets(
                self._town, rig, task_environment(self._town, waiting) if waiting else None
            )

    def _context(self) -> RoundContext:
        with reading(self._town) as db:
            rig = db.need(Rig, self._rig)
        settings = last_good_settings(self._town, self._rig)[0]
        return RoundContext(self._town, rig, settings, self.canceller, rig.branch)

    def _read(self) -> tuple[list[MergeRequest], list[MergeRequest], Sequence[MergeRequest]]:
        """Return the requests that are due, that are held, and that may have landed."""
        begun = select(MergeRequest).where(col(MergeRequest.landing), MergeRequest.rig == self._rig)
        with reading(self._town) as db:
            requests, landing = open_requests(db, self._rig), db.exec(begun).all()
            kept = {r.id: held_back(db, r) for r in requests if r.status in WORKABLE}
        for request in requests:
            if why := kept.get(request.id):
                self._notices.held_back(request, *why)
        due = [request for request in requests if kept.get(request.id, True) is None]
        context, self._read_at = self._context(), time.time()
        if waiting := [request for request in due if seconds_to_wait(context, request)]:
            self._notices.outage(waiting)
        due = [request for request in due if request not in waiting]
        return due, [r for r in requests if r.status == RequestStatus.HELD], landing

    def _end_pass(self, paused: bool) -> float | None:
        """Clear the alerts that no longer apply. Return the seconds until the next try."""
        context = self._context()
        ran_to_the_end = self.canceller.reset() and not (
            paused or self._town.is_frozen(self._rig) or context.rig.parked
        )
        if ran_to_the_end:
            self._notices.clear_the_rest(self._paused)
        clear_environments(self._town)
        with reading(self._town) as db:
            requests, before = open_requests(db, self._rig), progress_of(db, self._rig).activity
        waiting = [request for request in requests if request.status in WORKABLE]
        interval = context.settings.refinery.patrol_interval
        if waiting or before != "idle":
            mark_processing(self._town, self._rig, set())
            context.report("waiting" if waiting else "idle", interval)
        failed = paused or self._paused or any(lane.refused for lane in self._lanes.values())
        self._failed_passes = self._failed_passes + 1 if failed else 0
        retry = back_off(self._failed_passes, first=1, ceiling=min(interval, 60))
        active = {request.target for request in waiting} - self._paused if ran_to_the_end else ()
        rechecks = [
            lane.seconds_to_recheck() for name, lane in self._lanes.items() if name in active
        ]
        outages = [
            # One that came due since the last round is due at once.
            seconds_to_wait(context, request) or min(interval, 1.0)
            for request in waiting
            if request.retry_at and request.target in active and request.retry_at > self._read_at
        ]
        return soonest(retry or None, *rechecks, *outages)


def _lost(context: RoundContext, error: GtError, env: dict[str, str]) -> LostTarget | None:
    """If a fetch failed because the target or the whole source is gone, report and return that."""
    if not (isinstance(error, NoSuchBranch) or is_gone(context.rig)):
        return None
    found = review_targets(context.town, context.rig, env)
    return next((lost for lost in found if lost.branch in (None, context.branch)), None)


def _explained(error: Exception) -> GtError:
    if isinstance(error, GtError):
        return error
    _log.error("the queue failed", exc_info=error)
    return GtError(f"{type(error).__name__}: {error}", "The Refinery's log has more.")
