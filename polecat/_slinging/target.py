"""Chooses the branch that a task lands on, and checks that its work could get there."""

import os
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gastown._core.console.text import did_you_mean, plural
from gastown._core.errors import Conflict, GtError, NoAnswer, NotFound
from gastown._core.rigs.remotes import NoForge, parse_remote, remotes_of
from gastown._core.rigs.repo import fetch_target, follow_source, target_ref
from gastown._core.rigs.targets.lost import find_lost, lost_branch, lost_source, report_lost
from gastown._core.rigs.targets.source import (
    ANSWER_TIME,
    Unreachable,
    branches_at,
    is_gone,
    is_path,
)
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import FINAL, Polecat, Task, TaskStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import error_summary, is_branch_name, resolve_commit, try_git
from gastown._core.town import Town
from polecat._sandbox.branch_room import branch_in_the_way
from polecat._state.order import still_before, tasks_before
from polecat._state.stacks import final_target
from polecat._state.tasks import find_task


@dataclass(frozen=True)
class Target:
    branch: str
    branches: Collection[str]
    """All of the source's branches. There are none if it cannot be reached."""
    warnings: list[str]


def branch_named(given: str) -> str:
    name = given.strip().removeprefix("refs/heads/")
    if not is_branch_name(name):
        raise GtError(f"cannot use '{given}' as a target: it is no branch name", "Name a branch.")
    return name


def default_target(town: Town, rig: Rig, after: Sequence[str] = ()) -> str:
    """Return the target of the first task that this one comes after or is slung from.

    With none in this rig, it is the rig's.
    """
    with reading(town) as db:
        polecat = db.get(Polecat, town.caller.spawn_id) if town.caller.spawn_id else None
        leads = [find_task(db, id_) for id_ in (*after, polecat and polecat.task_id) if id_]
        lead = next((task for task in leads if task.rig == rig.name), None)
        if lead and lead.stacked_on:
            return final_target(db, lead)
    return inherited_target(town, rig, lead) if lead else rig.branch


def inherited_target(town: Town, rig: Rig, task: Task) -> str:
    """Return a task's target, or the rig's if that has been renamed or deleted since it ended.

    `gt rig set` gives a new target only to work that may yet land.
    """
    if task.status in FINAL and task.target != rig.branch:
        follow_source(town, rig)
        with suppress(Unreachable):  # `check_target` reports that.
            if task.target not in branches_at(town.repo(rig.name), rig.url, town.caller.env):
                return rig.branch
    return task.target


def check_target(town: Town, rig: Rig, branch: str, *, is_new: bool) -> Target:
    """Refuse a target that is not there. `is_new` if the caller has just named it.

    A remote that cannot be reached only gives a warning, if the target was fetched before.
    """
    repo, env = town.repo(rig.name), town.caller.env
    follow_source(town, rig)
    if rig.local and is_gone(rig):
        report_lost(town, rig, [gone := lost_source(town, rig)])
        raise gone
    try:
        branches = branches_at(repo, rig.url, env)
    except Unreachable as error:
        hint = lost_source(town, rig).hint if is_gone(rig) else error.hint
        if rig.local or not resolve_commit(repo, target_ref(branch)):
            raise GtError(error.message, hint) from None
        warning = f"Warning: nothing can land until {rig.url} can be reached. {hint}"
        return Target(branch, (), [warning])
    report_lost(town, rig, find_lost(town, rig, env, branches))
    if branch not in branches:
        if is_new and branch != rig.branch:
            raise NotFound(
                f"cannot land on '{branch}': {rig.url} has no such branch",
                did_you_mean(branch, branches) + f"{'Make' if rig.local else 'Push'} it first.",
            )
        raise lost_branch(town, rig, branch, branches, env)
    if not resolve_commit(repo, target_ref(branch)):
        fetch_target(town, rig, branch, env)
    return Target(branch, branches.keys(), [])


def check_can_deliver(
    town: Town, rig: Rig, target: Target, settings: Settings, name: str | None
) -> list[str]:
    """Refuse what would make `gt done` fail. Return warnings of what would make the queue wait."""
    if target.branches:
        _check_branch_can_be_made(rig, target.branches, settings.polecat.branch_prefix, name)
        _check_may_push(town, rig, target.branch, settings.polecat.branch_prefix)
    unpushed = _unpushed_warnings(rig, target.branch, settings)
    return unpushed + _pull_request_warnings(town, rig, settings)


def after_warnings(town: Town, task: Task) -> list[str]:
    with reading(town) as db:
        own, waits_for_one = final_target(db, task), len(still_before(db, task)) == 1
        befores = [each for each in tasks_before(db, task) if final_target(db, each) != own]
    settings = last_good_settings(town, task.rig)[0]
    may_stack = settings.forge.stack and settings.refinery.effective_mode == "pr"
    sooner = f"With forge.stack, it starts sooner if it can build on {task.after}'s pull request."
    return [sooner] * (may_stack and waits_for_one) + [
        f"Warning: {before.id} {'landed' if before.status == TaskStatus.MERGED else 'lands'} on"
        f" {before.target}, so {task.id}, which starts from {task.target}, may not have its work."
        for before in befores
        if before.rig == task.rig and before.status != TaskStatus.ANSWERED
    ]


def _check_branch_can_be_made(
    rig: Rig, branches: Collection[str], prefix: str, name: str | None
) -> None:
    if fault := branch_in_the_way(rig, branches, prefix, name):
        raise Conflict(fault.message, f"Run `{fault.command}`, or rename that branch.")


def _check_may_push(town: Town, rig: Rig, target: str, prefix: str) -> None:
    """Many can read a repository that they may not write to. A dry run finds that out."""
    if is_path(rig.url):
        writable = os.access(f"{rig.url}/.git" if rig.local else rig.url, os.W_OK)
        cause = "" if writable else "you may not write there"
    else:
        refspec = f"{target_ref(target)}:refs/heads/{prefix}trial/dry-run"
        push = ("push", "--dry-run", "--no-verify", "--force", "origin", refspec)
        try:
            tried = try_git(town.repo(rig.name), *push, env=town.caller.env, timeout=ANSWER_TIME)
        except NoAnswer:
            return
        cause = "" if tried.ok else error_summary(tried)
    if cause:
        raise GtError(
            f"cannot push to {rig.url}: {cause}",
            f"Get the right to push, or use a fork: `gt rig set {rig.name} --url URL`.",
        )


def _unpushed_warnings(rig: Rig, target: str, settings: Settings) -> list[str]:
    if not rig.local or settings.refinery.effective_mode != "pr":
        return []
    ahead = try_git(Path(rig.url), "rev-list", f"{target_ref(target)}..refs/heads/{target}", "--")
    if not (count := len(ahead.text.split())):
        return []
    return [
        f"Warning: your {target} has {plural(count, 'commit')} that origin lacks. The task"
        f" starts from the remote's {target}, so push first if it needs your work."
    ]


def _pull_request_warnings(town: Town, rig: Rig, settings: Settings) -> list[str]:
    refinery, env = settings.refinery, town.caller.env
    by_gh = refinery.effective_mode == "pr" and not refinery.pr_command
    if not by_gh or shutil.which("gh", path=env.get("PATH")):
        return []
    with suppress(NoForge):
        remote = parse_remote(remotes_of(town, rig, settings.forge, env).base, env)
        if settings.forge.url or remote.server:  # The Refinery says so if it has no login there.
            return []
    return [
        "Warning: no pull request can be opened, since `gh` is not installed and the rig is on no"
        " forge. Set forge.url and forge.kind, or refinery.pr_command."
    ]
