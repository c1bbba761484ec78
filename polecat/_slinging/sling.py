"""Hands out a new task."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gastown._core.caller import Author, Caller
from gastown._core.console.text import one_line
from gastown._core.daemon.control import refuse_parked
from gastown._core.errors import Conflict, GtError
from gastown._core.ledger.events import record
from gastown._core.rigs.repo import pin
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables import new_id
from gastown._core.store.tables.polecats import DEFAULT_PRIORITY, Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import resolve_commit
from gastown._core.town import Town, check_name
from polecat._agents.registry import choose_agent
from polecat._agents.versions import check_version_once
from polecat._checkout.preflight import check_checkout, remember_checkout
from polecat._lifecycle.claim import wanted_names
from polecat._lifecycle.spawn import Spawned, dispatch
from polecat._sandbox.attachments import Attachments, keep_attachments
from polecat._sandbox.task_files import callers_environment, discard_draft, write_task_files
from polecat._slinging.after import checked_after
from polecat._slinging.follow import follow_warnings
from polecat._slinging.start_point import (
    asked_commits,
    callers_subfolder,
    check_base_fits,
    choose_base,
    on_another_branch,
    persons_checkout,
    what_is_missing,
)
from polecat._slinging.target import (
    Target,
    after_warnings,
    branch_named,
    check_can_deliver,
    check_target,
    default_target,
)
from polecat._slinging.unverified import comparator_warnings
from polecat._state.polecats import polecat_named
from polecat._state.tasks import TASK_PREFIX


@dataclass(frozen=True)
class SlingOptions:
    """How a task is to be run."""

    agent: str = ""
    name: str | None = None
    base: str | None = None
    include_dirty: bool = False
    after: Sequence[str] = ()
    no_merge: bool = False
    target: str | None = None
    wait: bool = True
    """Whether to spawn its polecat now, if there is room, and not leave that to the Witness."""
    priority: int | None = None
    attachments: Attachments = field(default_factory=dict)
    follows: str | None = None
    issue_number: int | None = None
    issue_url: str | None = None


@dataclass(frozen=True)
class SlungTask:
    task: Task
    spawned: Spawned | None
    """None while the task waits its turn."""
    warnings: list[str] = field(default_factory=list)


def check_priority(priority: int | None) -> int | None:
    if priority not in (None, *range(5)):
        raise GtError(f"cannot use the priority {priority}", "Give one from 0 to 4.")
    return priority


def check_sling(
    text: str, options: SlingOptions, settings: Settings, env: Mapping[str, str]
) -> str:
    """Check a task and its options before anything is made. Return the agent that will run it."""
    if not text.strip():
        raise GtError("cannot sling an empty task", 'Say what to do: gt sling "Fix the login test"')
    if options.name is not None:
        check_name(options.name, "polecat")
    if options.target is not None:
        branch_named(options.target)
    return choose_agent(options.agent, settings, env)


def checked_target(
    town: Town, rig: Rig, options: SlingOptions, settings: Settings, default: str
) -> Target:
    """Return where a task will land, once it is known that its work can get there."""
    branch = default if options.target is None else branch_named(options.target)
    target = check_target(town, rig, branch, is_new=options.target is not None)
    name = options.name and options.name.lower()
    target.warnings.extend(check_can_deliver(town, rig, target, settings, name))
    return target


def draft_task(
    town: Town,
    rig: Rig,
    text: str,
    agent: str,
    options: SlingOptions,
    target: str,
    base: str | None,
    context: str = "",
) -> Task:
    """Make a task and write its files. `queue_task` then stores it."""
    task = Task(
        id=new_id(TASK_PREFIX),
        rig=rig.name,
        text=text,
        author=town.caller.author,
        transcript=transcript_of(town.caller),
        agent=agent,
        target=target,
        base=base,
        no_merge=options.no_merge,
        wanted_name=options.name and options.name.lower(),
        priority=DEFAULT_PRIORITY if options.priority is None else options.priority,
        context=context,
        follows=options.follows,
        issue_number=options.issue_number,
        issue_url=options.issue_url,
    )
    if options.after:
        with reading(town) as db:
            task.come_after(checked_after(db, task, options.after))
    keep_attachments(town, task, options.attachments)
    if base:
        pin(town.repo(rig.name), f"base/{task.id}", base)
    write_task_files(town, task, callers_environment(town))
    return task


def queue_task(db: Db, task: Task) -> Task:
    check_name_is_free(db, task.rig, task.wanted_name)
    db.add(task)
    record(db, "task_queued", f"slung: {one_line(task.text, 200)}", task)
    db.to_wake.add(f"{task.rig}/witness")
    return task


def sling_text(
    town: Town,
    rig: Rig,
    text: str,
    options: SlingOptions,
    settings: Settings,
    on_queue: Callable[[Db, Task], None] = lambda db, task: None,
) -> SlungTask:
    """Queue a new task, and spawn its polecat if there is room.

    `on_queue` runs in the transaction that stores the task, and may raise to prevent that.
    """
    refuse_parked(rig)
    agent = check_sling(text, options, settings, town.caller.env)
    check_version_once(agent, settings, town.caller.env, town.state)
    checkout = persons_checkout(town, rig)
    leads = [*filter(None, [options.follows]), *options.after]
    target = checked_target(town, rig, options, settings, default_target(town, rig, leads))
    slung_from = remember_checkout(town, rig, checkout)
    warnings = check_checkout(town, rig, settings, slung_from, target.branch)
    base = choose_base(town, rig, checkout, options.base, options.include_dirty)
    if base:
        check_base_fits(town, rig, base, target.branch)
    task = draft_task(town, rig, text, agent, options, target.branch, base)
    if base and checkout:
        task.asked = asked_commits(rig, checkout, base, task.target, options.include_dirty)
    task.subfolder = callers_subfolder(town, checkout)
    task.checkout = slung_from

    def queue(db: Db) -> Task:
        on_queue(db, queue_task(db, task))
        return task

    head = resolve_commit(checkout, "HEAD") if checkout else None
    try:
        spawned = start_task(town, rig.name, settings, options, queue)
    finally:
        with reading(town) as db:
            if not db.get(Task, task.id):
                discard_draft(town, task.id)
    warnings += comparator_warnings(town, rig.name, agent, settings, task)
    warnings += [*(spawned.warnings if spawned else []), *target.warnings]
    warnings += after_warnings(town, task) + follow_warnings(town, task)
    if checkout and options.target is None:
        warnings += on_another_branch(town, rig, checkout, target)
    if checkout and not options.include_dirty:
        default_base = spawned.polecat.base if spawned and not base else None
        warnings += what_is_missing(town, rig, checkout, target.branch, head, default_base)
    return SlungTask(task, spawned, warnings)


def start_task(
    town: Town, rig: str, settings: Settings, options: SlingOptions, queue: Callable[[Db], Task]
) -> Spawned | None:
    if options.wait:
        return dispatch(town, rig, settings, queue)
    with writing(town) as db:
        queue(db)
        db.to_wake.add(f"{rig}/witness")
    return None


def transcript_of(caller: Caller) -> str | None:
    """The transcript of the person's own agent, if that is who is slinging."""
    if caller.author != Author.AGENT or caller.spawn_id:
        return None
    from polecat._agents.turns import transcript_of_caller

    path = transcript_of_caller(caller.env)
    return str(path) if path else None


def check_name_is_free(db: Db, rig: str, name: str | None) -> None:
    if name and (
        polecat_named(db, rig, name)
        or name in wanted_names(db, rig)
        or os.path.lexists(db.town.sandbox(rig, name))
    ):
        raise Conflict(
            f"the name '{name}' is taken in {rig}", "Choose another, or leave --name out."
        )
