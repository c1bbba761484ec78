"""Lands a commit in the person's own checkout, without touching their uncommitted work.

None of the checkout's hooks run, since they could do anything to it while its owner is away.
"""

import shlex
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.system.git import (
    NETWORK_TIMEOUT,
    NO_HOOKS,
    error_summary,
    git,
    resolve_commit,
    try_git,
    uncommitted_files,
)
from gastown._core.system.run import Result
from refinery._queue.context import Obstacle, Refused, RoundContext

_FILES_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "`git am`",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisect",
}
_REFS_UNDER_WAY = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
"""These are no files where a repository keeps its refs in a reftable."""
_FETCH = (
    *(*NO_HOOKS, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head"),
    *("--no-recurse-submodules", "--no-auto-maintenance", "--no-prune", "--"),
)


def fetch_into_checkout(context: RoundContext, wanted: str, env: dict[str, str]) -> None:
    """Give the person's checkout a commit of the rig's, and no ref to it."""
    git(Path(context.rig.url), *_FETCH, context.repo, wanted, env=env, timeout=NETWORK_TIMEOUT)


def land_in_checkout(
    context: RoundContext, pinned: str, candidate: str, env: dict[str, str]
) -> None:
    """Fast-forward the target unless it has moved. `pinned` is the rig's ref to the candidate."""
    checkout, ref = Path(context.rig.url), f"refs/heads/{context.branch}"
    # After a rename, `master` may be kept as another name for `main`, which is checked out.
    ref = try_git(checkout, "symbolic-ref", "--quiet", ref).text or ref
    fetch_into_checkout(context, pinned, env)
    holder = _worktree_on(checkout, ref)
    if holder and not (holder / ".git").exists():
        raise Obstacle(
            f"cannot land in {holder}: that worktree has {context.branch} checked out, and is gone",
            "If you moved it, run `git worktree repair` in it. If you deleted it, run"
            f" `git -C {shlex.quote(str(checkout))} worktree prune`.",
            f"git -C {shlex.quote(str(checkout))} worktree list",
        )
    if holder:
        _check_no_operation_under_way(holder)
        _check_no_overlap(context, holder, candidate)
    # A fast-forward would bring back a commit that they have just reset away.
    if resolve_commit(checkout, ref) != context.target or holder != _worktree_on(checkout, ref):
        return
    if holder:
        careful = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--quiet")
        merge = (*NO_HOOKS, "merge", *careful, candidate)
        moved = try_git(holder, *merge, env=env, timeout=NETWORK_TIMEOUT)
        if not moved.ok:
            raise _refusal(holder, moved)
        return
    # Unlike `update-ref`, a fetch refuses a branch that is being rebased or bisected.
    fetch = (*_FETCH, str(context.repo), f"{pinned}:{ref}")
    moved = try_git(checkout, *fetch, env=env, timeout=NETWORK_TIMEOUT)
    if not moved.ok:
        _check_no_operation_under_way(checkout)
        raise Obstacle(
            f"cannot move {context.branch} in {checkout}: {error_summary(moved)}",
            "Finish any rebase or bisect of that branch.",
            _status_of(checkout),
        )


def _worktree_on(checkout: Path, ref: str) -> Path | None:
    for entry in git(checkout, "worktree", "list", "--porcelain", "-z").split("\0\0"):
        lines = entry.split("\0")
        if f"branch {ref}" in lines:
            return Path(lines[0].removeprefix("worktree "))
    return None


def _check_no_operation_under_way(holder: Path) -> None:
    admin = Path(git(holder, "rev-parse", "--absolute-git-dir"))
    under_way = [what for ref, what in _REFS_UNDER_WAY.items() if resolve_commit(holder, ref)]
    under_way += [what for name, what in _FILES_UNDER_WAY.items() if (admin / name).exists()]
    if under_way:
        raise Obstacle(
            f"cannot land in {holder}: a {under_way[0]} is under way there",
            "Finish or abort it.",
            _status_of(holder),
        )


def _check_no_overlap(context: RoundContext, holder: Path, candidate: str) -> None:
    """Refuse to land over uncommitted changes. Git alone would restore a locally deleted file."""
    listing = git(context.repo, "diff-tree", "-r", "-z", "--name-only", context.target, candidate)
    if both := sorted(set(listing.split("\0")).intersection(uncommitted_files(holder))):
        raise _in_the_way(holder, both)


def _refusal(holder: Path, merge: Result) -> GtError:
    if files := [line.strip() for line in merge.stderr.splitlines() if line.startswith("\t")]:
        return _in_the_way(holder, files)
    return Obstacle(
        f"cannot land in {holder}: {error_summary(merge)}",
        "See `git status` there.",
        _status_of(holder),
    )


def _in_the_way(holder: Path, files: list[str]) -> Refused:
    more = f" and {len(files) - 10} more" if len(files) > 10 else ""
    return Refused(
        "files",
        f"cannot land in {holder}: it would overwrite your unsaved {', '.join(files[:10])}{more}",
        "Commit, stash or move what is in the way.",
        _status_of(holder),
    )


def _status_of(checkout: Path) -> str:
    return f"git -C {shlex.quote(str(checkout))} status"
