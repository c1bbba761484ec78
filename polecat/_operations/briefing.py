"""Telling an agent what it is to do."""

from gastown._core.caller import Caller
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.system.files import shipped
from gastown._core.town import find_town, locate_town
from gastown.api._areas.briefing import Instructions, OwnTask, Prime, ShowOwnTask
from polecat._lifecycle.prompt import instructions, notes_for
from polecat._state.polecats import polecat_here, this_polecat
from polecat._state.tasks import task_json


def prime(caller: Caller, request: Prime) -> Instructions:
    town = locate_town(caller)
    polecat = polecat_here(town) if town.exists() else None
    if not polecat:
        return Instructions(role="mayor", text=shipped("prompts/mayor.md").read_text())
    with reading(town) as db:
        task = db.need(Task, polecat.task_id)
    return Instructions(role="polecat", text=instructions(town, polecat, task))


def show_own_task(caller: Caller, request: ShowOwnTask) -> OwnTask:
    town = find_town(caller)
    polecat = this_polecat(town, "show the task")
    with reading(town) as db:
        task = db.need(Task, polecat.task_id)
    return OwnTask(**task_json(task), issue=task.id, notes=notes_for(town, polecat, task))
