"""Hands out an earlier task again."""

import time

from gastown._core.caller import Author
from gastown._core.daemon.control import refuse_parked
from gastown._core.errors import Conflict, GtError
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import FINAL, Task, TaskStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town, check_name
from polecat._agents.registry import choose_agent
from polecat._agents.versions import check_version_once
from polecat._checkout.preflight import check_checkout, remember_checkout
from polecat._lifecycle.choice import insist_on_agent
from polecat._lifecycle.nuke import nuke
from polecat._sandbox.attachments import keep_attachments, missing_attachments
from polecat._sandbox.task_files import callers_environment, write_task_files
from polecat._slinging.after import checked_after, still_awaited
from polecat._slinging.sling import (
    SlingOptions,
    SlungTask,
    check_name_is_free,
    checked_target,
    start_task,
)
from polecat._slinging.start_point import (
    persons_checkout,
)
from polecat._slinging.target import (
    after_warnings,
)
from polecat._state.polecats import polecat_on
from polecat._state.removal_outcome import RemovalOutcome
from polecat._state.stacks import unstack
from polecat._state.story import start_over
from polecat._state.tasks import add_note, set_status


def sling_again(
    town: Town,
    task: Task,
    options: SlingOptions,
    settings: Settings,
    *,
    note: str = "",
    fresh: bool = False,
) -> SlungTask:
    """Queue an earlier task again, with all its attempts and the caller's environment.

    It starts from its salvage unless `fresh` is set.
    """
    if options.base or options.include_dirty or options.follows:
        raise GtError(f"cannot change where {task.id} starts from", "Sling it as a new task.")
    with reading(town) as db:
        rig, last = db.need(Rig, task.rig), polecat_on(db, task.id)
        refuse_parked(rig)
        _check_may_retry(db, task)
        checked_after(db, task, options.after)
    if options.attachments and task.author == Author.PERSON:  # The verifier takes them as theirs.
        town.caller.require_person("attach a file to the person's own task")
    slung_from = remember_checkout(town, rig, persons_checkout(town, rig)) or task.checkout
    agent = choose_agent(options.agent or task.agent, settings, town.caller.env)
    check_version_once(agent, settings, town.caller.env, town.state)
    name = options.name and check_name(options.name, "polecat").lower()
    target = checked_target(town, rig, options, settings, task.target)
    warnings = check_checkout(town, rig, settings, slung_from, target.branch)
    if last and last.exit and not last.held and task.status == TaskStatus.BLOCKED:
        # Its salvage must be on record before the task can start from it, or without it.
        nuke(town, last, RemovalOutcome.FINISHED, f"it finished as {last.exit}")

    def queue(db: Db) -> Task:
        nonlocal task
        task = db.need(Task, task.id)
        _check_may_retry(db, task)
        check_name_is_free(db, task.rig, name)
        task.agent, task.attempts, task.wanted_name = agent, 0, name or task.wanted_name
        if options.agent:
            insist_on_agent(db, task)
        task.no_merge |= options.no_merge
        task.checkout = slung_from
        if options.target not in (None, task.target):
            unstack(db, task, target.branch)
        task.come_after(checked_after(db, task, options.after) or still_awaited(db, task))
        if options.priority is not None:
            task.priority = options.priority
        keep_attachments(town, task, options.attachments)
        if fresh:
            task.salvage_id, task.start_commit = None, None
            start_over(task)
        if note:
            add_note(db, task, note)
        if task.status == TaskStatus.QUEUED:
            task.updated_at = time.time()  # So that it shares no fetch from before the retry.
        else:
            set_status(db, task, TaskStatus.QUEUED, "it was retried")
        write_task_files(town, task, callers_environment(town))
        return task

    spawned = start_task(town, task.rig, settings, options, queue)
    warnings += [*(spawned.warnings if spawned else []), *target.warnings]
    if missing := missing_attachments(town, task):
        warnings.append(
            f"Warning: these attachments of {task.id} have expired: {', '.join(missing)}"
        )
    return SlungTask(task, spawned, warnings + after_warnings(town, task))


def _check_may_retry(db: Db, task: Task) -> None:
    polecat = polecat_on(db, task.id)
    if polecat and task.status == TaskStatus.RUNNING:
        raise Conflict(
            f"cannot retry {task.id}: {polecat.address} is working on it",
            f"`gt polecat nuke {polecat.address} --retry` replaces that polecat.",
        )
    if task.status in FINAL:
        raise Conflict(
            f"cannot retry {task.id}: it is {task.status}",
            f'To go on from it, run `gt sling "TEXT" --follow {task.id}`.',
        )
    if task.status == TaskStatus.SUBMITTED:
        raise Conflict(
            f"cannot retry {task.id}: it is {task.status}",
            "Sling a new task, or send an open request back with `gt mq reject --rework`.",
        )
