"""Handing out a batch of tasks, and following it."""

from dataclasses import replace

from sqlmodel import col, select

from gastown._core.caller import Caller
from gastown._core.console.text import checked, one_line
from gastown._core.daemon.control import boot, refuse_parked
from gastown._core.errors import GtError, NotFound
from gastown._core.rigs.create import where_work_lands
from gastown._core.rigs.lookup import rigs_in_view
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading
from gastown._core.store.tables.queue import Swarm
from gastown._core.town import find_town
from gastown.api._areas.swarms import (
    CancelledSwarm,
    CancelSwarm,
    CreatedSwarm,
    CreateSwarm,
    ListSwarms,
    ShowSwarm,
    SwarmReport,
)
from gastown.api._records import SwarmInfo
from polecat._lifecycle import cancel
from polecat._slinging.first_run import settings_for_work, town_and_rig
from polecat._slinging.sling import SlingOptions, check_priority, check_sling, checked_target
from polecat._slinging.swarm import queue_swarm
from polecat._slinging.target import default_target
from polecat._slinging.task_list import Listed, parse_tasks
from polecat._state.swarms import find_swarm, tally


def create_swarm(caller: Caller, request: CreateSwarm) -> CreatedSwarm:
    if not checked(request.name, "the name").strip():
        raise GtError("cannot create a swarm with an empty name", "Give it one.")
    tasks = _tasks_in(caller, request)
    options = SlingOptions(
        agent=request.agent,
        no_merge=request.no_merge,
        target=request.target,
        priority=check_priority(request.priority),
    )

    def check(settings: Settings) -> str:
        # If any task is empty, the shortest one is.
        shortest = min((task.text for task in tasks), key=lambda text: len(text.strip()))
        return check_sling(shortest, options, settings, caller.env)

    town, rig = town_and_rig(caller, request.rig, check)
    settings = settings_for_work(town, rig.name)
    options = replace(options, agent=check(settings))
    refuse_parked(rig)
    target = checked_target(town, rig, options, settings, default_target(town, rig))
    made, warnings = queue_swarm(town, rig, request.name, tasks, options, target)
    for warning in warnings:
        caller.listener.warn(warning)
    if request.boot:
        boot(town, rig.name)
    return CreatedSwarm(
        swarm=made.as_json(),
        max_running=settings.polecat.max_running,
        landing=where_work_lands(town, rig, target.branch, no_merge=request.no_merge),
    )


def cancel_swarm(caller: Caller, request: CancelSwarm) -> CancelledSwarm:
    town = find_town(caller)
    swarm, cancelled = cancel.cancel_swarm(town, checked(request.swarm, "the name"))
    with reading(town) as db:
        return CancelledSwarm(swarm=tally(db, swarm).as_json(), cancelled=cancelled)


def show_swarm(caller: Caller, request: ShowSwarm) -> SwarmReport:
    with reading(find_town(caller)) as db:
        wanted, latest = request.swarm, select(Swarm).order_by(col(Swarm.created_at).desc())
        swarm = find_swarm(db, checked(wanted, "the name")) if wanted else db.exec(latest).first()
        if swarm is None:
            raise NotFound("there is no swarm yet", "Make one with `gt swarm create`.")
        found = tally(db, swarm)
    return SwarmReport(swarm=found.as_json(), listing=found.listing())


def list_swarms(caller: Caller, request: ListSwarms) -> list[SwarmInfo]:
    town = find_town(caller)
    rigs = [rig.name for rig in rigs_in_view(town, request.rig)]
    with reading(town) as db:
        swarms = db.exec(select(Swarm).where(col(Swarm.rig).in_(rigs)).order_by("created_at"))
        return [tally(db, swarm).as_json() for swarm in swarms.all()]


def _tasks_in(caller: Caller, request: CreateSwarm) -> list[Listed]:
    tasks = [Listed(checked(text, "a task")) for text in request.texts]
    for task_list in request.task_lists:
        parsed = parse_tasks(checked(task_list, "the list of tasks"))
        tasks += parsed.tasks
        for line in parsed.left_out:
            caller.listener.warn(f"Left out: {one_line(line, 120)}")
    if not tasks:
        raise GtError(
            f"cannot create the swarm '{request.name}': {request.source or 'it'} has no tasks",
            'Give them after its name, as in: gt swarm create cleanup "One task" "Another".',
        )
    return tasks
