"""What is on record of a task's pull request. Only the Refinery talks to the forge."""

import os
import time
from collections.abc import Mapping, Sequence
from textwrap import indent

from sqlmodel import col, select

from gastown._core.caller import Author
from gastown._core.console.quoting import agents_words
from gastown._core.console.text import one_line
from gastown._core.ledger.events import record
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Task, TaskNote, TaskStatus
from gastown._core.store.tables.pulls import UNENDED, PullRequest, Stage
from gastown._core.store.tables.queue import Awaited, MergeRequest, RequestStatus
from polecat._state.requests import move_request, task_of
from polecat._state.tasks import set_status

_MOST_ROWS = 30


def forge_alert_prefix(rig: str) -> str:
    return f"forge:{rig}:"


def forge_alert_key(rig: str) -> str:
    return f"{forge_alert_prefix(rig)}pulls"


def issues_alert_key(rig: str) -> str:
    return f"issues:{rig}:forge"


def outage_alert_keys(rig: str) -> tuple[str, ...]:
    """Pull requests, issues and the queue each meet an outage. Only the first to do so tells."""
    return forge_alert_key(rig), issues_alert_key(rig), f"queue:{rig}:fetch"


def narrow_key(key: str) -> str:
    """Return the key for a fault that is no outage, such as a missing right. It hides no other."""
    return f"{key}:narrow"


def red_alert_key(rig: str, target: str) -> str:
    return f"{forge_alert_prefix(rig)}red:{target}"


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


def accept_commits(
    db: Db, pull: PullRequest, request: MergeRequest, subjects: Mapping[str, str]
) -> None:
    """Count what others have pushed to the branch as asked for. `subjects` are by commit."""
    if not (new := [commit for commit in subjects if commit not in pull.others_commits]):
        return
    pull.others_commits, request.asked = [*pull.others_commits, *new], [*request.asked, *new]
    named = "; ".join(f"{c[:9]} {one_line(subjects[c])}" for c in new[:_MOST_ROWS])
    task, text = task_of(db, request), f"Keep what a reviewer pushed to the pull request: {named}"
    record(db, "pull_pushed_to", f"others pushed {named}", task, rig=pull.rig, request=request.id)
    if task:  # Or the verifier would find changes that nobody asked for.
        db.add(TaskNote(task_id=task.id, sender="forge", author=Author.PERSON, text=text))


def answer_comments(pull: PullRequest, commit: str | None, account: str) -> None:
    """Queue a reply to each comment that was taken up. With no `commit`, nothing was changed."""
    lead = f"This is dealt with in {commit}." if commit else "Nothing was changed for this."
    # As a block of code, so that it mentions nobody, closes no issue and gives no command.
    words = indent(agents_words(account, is_answer=not commit, most_rows=_MOST_ROWS), "    ")
    text = f"{lead}\n\n{words}".rstrip()
    replies = [{"key": os.urandom(8).hex(), "text": text, "to": each} for each in pull.taken_up]
    pull.replies, pull.taken_up = [*pull.replies, *replies], []


def return_unchanged(db: Db, task: Task, pull: PullRequest, answer: str) -> None:
    """End a rework whose agent found that the pull request needs no change."""
    request, reason = db.need(MergeRequest, pull.request_id), "its agent answered the feedback"
    answer_comments(pull, None, answer)
    request.failure, task.summary = "", request.summary  # The answer is about the feedback only.
    move_request(db, request, RequestStatus.QUEUED, reason, quiet=True)
    hold_for_forge(db, request, pull)
    set_status(db, task, TaskStatus.SUBMITTED, f"{request.id} stays as it is: {reason}")
