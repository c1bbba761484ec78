"""One reading of the whole town, which the status, the dashboard and the live views all show."""

import sqlite3
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from sqlalchemy.exc import DBAPIError
from sqlmodel import col, func, select

from deacon._moved.troubles import Trouble, install_trouble, place_trouble
from deacon._overview.attention import NEWS, AttentionItem, find_needs, most_urgent_first
from deacon._overview.collisions import collisions_of
from deacon._overview.leftovers import leftover_needs
from deacon._overview.loops import loop_brief, loop_needs
from deacon._overview.obstacles import find_obstacles
from deacon._overview.standstill.check import check
from deacon._overview.standstill.facts import Facts, RigFacts
from deacon._overview.standstill.read import awaited_by, last_change, read_rig, with_awaited_rigs
from deacon._overview.targets import with_lost_targets
from gastown._core.console.durations import rfc3339
from gastown._core.daemon.health import Health, healths
from gastown._core.daemon.identity import DEACON, daemons_of
from gastown._core.errors import Busy
from gastown._core.rigs.lookup import all_rigs, rig_named
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.connection import MEND_COMMAND, DatabaseLost, waiting_at_most
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import ENDED, LIVE, Polecat, Task, TaskStatus
from gastown._core.store.tables.queue import MergeRequest, Swarm
from gastown._core.store.tables.rigs import DaemonRecord, Rig
from gastown._core.tmux.client import server_process
from gastown._core.town import Town
from gastown._operations.records import daemon_info
from gastown.api._areas.status import (
    CollisionInfo,
    Overview,
    RefineryStatus,
    RigMode,
    RigStatus,
    TaskBrief,
    TmuxInfo,
    TownStatus,
)
from gastown.api._records import LimitInfo
from polecat._state.limits import limit_json, limits_in_force
from polecat._state.requests import request_json
from polecat._state.swarms import Tally, tally
from refinery._loop.rig.cards import Card, all_cards
from witness._patrol.cases import Case, current_cases
from witness._patrol.report import case_json

_DAY = 24 * 3600.0
_UNDER_WAY = (TaskStatus.QUEUED, TaskStatus.RUNNING, TaskStatus.SUBMITTED)


@dataclass(frozen=True)
class RigSnapshot:
    rig: Rig
    frozen: bool
    settings: Settings
    witness: Health
    refinery: Health
    cases: Sequence[Case]
    tasks: Sequence[Task]
    """The tasks that are under way or have a polecat, oldest first."""
    requests: Sequence[MergeRequest]
    activity: str
    """What the Refinery is doing, if it runs."""
    swarms: Sequence[Tally]
    loops: Sequence[Card]
    ended: Mapping[str, int]
    """How many tasks ended with each status in the last day."""
    collisions: Sequence[CollisionInfo]
    held_by_limits: Mapping[str, float]

    @property
    def state(self) -> str:
        if self.rig.parked or self.frozen:
            return "parked" if self.rig.parked else "frozen"
        return "up" if self.witness.pid else "down"

    @property
    def queued(self) -> list[Task]:
        queued = (task for task in self.tasks if task.status == TaskStatus.QUEUED)
        return sorted(queued, key=lambda task: task.priority)


@dataclass(frozen=True)
class Snapshot:
    town: Town
    at: float
    deacon: Health
    rigs: Sequence[RigSnapshot]
    needs: Sequence[AttentionItem]
    complete: bool = True
    """False if the town could not be read. `needs` then says why, and `rigs` is empty."""
    news: Sequence[AttentionItem] = ()
    limits: Sequence[LimitInfo] = ()

    @property
    def cases(self) -> list[Case]:
        return [case for found in self.rigs for case in found.cases]


def take_snapshot(town: Town, rig_name: str | None = None, *, memory: bool = False) -> Snapshot:
    """Read the town, or one rig of it. With `memory`, also measure each polecat's memory."""
    if moved := place_trouble(town):  # Its sandboxes and pids may be another town's.
        deacon = Health(DEACON, None, DaemonRecord(address=DEACON.address))
        return Snapshot(town, time.time(), deacon, [], [_need("place", moved)], complete=False)
    obstacles = find_obstacles(town)
    if stranded := install_trouble(town, agents_too=False):
        obstacles = [*obstacles, _need("install", stranded)]
    try:
        # A reader never waits for a writer, but it does for a program that has the whole file.
        with waiting_at_most(1) if obstacles else nullcontext():
            return _read_town(town, rig_name, obstacles, memory=memory)
    except DatabaseLost as lost:
        subject = f"The town's database is {lost.state}"
        detail = "Agents work on, but nothing is watched or merged."
        obstacles = [*obstacles, _need("database", Trouble(subject, detail, MEND_COMMAND, None))]
    except (Busy, sqlite3.Error, DBAPIError, OSError):
        if not obstacles:
            raise
    process = DEACON.process(town)
    deacon = Health(DEACON, process and process.pid, DaemonRecord(address=DEACON.address))
    return Snapshot(town, time.time(), deacon, [], obstacles, complete=False)


