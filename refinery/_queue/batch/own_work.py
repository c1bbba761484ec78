"""Lets only a request's own commits land, and those that the person has asked for.

A *stranger* is any other commit that would come along, unless the target has its change already.
This comes before every gate, whose advice to an agent would take the strangers for its work.
"""

from gastown._core.console.text import one_line, plural
from gastown._core.rigs.repo import pin
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.system.git import NETWORK_TIMEOUT, contains_change, git, is_ancestor, try_git
from polecat._provenance.commits import Commit, list_commits
from polecat._provenance.foreign import Sorted, sort_commits
from polecat._state.requests import task_of
from polecat._state.stacks import requeue
from refinery._queue.batch.worktree import Conflict, Worktree
from refinery._queue.context import RoundContext
from refinery._queue.outcomes import mark_conflict, mark_held, mark_unmergeable, still_due

_SQUASHES_TRIED, _EDITS_TRIED = 20, 10
_NAMED_IN_REASON, _NAMED_IN_MAIL = 5, 50


def keep_to_own_work(
    context: RoundContext, worktree: Worktree, request: MergeRequest, *, is_first: bool
) -> MergeRequest | None:
    """Return the request with nothing foreign in it, or None if it cannot go on now."""
    commits = sort_commits(context.town, request, context.target)
    if not (commits.foreign or _is_behind_its_stack(context, request)):
        return request
    if not is_first:  # Its strangers may be the work of a request that is about to land.
        return None
    strangers = _strangers(context, request, commits)
    if strangers and not request.own_only:
        _hold(context, request, strangers)
        return None
    work = [commit.id for commit in commits.own if not commit.is_merge]
    if not work:
        mark_unmergeable(context, request, "it has no commits of its own")
        return None
    try:
        _check_merges_add_nothing(context, commits.own)
        return _replace_commit(context, request, worktree.replay(work, context.target))
    except Conflict as conflict:
        if not (strangers or commits.has_dropped):
            return request  # They are harmless, and a merge may succeed where this did not.
        advice = (
            f"Its history has commits that must not reach {context.branch}, so do not merge or"
            f" rebase it. Run `git reset --hard origin/{context.branch}`, then"
            f" `git cherry-pick {' '.join(name[:12] for name in work)}`. Resolve the conflicts"
            f" without bringing anything else back. The earlier result is {request.commit[:12]}."
        )
        mark_conflict(context, request, conflict.files, advice)
        return None


def requeue_if_strangers_changed(context: RoundContext, held: MergeRequest) -> bool:
    """Queue a held request again, and return True, if the target's move has changed its case.

    The strangers that held it may have landed, or its open pull request may have gained some, or
    the pull request that it is stacked on may have been reworked.
    """
    if not (held.strangers or held.pull_request):
        return False
    commits = sort_commits(context.town, held, context.target)
    strangers = _strangers(context, held, commits) if commits.foreign else {}
    must_move = held.waits_for and (
        (commits.has_dropped and commits.stack_below) or _is_behind_its_stack(context, held)
    )
    if {commit.id for commit in strangers} == set(held.strangers) and not must_move:
        return False
    with writing(context.town) as db:
        row = db.need(MergeRequest, held.id)
        if row.status == RequestStatus.HELD:
            row.strangers = []
            requeue(db, row, f"{row.target} has changed under it")
    return True


def _is_behind_its_stack(context: RoundContext, request: MergeRequest) -> bool:
    with reading(context.town) as db:
        task = task_of(db, request)
    is_new = task and task.stacked_on and request.onto != context.target
    return bool(is_new) and not is_ancestor(context.repo, context.target, request.commit)


def _strangers(context: RoundContext, request: MergeRequest, commits: Sorted) -> dict[Commit, str]:
    """Return the foreign commits, without those that were rebased or squashed onto the target."""
    span = f"{context.target}...{request.commit}"
    unmatched = ("rev-list", "--right-only", "--cherry-pick", span)
    left = set(git(context.repo, *unmatched, timeout=NETWORK_TIMEOUT).split())
    left -= commits.stack_below
    waiting = [commit for commit in commits.foreign if commit.id in left]
    for commit in waiting[::-1][:_SQUASHES_TRIED]:
        if commit.id in left and _was_squashed(context, commit):
            left -= {each.id for each in list_commits(context.repo, [commit.id], [context.target])}
    return {
        commit: source
        for commit, source in commits.foreign.items()
        if commit.id in left and (not commit.is_merge or _changed_by_merge(context, commit))
    }


def _was_squashed(context: RoundContext, commit: Commit) -> bool:
    """Whether a commit of the target made all the changes of this one and of those before it."""
    repo, span = context.repo, f"{context.target}...{commit.id}"
    files = try_git(repo, "diff", "--name-only", "--no-renames", "-z", span).text.split("\0")[:-1]
    if not files:
        return False
    # Later edits to the same lines can hide a squash, so the first commits to touch a file count.
    walk = ("--literal-pathspecs", "rev-list", "--first-parent", "--reverse")
    edits = git(repo, *walk, f"{commit.id}..{context.target}", "--", files[0]).split()
    places = [context.target, *edits[:_EDITS_TRIED]] if edits else []
    return any(contains_change(repo, place, commit.id) for place in places)


def _check_merges_add_nothing(context: RoundContext, commits: list[Commit]) -> None:
    """Raise `Conflict` if a merge has changes of its own, which copying the commits would lose."""
    for commit in commits:
        if commit.is_merge and (files := _changed_by_merge(context, commit)):
            raise Conflict(files)


def _changed_by_merge(context: RoundContext, merge: Commit) -> list[str]:
    """Return the files in which a merge differs from what git would have made by itself."""
    show = ("show", "--remerge-diff", "--no-show-signature", "--format=", "--name-only", "-z")
    return list(filter(None, git(context.repo, *show, merge.id).split("\0")))


def _replace_commit(context: RoundContext, request: MergeRequest, commit: str) -> MergeRequest:
    pin(context.repo, f"replayed/{request.id}", commit)
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        row.submitted_commit = row.submitted_commit or row.commit
        row.commit, row.strangers = commit, []
    return row


def _hold(context: RoundContext, request: MergeRequest, strangers: dict[Commit, str]) -> None:
    named = [f"{c.id[:9]} {one_line(c.subject, 50)} ({source})" for c, source in strangers.items()]
    command = f"gt mq approve {request.id} --own-only"
    more = f" and {len(named) - _NAMED_IN_REASON} more" if len(named) > _NAMED_IN_REASON else ""
    reason = (
        f"it would also put {plural(len(named), 'commit')} on {context.branch} that you did not ask"
        f" for: {', '.join(named[:_NAMED_IN_REASON])}{more}. `{command}` lands only its own"
        f" commits, and `gt mq approve {request.id}` lands them all"
    )
    with writing(context.town) as db:
        (row,) = still_due(db, [request])
        row.strangers, row.candidate = [commit.id for commit in strangers], None
        mark_held(db, row, reason, command, "\n".join(named[:_NAMED_IN_MAIL]) if more else "")
