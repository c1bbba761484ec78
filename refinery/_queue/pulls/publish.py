"""Pushes a request that has passed the gates, and holds it for as long as it is a pull request."""

import shutil
import time

from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.git import is_ancestor
from polecat._state.pulls import answer_comments, hold_for_forge, pull_for
from refinery._forge.connect import connect
from refinery._forge.interface import ForgeError
from refinery._forge.remotes import NoForge, locate
from refinery._queue.context import Interrupted, RoundContext
from refinery._queue.outcomes import is_due, mark_held, still_due
from refinery._queue.pulls.branch import push_request, update_branch
from refinery._queue.pulls.by_command import open_by_command


def publish(context: RoundContext, request: MergeRequest) -> None:
    with reading(context.town) as db:
        pull = pull_for(db, request)
    if (pull and not pull.is_followed) or not (pull or _can_be_followed(context, request)):
        _publish_by_command(context, request, pull)
        return
    known = pull or _closed_one(context, request)
    if known is None:
        push_request(context, request, request.branch)
    elif not update_branch(context, request, known):
        return
    with writing(context.town) as db:
        row, now = db.need(MergeRequest, request.id), pull_for(db, request)
        if pull and not now:  # It has just ended.
            raise Interrupted
        pull = now or _opening(db, row, known.branch if known else row.branch)
        has_changed = pull.head != request.commit
        if pull.request_id != row.id:
            answer_comments(pull, request.commit if has_changed else None, row.summary)
        if has_changed:
            pull.head, pull.head_since = request.commit, time.time()
        pull.request_id = row.id
        if is_due(db, row):  # Otherwise it was withdrawn during the push.
            hold_for_forge(db, row, pull)


def _can_be_followed(context: RoundContext, request: MergeRequest) -> bool:
    """One that `gh` has opened is taken over, since the follower looks before it opens one."""
    town, rig, settings, env = context.town, context.rig, context.settings, context.env(request)
    if settings.refinery.pr_command:
        return False
    try:
        place = locate(town, rig, settings.forge, env)
        if place.kind == "github" and shutil.which("gh", path=env.get("PATH")):
            # A rig is followed in one repository, and each task may have another `GH_REPO`.
            if place.remotes.chosen_for_gh:
                return False
            connect(town, rig, settings.forge, env)
    except NoForge:
        return bool(settings.forge.kind or settings.forge.url)  # The follower says what is amiss.
    except ForgeError:  # An old `gh` works, but cannot hand over its token.
        return bool(settings.forge.token_command)
    return True


def _closed_one(context: RoundContext, request: MergeRequest) -> PullRequest | None:
    """Return the closed pull request whose work this carries on. It may have been reopened."""
    with reading(context.town) as db:
        closed = db.get(PullRequest, request.task_id or request.id)
        last = closed and db.need(MergeRequest, closed.request_id)
    return closed if last and is_ancestor(context.repo, last.commit, request.commit) else None


def _opening(db: Db, request: MergeRequest, branch: str) -> PullRequest:
    """Record that a pull request is to be opened. What a closed one has handled stays handled."""
    key = request.task_id or request.id
    closed = db.get(PullRequest, key)
    pull = PullRequest(
        id=key,
        rig=request.rig,
        branch=branch,
        base=request.target,
        request_id=request.id,
        head=request.commit,
        head_since=time.time(),
    )
    if closed and closed.branch == branch:
        pull.number, pull.handled = closed.number, closed.handled
        pull.others_commits = closed.others_commits
    return db.merge(pull)


def _publish_by_command(
    context: RoundContext, request: MergeRequest, pull: PullRequest | None
) -> None:
    if pull and not update_branch(context, request, pull):
        return
    if not pull and request.pull_request and request.submitted_commit:
        # Commits were left out, perhaps since it was opened.
        push_request(context, request, request.branch)
    address = pull.url if pull else request.pull_request or open_by_command(context, request)
    if address:  # Saved on its own, so that it is kept even if the request was withdrawn meanwhile.
        with writing(context.town) as db:
            row = db.need(MergeRequest, request.id)
            row.pull_request, row.opening_pull_request = address, False
            if stored := pull_for(db, row):
                stored.request_id, stored.head = row.id, row.commit
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        if address:
            mark_held(db, row, f"its pull request is open: {address}", f"gt mq status {row.id}")
        else:
            reason = "the Refinery ended while it opened the pull request; retry if there is none"
            mark_held(db, row, reason, f"gt mq retry {row.id}")
