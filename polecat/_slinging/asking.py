"""Reads a caller's request for a sling, and words the answer."""

from gastown._core.caller import Caller
from gastown._core.console.durations import rfc3339
from gastown._core.daemon.control import boot
from gastown._core.ledger.restored import AFTER_RESTORE
from gastown._core.rigs.create import where_work_lands
from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.system.git import describe_commit
from gastown._core.town import Town, find_town
from gastown.api._areas.issues import SlingIssue
from gastown.api._areas.tasks import (
    Sling,
    SlingInfo,
    SlingResult,
)
from polecat._lifecycle.choice import held_by_limits, limit_warnings, why_held
from polecat._sandbox.attachments import read_attachments
from polecat._slinging.follow import waits_on
from polecat._slinging.sling import (
    SlingOptions,
    SlungTask,
    check_priority,
)
from polecat._state.order import still_before
from polecat._state.polecats import sandbox_of
from polecat._state.tasks import find_task


def rig_and_options(caller: Caller, request: Sling | SlingIssue) -> tuple[str | None, SlingOptions]:
    earlier = None if request.follow is None else _followed(caller, request.follow)
    rig_name = request.rig or (earlier.rig if earlier else None)
    options = SlingOptions(
        agent=request.agent,
        name=request.name,
        base=request.base,
        include_dirty=request.include_dirty,
        after=[*(waits_on(earlier) if earlier else []), *request.after],
        follows=earlier.id if earlier else None,
        no_merge=request.no_merge,
        target=request.target,
        wait=request.wait,
        priority=check_priority(request.priority),
        attachments=read_attachments(caller.folder, request.attach),
    )
    return rig_name, options


def _followed(caller: Caller, wanted: str) -> Task:
    with reading(find_town(caller)) as db:
        return find_task(db, wanted)


def boot_and_describe(town: Town, slung: SlungTask, start_daemons: bool) -> SlingResult:
    task, spawned = slung.task, slung.spawned
    started = boot(town, task.rig) if start_daemons else []
    polecat = spawned.polecat if spawned else None
    waits = [f"Warning: no task starts, since {AFTER_RESTORE}."] * town.restored_file.exists()
    with reading(town) as db:
        waits_for = [before.id for before in still_before(db, task)]
        held = held_by_limits(db, task.rig).get(task.id)
    settings = last_good_settings(town, task.rig)[0]
    waits += limit_warnings(town, task.agent, settings, town.caller.env)
    waits += [why_held(task.id, held)] if held else []
    return SlingResult(
        slung=SlingInfo(
            issue=task.id,
            rig=task.rig,
            status=task.status,
            target=task.target,
            name=polecat.name if polecat else None,
            branch=polecat.branch if polecat else None,
            clone_path=str(sandbox_of(town, polecat)) if polecat else None,
            base=polecat.base if polecat else task.base,
        ),
        start=describe_commit(town.repo(task.rig), spawned.start) if spawned else None,
        waits_for=waits_for,
        held_until=rfc3339(held.free_at) if held else None,
        attachments=task.attachments,
        landing=where_work_lands(
            town, rig_named(town, task.rig), task.target, no_merge=task.no_merge
        ),
        started_daemons=[daemon.address for daemon in started],
        warnings=[*slung.warnings, *waits],
    )
