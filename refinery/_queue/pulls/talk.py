"""Changes things on the forge. Each step looks first at whether a killed run got through."""

from gastown._core.caller import MAYOR
from gastown._core.console.text import one_line
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.store.session import writing
from gastown._core.store.tables.pulls import PullRequest, Stage
from gastown._core.store.tables.queue import MergeRequest
from polecat._state.pulls import set_stage
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import Comment, PullState
from refinery._gates.verdict_cache import fingerprint
from refinery._queue.pulls.comments import marker_of, with_marker
from refinery._queue.pulls.decide import Case, Seen
from refinery._queue.pulls.describe import describe, with_latest_results
from refinery._queue.pulls.look import Visit, unchanged

_NEVER = (Trouble.REFUSED, Trouble.MISSING)
"""Asking again would get the same answer."""


def open_pull(visit: Visit, case: Case) -> None:
    pull, head = case.pull, visit.connection.head(case.pull.branch)
    found = visit.forge.find_pull(head)
    if found and found.state != PullState.OPEN:
        is_ours = found.number != pull.number and found.head_commit == pull.head
        found = found if is_ours else None
    if not (found or case.is_given_up):
        title, body = describe(visit.town, case.request, is_followed=True)
        draft = visit.settings.forge.draft
        found = visit.forge.open_pull(head, case.request.target, title, body, draft=draft)
    with writing(visit.town) as db:
        pull = db.need(PullRequest, pull.id)
        if not found:
            unchanged(db, case)
            set_stage(db, pull, Stage.CLOSED, "it was given up before its pull request opened")
            return
        request = db.need(MergeRequest, pull.request_id)
        pull.number, pull.url, pull.base = found.number, one_line(found.url, 300), found.base
        request.pull_request = pull.url
        if request.waits_for:
            request.reason = f"its pull request is open: {pull.url}"
        set_stage(db, pull, Stage.OPEN, f"{request.id} is {pull.url}")


def add_labels(visit: Visit, case: Case) -> None:
    """Without its labels or reviewers it can still go on, so the person is only told."""
    settings, problem = visit.settings.forge, None
    try:
        if settings.pr_labels or settings.reviewers:
            visit.forge.add_to_pull(_number(case), settings.pr_labels, settings.reviewers)
    except ForgeError as error:
        if error.trouble not in (*_NEVER, Trouble.RIGHTS):
            raise
        problem = f"{error}\nCheck forge.pr_labels and forge.reviewers."
    with writing(visit.town) as db:
        db.need(PullRequest, case.pull.id).has_labels = True
        if problem:
            subject = f"{case.pull.url} lacks some of its labels or reviewers"
            send(db, MAYOR, subject, compose({"MR": case.request.id}, problem), priority=3)


def update_description(visit: Visit, case: Case, seen: Seen) -> None:
    """Bring gt's own part up to date. The work can go on without that, so a refusal is let pass."""
    if not with_latest_results(visit.town, case.request, seen.pull.body):
        return
    try:
        body = visit.forge.pull(_number(case)).body  # Someone may have edited it since the look.
        if updated := with_latest_results(visit.town, case.request, body):
            visit.forge.edit_pull(_number(case), body=updated)
    except ForgeError as error:
        if error.trouble not in (*_NEVER, Trouble.RIGHTS):
            raise


def post_replies(visit: Visit, case: Case) -> None:
    comments = visit.forge.comments(_number(case))
    for reply in case.pull.replies:
        to = next((c for c in comments if c.id == reply["to"]), None)
        if to:  # A comment that was deleted needs no answer.
            _post_once(visit, case, comments, reply["key"], reply["text"], to)
        with writing(visit.town) as db:
            pull = db.need(PullRequest, case.pull.id)
            pull.replies = [each for each in pull.replies if each["key"] != reply["key"]]


def retarget(visit: Visit, case: Case) -> None:
    visit.forge.edit_pull(_number(case), base=case.request.target)
    with writing(visit.town) as db:
        db.need(PullRequest, case.pull.id).base = case.request.target
        db.to_wake.add(f"{case.pull.rig}/refinery")  # Its former base may now be deleted.


def close_pull(visit: Visit, case: Case) -> None:
    """Close it with a comment. That of a branch which was submitted by hand is its owner's."""
    reason = f"{case.pull.url} is no longer followed"
    if case.request.task_id:
        key, comments = fingerprint(case.request.id)[:16], visit.forge.comments(_number(case))
        text = "This is closed, since its task was cancelled or has landed another way."
        _post_once(visit, case, comments, key, text, None)
        visit.forge.close_pull(_number(case))
        reason = f"{case.pull.url} was closed, since its task has ended"
    stop_following(visit, case, reason)


def stop_following(visit: Visit, case: Case, reason: str) -> None:
    with writing(visit.town) as db:
        set_stage(db, db.need(PullRequest, case.pull.id), Stage.CLOSED, reason)


def _post_once(
    visit: Visit, case: Case, comments: list[Comment], key: str, text: str, to: Comment | None
) -> None:
    if key in map(marker_of, comments):
        return
    if to and not to.thread:  # Nothing else shows which comment it answers.
        text = f"In reply to `{one_line(to.text.replace('`', ''), 80)}`\n\n{text}"
    try:
        visit.forge.reply(_number(case), with_marker(key, text), to)
    except ForgeError as error:
        if not (to and to.thread and error.trouble in _NEVER):
            raise
        _post_once(visit, case, comments, key, text, None)


def _number(case: Case) -> int:
    return int(case.pull.number or 0)