def _read_town(
    town: Town, rig_name: str | None, obstacles: Sequence[AttentionItem], *, memory: bool
) -> Snapshot:
    shown = [rig_named(town, rig_name)] if rig_name else all_rigs(town)
    rigs = with_awaited_rigs(town, shown[0]) if rig_name else shown
    settings = {rig.name: last_good_settings(town, rig.name)[0] for rig in rigs}
    # This asks tmux and git, so it comes before the transaction.
    cases = {name: current_cases(town, name, settings[name], memory=memory) for name in settings}
    loops = [card for card in all_cards(town) if not card.is_orphaned]
    with reading(town) as db:
        daemons = healths(db, [DEACON, *(d for rig in rigs for d in daemons_of(rig.name))])
        work = [read_rig(db, rig, settings[rig.name], cases[rig.name], daemons) for rig in rigs]
        snapshots = [
            _read_rig(db, rig, cases[rig.name], open_work, loops)
            for rig, open_work in zip(shown, work, strict=False)
        ]
        needs = find_needs(db, [case for found in cases.values() for case in found])
        awaited = awaited_by(db, work)
        limits = [limit_json(limit) for limit in limits_in_force(db).values()]
    needs += leftover_needs(town)
    needs += loop_needs(loops, rigs, deacon_runs=bool(daemons[DEACON].pid))
    needs = list({need.key: need for need in [*needs, *obstacles]}.values())
    for rig in rigs:
        needs = with_lost_targets(town, rig, needs)
    listed, woke_at = {need.key: need for need in needs}, last_change([town.woke_file])
    own_settings = last_good_settings(town, None)[0]
    findings = check(
        Facts(time.time(), daemons[DEACON], own_settings, work, awaited, listed, woke_at)
    )
    needs += findings.unlisted
    if rig_name:
        ends = {end.key for task in work[0].tasks if (end := findings.ends[task.id])}
        needs = [need for need in needs if need.rig in (None, rigs[0].name) or need.key in ends]
    news = sorted((need for need in needs if need.kind == NEWS), key=lambda one: -(one.since or 0))
    needs = most_urgent_first([need for need in needs if need.kind != NEWS])
    return Snapshot(town, time.time(), daemons[DEACON], snapshots, needs, news=news, limits=limits)


def overview_of(snapshot: Snapshot, *, longest_text: int | None = None) -> Overview:
    """Turn a snapshot into plain data, with each task's text cut to `longest_text`."""
    town = snapshot.town
    return Overview(
        status=TownStatus(
            town=str(town.root),
            needs_you=[need.as_json() for need in snapshot.needs],
            news=[item.as_json() for item in snapshot.news],
            tmux=TmuxInfo(socket_path=str(town.tmux_socket), running=bool(server_process(town))),
            deacon=daemon_info(snapshot.deacon),
            limits=list(snapshot.limits),
            rigs=[_rig_status(town, found) for found in snapshot.rigs],
        ),
        read_at=snapshot.at,
        complete=snapshot.complete,
        modes={
            found.rig.name: RigMode(
                frozen=found.frozen,
                observe_only=found.settings.witness.observe_only,
                max_running=found.settings.polecat.max_running,
            )
            for found in snapshot.rigs
        },
        tasks={
            task.id: TaskBrief(
                text=task.text[:longest_text], after=", ".join(task.after_all) or None
            )
            for found in snapshot.rigs
            for task in found.tasks
        },
    )


def _rig_status(town: Town, found: RigSnapshot) -> RigStatus:
    return RigStatus(
        name=found.rig.name,
        state=found.state,
        branch=found.rig.branch,
        witness=daemon_info(found.witness),
        refinery=RefineryStatus(
            **daemon_info(found.refinery),
            queue_length=len(found.requests),
            activity=found.activity or None,
        ),
        polecats=[case_json(town, case) for case in found.cases],
        queued_tasks=[task.id for task in found.queued],
        held_by_limits={task: rfc3339(at) for task, at in found.held_by_limits.items()},
        queue=[request_json(request) for request in found.requests],
        swarms=[swarm.as_json() for swarm in found.swarms],
        loops=[loop_brief(town, card) for card in found.loops],
        ended_in_last_day=dict(found.ended),
        collisions=list(found.collisions),
    )


def _read_rig(
    db: Db, rig: Rig, cases: Sequence[Case], work: RigFacts, loops: Sequence[Card]
) -> RigSnapshot:
    with_polecat = select(Polecat.task_id).where(col(Polecat.phase).in_(LIVE))
    lingering = select(Task).where(
        col(Task.id).in_(with_polecat), col(Task.status).not_in(_UNDER_WAY)
    )
    tasks = [task for task in work.tasks if task.status in _UNDER_WAY]
    tasks += [task for task in db.exec(lingering) if task.rig == rig.name]
    ended = select(Task.status, func.count()).where(
        col(Task.status).in_(ENDED),
        Task.rig == rig.name,
        Task.updated_at > time.time() - _DAY,
    )
    swarms = select(Swarm).where(col(Swarm.completed_at).is_(None), Swarm.rig == rig.name)
    return RigSnapshot(
        rig,
        work.frozen,
        work.settings,
        work.witness,
        work.refinery,
        cases,
        tasks=sorted(tasks, key=lambda task: task.created_at),
        requests=work.requests,
        activity=work.progress.activity if work.refinery.pid else "",
        swarms=[tally(db, swarm) for swarm in db.exec(swarms.order_by("created_at")).all()],
        loops=[card for card in loops if card.rig == rig.name],
        ended=Counter(dict(db.exec(ended.group_by(Task.status)).all())),
        collisions=collisions_of(db, rig.name, cases),
        held_by_limits=work.held_by_limits,
    )


def _need(key: str, trouble: Trouble) -> AttentionItem:
    return AttentionItem(key, "state", "critical", trouble.subject, trouble.detail, trouble.command)
