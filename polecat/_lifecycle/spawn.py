"""The one function that claims a free slot and spawns a polecat in it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import Conflict, GtError, NoAnswer
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.rigs.private_repo import make_private_repo
from gastown._core.rigs.pushing import protect_checkout
from gastown._core.rigs.repo import NoSuchBranch, fetch_target, known_target, published_source
from gastown._core.rigs.targets.lost import LostTarget, review_targets
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import Phase, Polecat, Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.clock import poll
from gastown._core.system.files import write_atomically
from gastown._core.system.git import git
from gastown._core.system.processes import wait_for_end
from gastown._core.tmux.client import capture_history, capture_screens, look_into, server_process
from gastown._core.town import Town
from polecat._checkout.worktree import likeness_for, make_worktree
from polecat._lifecycle.claim import Claim, claim, startable_tasks
from polecat._lifecycle.conversation import NEW_SANDBOX, take_over_conversation
from polecat._lifecycle.launch import (
    Launch,
    first_screen_file,
    git_environment,
    launch,
    plan_launch,
)
from polecat._lifecycle.remove import remove_polecat
from polecat._salvage.records import salvage_store
from polecat._salvage.restore import restore_into
from polecat._salvage.store import exists
from polecat._sandbox.attachments import place_attachments
from polecat._sandbox.disk import has_room_on_disk
from polecat._sandbox.own_environment import sandbox_repointer, with_own_commands
from polecat._sandbox.task_files import refresh_task_file, task_environment
from polecat._state.polecats import pane_of, process_of, sandbox_of, set_phase
from polecat._state.removal_outcome import RemovalOutcome
from polecat._state.story import Kind, entry, tell
from polecat._warm.set_up import prepare_worktree
from polecat._warm.site import Site

_START_GRACE = 0.5
"""An agent that ends this soon has failed to start."""
_MAX_FETCH_AGE = 3.0
"""Seconds for which one fetch serves the tasks that were already waiting when it began."""


@dataclass(frozen=True)
class Spawned:
    polecat: Polecat
    start: str
    """The commit that it starts from."""
    warnings: list[str]


def dispatch(
    town: Town, rig_name: str, settings: Settings, queue: Callable[[Db], Task] | None = None
) -> Spawned | None:
    """Spawn a polecat for the first task that may start, or return None.

    `queue` is called in the same transaction to queue a task, and only that task may then start.
    That way the caller, and not the Witness, sees it start or fail.
    """
    room_on_disk = has_room_on_disk(town, settings)
    with writing(town) as db:
        wanted = queue(db).id if queue else None
        rig = db.need(Rig, rig_name)
        ready = startable_tasks(db, rig, settings.polecat.max_running) if room_on_disk else []
        task_id = next((ready_id for ready_id in ready if wanted in (None, ready_id)), None)
        if not task_id:
            return None
        claimed = claim(db, db.need(Task, task_id), settings.polecat.branch_prefix)
    try:
        return _spawn(town, rig, claimed, settings)
    except KeyboardInterrupt:
        _roll_back(town, claimed.polecat, RemovalOutcome.CANCELLED, "its spawn was interrupted")
        raise
    except (GtError, OSError) as error:
        cause = error.message if isinstance(error, GtError) else str(error)
        _roll_back(
            town,
            claimed.polecat,
            RemovalOutcome.FAILED if queue else RemovalOutcome.UNFINISHED,
            cause,
        )
        raise
    finally:
        os.close(claimed.lock)


def _spawn(town: Town, rig: Rig, claimed: Claim, settings: Settings) -> Spawned:
    polecat, task = claimed.polecat, claimed.task
    repo, sandbox = town.polecat_repo(rig.name, polecat.name), sandbox_of(town, polecat)
    env = git_environment(town, polecat)
    warnings, restored = [], []
    try:
        base = task.base or fetch_target(
            town, rig, task.target, env, max_age=_max_fetch_age(claimed)
        )
    except GtError as error:
        # What a task is stacked on may just have merged, and the queue will then move its work.
        if isinstance(error, NoSuchBranch) and not task.stacked_on:
            raise _wait_for_target(town, rig, task, env) or error from None
        base = known_target(town, rig, task.target)
        warnings.append(f"Starting from {task.target} as it was last fetched: {error.message}")
    start = task.start_commit or base
    like = likeness_for(town, rig, settings, task_environment(town, task.id), task.checkout)
    make_private_repo(town.repo(rig.name), repo)
    protect_checkout(repo, rig, task.target, polecat.branch)
    if published_source(town, rig, env):  # Its origin has another version of the target.
        git(repo, "config", "--add", "remote.origin.fetch", f"^refs/heads/{task.target}")
    warnings += make_worktree(like, repo, sandbox, start, polecat.branch)
    store = salvage_store(town, rig.name)
    if task.salvage_id and exists(store, task.salvage_id):
        restored = restore_into(store, task.salvage_id, repo, sandbox)
    own, check = sandbox_repointer(town, polecat), partial(_check_is_wanted, town, polecat)
    env = without_tokens(env, settings)
    site = Site(town, rig, settings, sandbox, like, own, env, task.target, check)
    warnings += _prepare(site, polecat, task)
    place_attachments(town, task, sandbox)
    refresh_task_file(town, task)
    resumes = take_over_conversation(town, rig, polecat, task, settings, env)
    kind, notes = (Launch.REWORK, [NEW_SANDBOX]) if resumes else (Launch.START, [])
    with writing(town) as db:
        polecat = _still_spawning(db, polecat)
        polecat.base = base
        plan_launch(db, polecat, kind, "\n".join([*notes, *restored]))
        reason = f"its sandbox starts from {start[:9]}"
        set_phase(db, polecat, Phase.RUNNING, reason, warnings=warnings)
    try:
        polecat = launch(town, polecat, with_own_commands(settings, own), untried=True)
        # The Witness sees to a CLI that refuses the conversation, and to a fallback that fails.
        if not (resumes or polecat.stands_in_for):
            _confirm_start(town, polecat)
    except NoAnswer as error:  # tmux failed, not the task, so the Witness retries the launch.
        warnings.append(f"Warning: {error.message}. The Witness will see to {polecat.address}.")
    with writing(town) as db:
        body = compose({"Issue": task.id, "Session": polecat.address})
        send(db, f"{rig.name}/witness", f"POLECAT_STARTED {polecat.name}", body)
    return Spawned(polecat, start, warnings)


def _wait_for_target(town: Town, rig: Rig, task: Task, env: dict[str, str]) -> LostTarget | None:
    """Report that the task's target is gone, which keeps it queued, and give its attempt back."""
    for lost in review_targets(town, rig, env):
        if lost.branch == task.target:
            with writing(town) as db:
                db.need(Task, task.id).attempts -= 1
            return lost
    return None


