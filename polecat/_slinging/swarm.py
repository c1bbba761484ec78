"""Queues the tasks of a swarm: all of them, or none. The Witness spawns them as there is room."""

from collections.abc import Sequence

from gastown._core.console.text import plural
from gastown._core.errors import Conflict, GtError
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.settings.load import load_settings
from gastown._core.store.session import Db, writing
from gastown._core.store.tables import new_id
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import Swarm
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import uncommitted_files
from gastown._core.town import Town
from polecat._checkout.preflight import check_checkout, remember_checkout
from polecat._lifecycle.choice import limit_warnings
from polecat._sandbox.task_files import discard_draft
from polecat._slinging.sling import SlingOptions, draft_task, queue_task
from polecat._slinging.start_point import callers_subfolder, on_another_branch, persons_checkout
from polecat._slinging.target import Target
from polecat._slinging.task_list import Listed
from polecat._slinging.unverified import comparator_warnings
from polecat._state.swarms import Tally, tally
from polecat._state.tasks import find_task, looks_like_task_id


def queue_swarm(
    town: Town, rig: Rig, name: str, listed: Sequence[Listed], options: SlingOptions, target: Target
) -> tuple[Tally, list[str]]:
    """Queue a swarm's tasks, and return its tally and any warnings.

    A task's id adds that task, which keeps its own target and gets no context.
    """
    texts = [each.text for each in listed]
    checkout = persons_checkout(town, rig)
    slung_from = remember_checkout(town, rig, checkout)
    settings = load_settings(town, rig.name)
    warnings = check_checkout(town, rig, settings, slung_from, target.branch)
    warnings += target.warnings
    if not all(map(looks_like_task_id, texts)):
        warnings += comparator_warnings(town, rig.name, options.agent, settings)
        warnings += limit_warnings(town, options.agent, settings, town.caller.env)
    if checkout and options.target is None:
        warnings += on_another_branch(town, rig, checkout, target)
    if checkout and (files := uncommitted_files(checkout)):
        warnings.append(
            f"Warning: the uncommitted changes in {checkout} ({plural(len(files), 'file')}) are"
            f" not in the polecats' sandboxes, which start from {target.branch}."
        )
    earlier = [text for text in texts if looks_like_task_id(text)]
    drafts = [
        draft_task(town, rig, text, options.agent, options, target.branch, None, context)
        for text, context in listed
        if text not in earlier
    ]
    warnings += [
        f"Warning: {text} was slung earlier, so it is not given the text above it."
        for text, context in listed
        if context and text in earlier
    ]
    for draft in drafts:
        draft.subfolder = callers_subfolder(town, checkout)
        draft.checkout = slung_from
    swarm = Swarm(id=new_id("sw"), rig=rig.name, name=name.strip())
    try:
        with writing(town) as db:
            tasks = [_joining(db, rig, task_id) for task_id in earlier]
            tasks += [queue_task(db, draft) for draft in drafts]
            _start(db, swarm, tasks)
            made = tally(db, swarm)
    except GtError:
        for draft in drafts:
            discard_draft(town, draft.id)
        raise
    return made, warnings


def _joining(db: Db, rig: Rig, task_id: str) -> Task:
    task = find_task(db, task_id)
    if task.swarm_id or task.rig != rig.name:
        where = task.swarm_id or f"the rig {task.rig}"
        raise Conflict(f"cannot add {task.id} to the swarm: it is in {where}", "Leave it out.")
    return task


def _start(db: Db, swarm: Swarm, tasks: Sequence[Task]) -> None:
    db.add(swarm)
    for task in tasks:
        task.swarm_id = swarm.id
    reason = f"{swarm.name} has {plural(len(tasks), 'task')}"
    record(db, "swarm_started", reason, rig=swarm.rig, swarm=swarm.id)
    fields = {"SwarmID": swarm.id, "Beads": ", ".join(t.id for t in tasks), "Total": len(tasks)}
    send(db, f"{swarm.rig}/witness", "SWARM_START", compose(fields), sender=db.town.caller.sender)
