"""Handing out tasks, and looking at, editing, cancelling and retrying them."""

from sqlmodel import col, select

from gastown._core.caller import Caller
from gastown._core.console.text import checked
from gastown._core.errors import GtError
from gastown._core.rigs.lookup import rigs_in_view
from gastown._core.settings.load import load_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task, TaskStatus
from gastown._core.town import Town, find_town
from gastown.api._areas.tasks import (
    CancelResult,
    CancelTask,
    EditTask,
    ListTasks,
    RetryTask,
    ShowTask,
    Sling,
    SlingResult,
    TaskDetails,
)
from gastown.api._records import TaskInfo
from polecat._agents.registry import choose_agent
from polecat._lifecycle import cancel
from polecat._sandbox.attachments import read_attachments
from polecat._slinging.asking import boot_and_describe, rig_and_options
from polecat._slinging.edit import edit
from polecat._slinging.first_run import settings_for_work, town_and_rig
from polecat._slinging.retry import sling_again
from polecat._slinging.sling import (
    SlingOptions,
    check_priority,
    check_sling,
    sling_text,
)
from polecat._state.polecats import polecat_on
from polecat._state.requests import request_json, requests_of
from polecat._state.tasks import find_task, looks_like_task_id, task_json


def sling(caller: Caller, request: Sling) -> SlingResult:
    text = checked(request.text, "the task")
    rig_name, options = rig_and_options(caller, request)
    if request.may_be_id and looks_like_task_id(text):
        town = find_town(caller)
        task = _task(town, text)
        slung = sling_again(town, task, options, settings_for_work(town, task.rig))
    else:
        town, rig = town_and_rig(
            caller, rig_name, lambda settings: check_sling(text, options, settings, caller.env)
        )
        slung = sling_text(town, rig, text, options, settings_for_work(town, rig.name))
    return boot_and_describe(town, slung, request.boot)


def retry_task(caller: Caller, request: RetryTask) -> SlingResult:
    town = find_town(caller)
    task = _task(town, request.task)
    settings, note = settings_for_work(town, task.rig), checked(request.note, "the note")
    attachments = read_attachments(caller.folder, request.attach)
    options = SlingOptions(request.agent, target=request.target, attachments=attachments)
    slung = sling_again(town, task, options, settings, note=note, fresh=request.fresh)
    return boot_and_describe(town, slung, request.boot)


def edit_task(caller: Caller, request: EditTask) -> TaskInfo:
    town, text = find_town(caller), request.text
    task = _task(town, request.task)
    if text is None and request.priority is None and not request.agent:
        raise GtError(
            f"cannot edit {task.id}: no change was given", "Give -m, --priority or --agent."
        )
    if text is not None and not checked(text, "the task").strip():
        raise GtError(
            f"cannot give {task.id} an empty text", f"To drop it, run `gt task cancel {task.id}`."
        )
    agent = request.agent and choose_agent(request.agent, load_settings(town, task.rig), caller.env)
    return task_json(edit(town, task.id, text, check_priority(request.priority), agent))


def list_tasks(caller: Caller, request: ListTasks) -> list[TaskInfo]:
    town = find_town(caller)
    query = select(Task).order_by("created_at")
    if request.rig or not request.every_rig:
        rigs = rigs_in_view(town, request.rig)
        query = query.where(col(Task.rig).in_([rig.name for rig in rigs]))
    if request.status:
        if request.status not in set(TaskStatus):
            raise GtError(
                f"there is no task status '{request.status}'", f"Use {', '.join(TaskStatus)}."
            )
        query = query.where(Task.status == request.status)
    with reading(town) as db:
        return [task_json(task) for task in db.exec(query)]


def show_task(caller: Caller, request: ShowTask) -> TaskDetails:
    with reading(find_town(caller)) as db:
        task = find_task(db, request.task)
        polecat, requests = polecat_on(db, task.id), requests_of(db, task.id)
    return TaskDetails(
        **task_json(task),
        polecat=polecat.name if polecat else None,
        requests=[request_json(found) for found in requests],
    )


def cancel_task(caller: Caller, request: CancelTask) -> CancelResult:
    task, polecat = cancel.cancel_task(find_town(caller), request.task)
    return CancelResult(task=task_json(task), salvage=polecat.salvage_id if polecat else None)


def _task(town: Town, wanted: str) -> Task:
    with reading(town) as db:
        return find_task(db, wanted)
