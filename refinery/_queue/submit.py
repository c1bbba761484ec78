"""Queues a branch by hand."""

from collections.abc import Iterator
from contextlib import suppress

from sqlmodel import col, select

from gastown._core.daemon.control import refuse_parked
from gastown._core.errors import Conflict, GtError, NotFound
from gastown._core.ledger.alerts import resolve_alerts
from gastown._core.rigs.private_repo import bring_in
from gastown._core.rigs.repo import (
    fetch,
    fetch_target,
    follow_source,
    known_target,
    pin,
    target_ref,
)
from gastown._core.rigs.targets.lost import lost_source
from gastown._core.rigs.targets.source import is_gone
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables import new_id
from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.store.tables.queue import OPEN, Goal, MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import (
    contains_change,
    current_branch,
    git,
    is_ancestor,
    resolve_commit,
    try_git,
)
from gastown._core.town import Town
from polecat._checkout.preflight import remember_checkout
from polecat._checkout.unfiltered import check_filtered
from polecat._checkout.worktree import likeness_for
from polecat._guard.scan import explain, guard_commits
from polecat._slinging.first_run import settings_for_work
from polecat._slinging.start_point import persons_checkout
from polecat._slinging.target import branch_named, check_target
from polecat._state.requests import alert_prefix, move_request, pin_name, queue_request, task_of
from polecat._state.tasks import find_task
from refinery._queue.environments import keep_environment
from refinery._queue.review import reopen_task


def submit(
    town: Town,
    rig: Rig,
    branch: str | None,
    *,
    task_id: str | None = None,
    priority: int | None = None,
    no_merge: bool = False,
    target: str | None = None,
    goal: Goal | None = None,
) -> MergeRequest:
    """Queue a branch. This is safe to repeat, and a newer commit replaces the earlier request."""
    refuse_parked(rig)
    follow_source(town, rig)
    if rig.local and is_gone(rig):
        raise lost_source(town, rig)
    branch, commit = _locate(town, rig, branch)
    wanted = _usual_target(town, rig, branch, task_id) if target is None else branch_named(target)
    if branch == wanted:
        raise GtError(
            f"cannot submit {branch}: it is the target", "Submit the branch with the work."
        )
    target = check_target(town, rig, wanted, is_new=target is not None).branch
    _check_change(town, rig, branch, commit, target)
    if goal:
        goal["doubts"] = [*goal.get("doubts", []), *_unasked(town, rig, branch, target, goal)]
        no_merge |= bool(goal["doubts"])
    request = MergeRequest(
        id=new_id("mr"),
        rig=rig.name,
        worker="mayor",
        branch=branch,
        commit=commit,
        target=target,
        goal=goal,
        # A polecat that submits by hand bypasses `gt done`, so the person must approve it.
        no_merge=no_merge or town.caller.speaks_for_polecat,
    )
    if not town.caller.speaks_for_polecat:
        span = f"{target_ref(request.target)}..{commit}"
        request.asked = git(town.repo(rig.name), "rev-list", span).split()
    pin(town.repo(rig.name), pin_name(request.id), commit)
    with writing(town) as db:
        queued = _store(db, request, task_id)
        if priority is not None:
            queued.priority = priority
        if no_merge:
            queued.no_merge, queued.approved = True, False
    if queued is not request:
        try_git(town.repo(rig.name), "update-ref", "-d", f"refs/gt/{pin_name(request.id)}")
    return queued


def _unasked(town: Town, rig: Rig, branch: str, target: str, goal: Goal) -> Iterator[str]:
    """Say what a loop's branch would land that the person may not want."""
    if not is_ancestor(town.repo(rig.name), goal["base"], target_ref(target)):
        yield f"its loop started from commits that {target} lacks, which would land unverified"
    same_branch = select(MergeRequest).where(
        MergeRequest.branch == branch, MergeRequest.rig == rig.name
    )
    with reading(town) as db:
        latest = db.exec(same_branch.order_by(col(MergeRequest.created_at).desc())).first()
    if latest and latest.status == RequestStatus.REJECTED:
        yield f"its branch was rejected before, as {latest.id}"


