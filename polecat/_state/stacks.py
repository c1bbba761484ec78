"""Stacks: a task builds on the open pull request of the one that it comes after.

Its target is then that pull request's branch, so the gates and the forge see only its own work.
"""

from sqlmodel import col, select

from gastown._core.ledger.events import record
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import FINAL, GIVEN_UP, Task, TaskStatus
from gastown._core.store.tables.pulls import PullRequest, Stage
from gastown._core.store.tables.queue import OPEN, MergeRequest, RequestStatus
from polecat._state.order import BEFORE
from polecat._state.requests import move_request, requests_of


def final_target(db: Db, task: Task) -> str:
    """Return the branch that a task's work is meant for in the end."""
    while task.stacked_on and (below := db.get(Task, task.stacked_on)):
        task = below
    return task.target


def ready_to_stack(db: Db, rig: str) -> list[tuple[Task, PullRequest]]:
    """Return the tasks that wait for nothing but the merge of one open pull request."""
    query = (
        select(Task, BEFORE, PullRequest)
        .join(BEFORE, col(BEFORE.id) == Task.after)
        .join(PullRequest, col(PullRequest.id) == BEFORE.id)
        .where(Task.rig == rig, Task.status == TaskStatus.QUEUED, col(Task.stacked_on).is_(None))
        .where(PullRequest.rig == rig, PullRequest.stage == Stage.OPEN, PullRequest.is_followed)
        .where(BEFORE.status == TaskStatus.SUBMITTED)
    )
    return [
        (task, pull)
        for task, below, pull in db.exec(query).all()
        if not (task.also_after or task.base or task.start_commit or task.salvage_id)
        and task.target == final_target(db, below)
    ]


def stack(db: Db, task: Task, pull: PullRequest) -> None:
    task.stacked_on, task.target = pull.id, pull.branch
    record(db, "stacked", f"{task.id} builds on {pull.url}", task, rig=task.rig)
    db.to_wake.add(f"{task.rig}/witness")


def unstack(db: Db, task: Task, target: str) -> None:
    """Give a stacked task another target, and note which commits of its history were not its."""
    if task.stacked_on and (below := db.get(Task, task.stacked_on)):
        pull, requests = db.get(PullRequest, below.id), requests_of(db, below.id)
        tips = [commit for each in requests for commit in (each.commit, each.submitted_commit)]
        tips.append(pull.head if pull else None)
        task.former_bases = sorted({*task.former_bases, *below.former_bases, *filter(None, tips)})
        for request in requests_of(db, task.id):
            request.target, request.candidate = target, None
    task.stacked_on, task.target = None, target


def move_down(db: Db, merged: Task) -> None:
    """Give what was stacked on a merged task that one's target, and put it through the gates."""
    for task in db.exec(select(Task).where(Task.stacked_on == merged.id)).all():
        if task.status in FINAL:
            continue
        unstack(db, task, merged.target)
        task.stacked_on = merged.stacked_on
        reason = f"{merged.id} has merged, so it moves to {task.target}"
        record(db, "unstacked", f"{task.id}: {reason}", task, rig=task.rig)
        for request in requests_of(db, task.id):
            if request.status in OPEN and request.waits_for:
                requeue(db, request, reason)
        db.to_wake.add(f"{task.rig}/refinery")


def requeue(db: Db, request: MergeRequest, reason: str) -> None:
    """Queue a held request to be rebased, with whatever others have pushed to its pull request."""
    pull = db.get(PullRequest, request.task_id or request.id)
    if request.waits_for and pull and pull.head != request.commit:
        request.submitted_commit = request.submitted_commit or request.commit
        request.commit = pull.head
    move_request(db, request, RequestStatus.QUEUED, reason)


def has_lost_its_base(db: Db, task: Task) -> bool:
    """Whether what it is stacked on was closed or given up, or has begun anew on another branch."""
    if not task.stacked_on:
        return False
    below, pull = db.get(Task, task.stacked_on), db.get(PullRequest, task.stacked_on)
    is_there = pull and pull.stage != Stage.CLOSED and pull.branch == task.target
    return not (is_there and below and below.status not in GIVEN_UP)