def _max_fetch_age(claimed: Claim) -> float:
    """Return how old a fetch of the target may be, in seconds, and still be reused for this task.

    The task must get whatever was pushed before it was queued, and the tasks that it comes after.
    """
    waited = 0.0 if claimed.task.after else time.time() - claimed.queued_at
    return max(0.0, min(waited, _MAX_FETCH_AGE))


def _prepare(site: Site, polecat: Polecat, task: Task) -> list[str]:
    try:
        return prepare_worktree(site)
    except GtError as error:
        if not (task.salvage_id or task.start_commit):
            raise
        # The last attempt's unfinished edits may be the cause, and only an agent can mend them.
        with writing(site.town) as db:
            tell(db.need(Task, task.id), entry(Kind.SET_UP_FAILED, polecat.name, error.message))
        return [error.message]


def _check_is_wanted(town: Town, polecat: Polecat) -> None:
    with reading(town) as db:
        _still_spawning(db, polecat)


def _still_spawning(db: Db, polecat: Polecat) -> Polecat:
    polecat = db.need(Polecat, polecat.id)
    if polecat.phase != Phase.SPAWNING:
        raise Conflict(f"{polecat.address} was removed while it was being made")
    return polecat


def _confirm_start(town: Town, polecat: Polecat) -> None:
    """Raise an error if the agent ends at once. Otherwise save its first screen for the Witness."""
    process = process_of(polecat)
    ended = process is None or wait_for_end([process], _START_GRACE, step=0.1)
    if not ended and (looked := look_into(town, polecat.address, polecat.launch_tag)):
        _save_first_screen(town, polecat, looked[1])
        return
    if ended:
        poll(lambda: (pane := pane_of(town, polecat)) is None or pane.exit_status, 0.5)
    pane = pane_of(town, polecat)
    if ended and not pane and str(server_process(town)) != polecat.tmux_server:
        raise NoAnswer("tmux ended as the agent started")
    if ended:
        status = f" with {pane.exit_status}" if pane and pane.exit_status else ""
        output = capture_history(town, pane, 20) if pane else ""
        raise GtError(
            f"cannot start `{polecat.agent}`: it ended at once{status}\n{output}".rstrip(),
            f"Mend the command, then run `gt task retry {polecat.task_id} --agent COMMAND`.",
        )
    if pane:
        screen = capture_screens(town, [pane]).get(pane.id, "")
        _save_first_screen(town, polecat, screen)


def _save_first_screen(town: Town, polecat: Polecat, screen: str) -> None:
    with suppress(OSError):  # The agent is at work, and the Witness can do without this.
        write_atomically(first_screen_file(town, polecat), screen, durable=False)


def _roll_back(town: Town, polecat: Polecat, fate: RemovalOutcome, reason: str) -> None:
    # A removal that fails tells the Mayor and is retried; the caller wants the first error.
    with suppress(GtError):
        remove_polecat(town, polecat, fate, reason)