def _usual_target(town: Town, rig: Rig, branch: str, task_id: str | None) -> str:
    """Return the target of the branch's task, or of its latest unmerged request, or the rig's."""
    owner = Polecat.branch == branch, Polecat.rig == rig.name, Task.id == Polecat.task_id
    earlier = select(MergeRequest.target).where(
        MergeRequest.branch == branch, MergeRequest.rig == rig.name
    )
    unmerged = earlier.where(MergeRequest.status != RequestStatus.MERGED)
    with reading(town) as db:
        task = find_task(db, task_id) if task_id else db.exec(select(Task).where(*owner)).first()
        latest = db.exec(unmerged.order_by(col(MergeRequest.created_at).desc())).first()
    return task.target if task and task.rig == rig.name else latest or rig.branch


def _store(db: Db, request: MergeRequest, task_id: str | None) -> MergeRequest:
    owner = select(Polecat).where(Polecat.branch == request.branch, Polecat.rig == request.rig)
    if polecat := db.exec(owner).first():
        request.worker, request.task_id = polecat.name, polecat.task_id
    if task_id:
        task = find_task(db, task_id)
        if task.rig != request.rig:
            raise GtError(f"cannot submit for {task.id}: it is in {task.rig}", "Name that rig.")
        request.task_id = task.id
    if its_task := task_of(db, request):
        request.priority = its_task.priority
    same_branch = select(MergeRequest).where(
        MergeRequest.branch == request.branch, MergeRequest.rig == request.rig
    )
    for earlier in db.exec(same_branch).all():
        if earlier.status != RequestStatus.MERGED:  # A loop's branch that was mended by hand.
            request.goal = request.goal or earlier.goal
        if earlier.target != request.target and not earlier.task_id:
            continue  # A branch may be wanted on two targets. A task has only one.
        if earlier.status in (RequestStatus.FAILED, RequestStatus.CONFLICT):
            resolve_alerts(db, alert_prefix(earlier))
        elif (
            earlier.status in OPEN
            and earlier.target == request.target
            and request.commit
            in (
                earlier.commit,
                earlier.submitted_commit,
            )
        ):
            return earlier
        elif earlier.status in OPEN:
            request.no_merge |= earlier.no_merge
            request.priority = earlier.priority
            request.task_id = request.task_id or earlier.task_id
            move_request(db, earlier, RequestStatus.REJECTED, f"{request.id} took its place")
    reopen_task(db, request)
    keep_environment(db, request)
    queue_request(db, request, task_of(db, request))
    return request


def _locate(town: Town, rig: Rig, branch: str | None) -> tuple[str, str]:
    """Return the branch's name and commit, from the person's checkout or else from the origin."""
    repo, checkout = town.repo(rig.name), persons_checkout(town, rig)
    branch = branch or (current_branch(checkout) if checkout else None)
    if not branch:
        raise GtError("cannot tell which branch to submit", "Name it: gt mq submit BRANCH.")
    name = branch.removeprefix("refs/heads/")
    if try_git(repo, "check-ref-format", f"refs/heads/{name}").ok:
        if checkout and (commit := resolve_commit(checkout, f"refs/heads/{name}")):
            bring_in(repo, checkout, commit)
            return name, commit
        fetch(repo, "origin")
        for short in (name, name.removeprefix("origin/")):
            if commit := resolve_commit(repo, f"refs/remotes/origin/{short}"):
                return short, commit
    raise NotFound(
        f"cannot submit '{name}': {rig.url} has no such branch",
        "Check the name, and push the branch or run this in the checkout that has it.",
    )


def _check_change(town: Town, rig: Rig, branch: str, commit: str, onto: str) -> None:
    repo, settings = town.repo(rig.name), settings_for_work(town, rig.name)
    with suppress(GtError):  # The request can wait for the network.
        fetch_target(town, rig, onto)
    target = known_target(town, rig, onto)
    if not try_git(repo, "merge-base", target, commit).ok:
        raise Conflict(
            f"cannot submit {branch}: it shares no history with {onto}", "Rebase it first."
        )
    if contains_change(repo, target, commit):
        raise Conflict(
            f"cannot submit {branch}: it has no change that {onto} lacks",
            "Commit your work to it first.",
        )
    here = remember_checkout(town, rig, persons_checkout(town, rig))
    like = likeness_for(town, rig, settings, town.caller.env, here)
    if unfiltered := check_filtered(like, target, commit):
        raise GtError(f"cannot submit {branch}", unfiltered)
    limits = settings.refinery
    if found := guard_commits(
        repo, target, commit, allow=limits.guard_allow, max_file_size=limits.max_file_size
    ):
        raise GtError(f"cannot submit {branch}", explain(found, target))
