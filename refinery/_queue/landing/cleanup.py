"""Deletes the branches, pins and task files that merged requests and ended tasks leave behind."""

from contextlib import suppress

from sqlmodel import col, select

from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.rigs.pushing import push_options
from gastown._core.rigs.repo import target_ref
from gastown._core.rigs.targets.lost import open_targets
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import FINAL, LIVE, Polecat, Task
from gastown._core.store.tables.pulls import PullRequest, Stage
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.system.git import (
    NETWORK_TIMEOUT,
    error_summary,
    git,
    is_ancestor,
    read_ref,
    try_git,
)
from polecat._lifecycle.gc import drop_spent_pins
from polecat._sandbox.spent_branches import delete_spent, endings, keep_commit, spent_branches
from polecat._sandbox.task_files import clear_ended_tasks
from polecat._state.pulls import open_pulls
from polecat._state.requests import requests_of
from refinery._queue.context import RoundContext


class BranchSweeper:
    """Clears the person's checkout of spent branches. It runs git only if there may be some."""

    def __init__(self) -> None:
        self._swept: object = None

    def sweep(self, context: RoundContext) -> None:
        town, rig = context.town, context.rig
        if not rig.local:  # On a server, others may be reading a branch, or its pull request.
            return
        with reading(town) as db:
            state = rig.url, endings(db, rig.name)
        if state != self._swept:
            with suppress(GtError, OSError):  # A checkout that is gone has an alert of its own.
                went = [delete_spent(town, rig, branch) for branch in spent_branches(town, rig)]
                self._swept = state if all(went) else None


def tidy(context: RoundContext) -> None:
    """Clean up after merged requests, once. `gt polecat gc` deletes any branch that remains."""
    town, rig = context.town, context.rig.name
    query = select(MergeRequest).where(
        MergeRequest.status == RequestStatus.MERGED,
        MergeRequest.rig == rig,
        ~col(MergeRequest.tidied),
    )
    with reading(town) as db:
        merged = [request for request in db.exec(query).all() if not _is_a_base(db, request)]
        attempts = [(last, one) for last in merged for one in _polecats_requests(db, last)]
        pulls = (db.get(PullRequest, last.task_id) for last in merged if last.task_id)
        heads = {pull.branch: pull.head for pull in pulls if pull}  # Reworks have moved these.
    if not merged:
        return
    context.step("deleting merged branches")
    spent = _spent_tips(context, attempts)
    if not context.rig.local:
        spent = {name: heads.get(name, tip) for name, tip in spent.items()}
    problem = _delete_branches(context, spent, context.env(merged[0])) if spent else ""
    clear_ended_tasks(town)
    with reading(town) as db:
        needed = _merged_task_has_sandbox(db, rig)
    if not needed:
        with suppress(GtError):
            drop_spent_pins(town, rig)
    with writing(town) as db:
        for request in merged:
            db.need(MergeRequest, request.id).tidied = True
        if spent:
            kind = "branch_kept" if problem else "branch_deleted"
            record(db, kind, problem or f"{', '.join(spent)} merged", rig=rig)


def _is_a_base(db: Db, merged: MergeRequest) -> bool:
    """Deleting its branch would close a pull request that has yet to be moved off it."""
    own = db.get(PullRequest, merged.task_id) if merged.task_id else None
    is_own = own and own.stage == Stage.MERGED
    return bool(own and is_own and any(p.base == own.branch for p in open_pulls(db, merged.rig)))


def _spent_tips(
    context: RoundContext, attempts: list[tuple[MergeRequest, MergeRequest]]
) -> dict[str, str]:
    """Return the tips of the branches that can go, having pinned each that did not merge.

    Each pair is a merged request and one of its task's requests.
    """
    repo, tips = context.repo, {}
    for last, one in attempts:
        tip = one.submitted_commit or one.commit
        if tip == last.commit or is_ancestor(repo, tip, last.commit):
            tips[one.branch] = tip
        elif one.id == last.id or one.failure:
            tips[one.branch] = tip
            was_pushed = read_ref(repo, target_ref(one.branch))  # The guard keeps some from that.
            if was_pushed or (last.pull_request and one.failure != "guard"):
                keep_commit(repo, one.branch, tip)
    return tips


def _polecats_requests(db: Db, merged: MergeRequest) -> list[MergeRequest]:
    """Return its task's requests on branches that gt made. Others, such as `develop`, must stay."""
    attempts = requests_of(db, merged.task_id) if merged.task_id else [merged]
    made = Polecat.rig == merged.rig, col(Polecat.branch).in_([one.branch for one in attempts])
    ours = set(db.exec(select(Polecat.branch).where(*made))) - open_targets(db, merged.rig)
    return [one for one in attempts if one.branch in ours]


def _delete_branches(context: RoundContext, tips: dict[str, str], env: dict[str, str]) -> str:
    """Delete the branches that are still at these tips. Return the error, or "" if none."""
    leases = [f"--force-with-lease=refs/heads/{name}:{tip}" for name, tip in tips.items()]
    refspecs = [f":refs/heads/{name}" for name in tips]
    try:
        pushed = try_git(
            context.repo,
            *("push", *push_options(context.rig), *leases, "origin", *refspecs),
            env=env,
            timeout=NETWORK_TIMEOUT,
        )
        if pushed.ok:
            return ""
        # Git also refuses to delete a branch that is gone already.
        names = (f"refs/heads/{name}" for name in tips)
        left = git(context.repo, "ls-remote", "origin", *names, env=env, timeout=NETWORK_TIMEOUT)
    except GtError as error:
        return error.message
    return error_summary(pushed) if left else ""


def _merged_task_has_sandbox(db: Db, rig: str) -> bool:
    """Return whether a merged task has a sandbox, whose work would look unpushed with no pin."""
    query = select(Polecat.id).where(
        col(Polecat.phase).in_(LIVE),
        Polecat.rig == rig,
        Task.id == Polecat.task_id,
        col(Task.status).in_(FINAL),
    )
    return db.exec(query).first() is not None
