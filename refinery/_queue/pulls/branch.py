"""Reads and moves a pull request's branch, which other people may push to as well."""

from collections.abc import Mapping
from pathlib import Path

from gastown._core.rigs.lfs import send_objects
from gastown._core.rigs.remotes import remotes_of
from gastown._core.rigs.repo import NoSuchBranch, fetch_published, pin, target_ref
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from polecat._provenance.commits import Commit, list_commits, originals_of
from polecat._state.pulls import accept_commits
from polecat._state.requests import requests_of
from refinery._queue.batch.worktree import Conflict, Worktree
from refinery._queue.context import RoundContext
from refinery._queue.landing.checkout import fetch_into_checkout
from refinery._queue.landing.push import push
from refinery._queue.outcomes import mark_conflict, still_due


def fetch_tip(
    town: Town, rig: Rig, settings: ForgeSettings, pull: PullRequest, env: Mapping[str, str]
) -> str | None:
    """Return the commit of its branch, or None if that is gone."""
    url = remotes_of(town, rig, settings, env).push
    try:
        return fetch_published(town, rig, url, pull.branch, f"refs/gt/pulls/{pull.id}", env)
    except NoSuchBranch:
        return None


def others_commits(town: Town, pull: PullRequest, tip: str) -> list[Commit]:
    """Return the commits up to `tip` that gt did not push."""
    repo, target = town.repo(pull.rig), target_ref(pull.base)
    with reading(town) as db:
        requests = [*requests_of(db, pull.id), db.need(MergeRequest, pull.request_id)]
    tips = {pull.head, *(r.commit for r in requests), *(r.submitted_commit for r in requests)}
    known = {commit.id for commit in list_commits(repo, filter(None, tips), [target])}
    ours = known - set(pull.others_commits)
    return [commit for commit in list_commits(repo, [tip], [target]) if commit.id not in ours]


def push_request(
    context: RoundContext, request: MergeRequest, branch: str, over: str | None = None
) -> None:
    """Push a request's commit. With `over`, replace that commit, unless the branch has moved on."""
    rig, env = context.rig, context.env(request)
    source, hint = Path(rig.url) if rig.local else context.repo, "Check what the remote allows."
    if rig.local:
        fetch_into_checkout(context, request.commit, env)
    send_objects(context.repo, rig, context.target, request.commit, env, onward=True)
    # A polecat's branch may still have the commits that were left out. The person's is theirs.
    force = bool(request.submitted_commit and request.worker != "mayor") and over is None
    push(context, source, request.commit, branch, env, hint, force=force, over=over)


def update_branch(context: RoundContext, request: MergeRequest, pull: PullRequest) -> bool:
    """Put a request that has passed on the branch.

    If it lacks what others have pushed, merge that in and return False: the gates come first.
    """
    tip = fetch_tip(context.town, context.rig, context.settings.forge, pull, context.env(request))
    if tip == request.commit:
        return True
    if tip and (missing := _missing(context, request, others_commits(context.town, pull, tip))):
        _merge_in(context, request, pull, tip, missing)
        return False
    # An empty lease means that the branch must not exist.
    push_request(context, request, pull.branch, (tip or "") if request.task_id else None)
    return True


def _missing(context: RoundContext, request: MergeRequest, theirs: list[Commit]) -> list[Commit]:
    history = list_commits(context.repo, [request.commit], [context.target])
    kept = {commit.id for commit in history}
    if request.submitted_commit:  # The Refinery copies commits in order to leave strangers out.
        kept |= {*originals_of(theirs, history), *(c.id for c in theirs if c.is_merge)}
    return [commit for commit in theirs if commit.id not in kept]


def _merge_in(
    context: RoundContext, request: MergeRequest, pull: PullRequest, tip: str, theirs: list[Commit]
) -> None:
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        accept_commits(db, db.need(PullRequest, pull.id), row, {c.id: c.subject for c in theirs})
    message = f"Merge what was pushed to {pull.branch}"
    try:
        merged = Worktree(context, context.env(request)).join(request.commit, tip, message)
    except Conflict as conflict:
        advice = (
            f"Someone else has pushed to the pull request. Run `git merge {tip}` and resolve the"
            " conflicts, keeping their change. Do not amend, rebase or squash their commits."
        )
        mark_conflict(context, request, conflict.files, advice, against=pull.branch)
        return
    pin(context.repo, f"replayed/{request.id}", merged)
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        row.submitted_commit = row.submitted_commit or row.commit
        row.commit, row.candidate = merged, None
