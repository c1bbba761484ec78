"""What is on record of a task's pull request. Only the Refinery talks to the forge."""

import os
import time
from collections.abc import Sequence
from textwrap import indent
from typing import Any

from sqlmodel import col, select

from gastown._core.console.quoting import agents_words
from gastown._core.ledger.events import record
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Task, TaskStatus
from gastown._core.store.tables.pulls import UNENDED, PullRequest, Stage
from gastown._core.store.tables.queue import Awaited, MergeRequest, RequestStatus
from polecat._state.requests import move_request, task_of
from polecat._state.tasks import set_status

_MOST_ROWS = 30


def open_pulls(db: Db, rig: str) -> Sequence[PullRequest]:
    query = select(PullRequest).where(col(PullRequest.stage).in_(UNENDED), PullRequest.rig == rig)
    return db.exec(query.order_by("head_since")).all()


def pull_of_task(db: Db, task_id: str) -> PullRequest | None:
    """Return the task's pull request, unless it has ended."""
    pull = db.get(PullRequest, task_id)
    return pull if pull and pull.stage in UNENDED else None


def pull_for(db: Db, request: MergeRequest) -> PullRequest | None:
    """Return the open pull request that a merge request belongs in."""
    if request.task_id:
        return pull_of_task(db, request.task_id)
    return next((p for p in open_pulls(db, request.rig) if p.branch == request.branch), None)


def set_stage(db: Db, pull: PullRequest, stage: Stage, reason: str) -> None:
    """Move a pull request to `stage`, and record the event `pull_STAGE`."""
    pull.stage = stage
    task = task_of(db, db.need(MergeRequest, pull.request_id))
    record(db, f"pull_{stage}", reason, task, rig=pull.rig, request=pull.request_id)


def keep_for_rework(db: Db, request: MergeRequest) -> None:
    """Put a pull request that a command opened on record, so that its rework goes to it too."""
    if request.task_id and request.pull_request and not pull_for(db, request):
        known = db.get(PullRequest, request.task_id)
        if not (known and known.is_followed):
            db.merge(
                PullRequest(
                    id=request.task_id,
                    rig=request.rig,
                    stage=Stage.OPEN,
                    is_followed=False,
                    url=request.pull_request,
                    branch=request.branch,
                    base=request.target,
                    request_id=request.id,
                    head=request.commit,
                    head_since=time.time(),
                )
            )


def hold_for_forge(db: Db, request: MergeRequest, pull: PullRequest) -> None:
    """Hand a request over to whoever follows its pull request. The person is not needed."""
    is_open = pull.stage == Stage.OPEN
    reason = f"its pull request is open: {pull.url}" if is_open else "its pull request is opening"
    move_request(db, request, RequestStatus.HELD, reason)
    request.waits_for, request.pull_request = Awaited.FORGE, pull.url if is_open else None


def queue_reply(pull: PullRequest, text: str, to: dict[str, Any] | None = None) -> None:
    pull.replies = [*pull.replies, {"key": os.urandom(8).hex(), "text": text, "to": to}]


def answer_comments(pull: PullRequest, commit: str | None, account: str) -> None:
    """Queue a reply to each comment that was taken up. With no `commit`, nothing was changed."""
    lead = f"This is dealt with in {commit}." if commit else "Nothing was changed for this."
    # As a block of code, so that it mentions nobody, closes no issue and gives no command.
    words = indent(agents_words(account, is_answer=not commit, most_rows=_MOST_ROWS), "    ")
    for comment in pull.taken_up:
        queue_reply(pull, f"{lead}\n\n{words}".rstrip(), comment)
    pull.taken_up = []


def return_unchanged(db: Db, task: Task, pull: PullRequest, answer: str) -> None:
    """End a rework whose agent found that the pull request needs no change."""
    request, reason = db.need(MergeRequest, pull.request_id), "its agent answered the feedback"
    answer_comments(pull, None, answer)
    request.failure = ""
    move_request(db, request, RequestStatus.QUEUED, reason, quiet=True)
    hold_for_forge(db, request, pull)
    set_status(db, task, TaskStatus.SUBMITTED, f"{request.id} stays as it is: {reason}")
