"""Undoing a task that has merged."""

from gastown._core.caller import Caller
from gastown._core.daemon.control import boot
from gastown._core.rigs.create import where_work_lands
from gastown._core.rigs.lookup import rig_named
from gastown._core.store.session import reading
from gastown._core.town import find_town
from gastown.api._areas.reverts import QueuedRevert, RevertInfo, RevertTask
from polecat._slinging.first_run import settings_for_work
from polecat._state.tasks import find_task, task_json
from refinery._queue.revert import revert, revert_warnings


def revert_task(caller: Caller, request: RevertTask) -> QueuedRevert:
    town = find_town(caller)
    with reading(town) as db:
        task = find_task(db, request.task)
    settings = settings_for_work(town, task.rig)
    undoing, queued = revert(town, task, settings, no_merge=request.no_merge)
    for warning in revert_warnings(town, task):
        caller.listener.warn(warning)
    if request.boot:
        boot(town, task.rig)
    rig = rig_named(town, task.rig)
    return QueuedRevert(
        undoing=RevertInfo(**task_json(undoing), request=queued.id),
        landing=where_work_lands(town, rig, undoing.target, no_merge=request.no_merge),
    )
