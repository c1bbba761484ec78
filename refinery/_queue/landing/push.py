"""Moves the target to the very commit that passed, never by force."""

from collections.abc import Sequence
from pathlib import Path

from gastown._core.console.text import one_line
from gastown._core.environments.tokens import withheld_tokens
from gastown._core.errors import GtError
from gastown._core.rigs.borrowers import refresh_refs
from gastown._core.rigs.lfs import send_objects
from gastown._core.rigs.repo import fetch_target, target_ref
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.git import (
    NETWORK_TIMEOUT,
    NO_HOOKS,
    error_summary,
    git,
    is_ancestor,
    try_git,
)
from polecat._sandbox.pushing import pre_push_refusal
from refinery._queue.batch.worktree import Worktree
from refinery._queue.context import Refused, RoundContext
from refinery._queue.landing.checkout import land_in_checkout


def candidate_pin(request: MergeRequest) -> str:
    return f"candidates/{request.id}"


def land(context: RoundContext, requests: Sequence[MergeRequest]) -> bool:
    """Land the requests' candidate. Return False if someone else moved the target first."""
    town, rig, env, last = context.town, context.rig, context.env(requests[0]), requests[-1]
    branch, candidate = context.branch, str(last.candidate)
    # Git would take a push onto a target that was rewound, and bring back what was dropped.
    if fetch_target(town, rig, branch, env) != context.target:
        return False
    send_objects(context.repo, rig, context.target, candidate, env)
    failure = None
    try:
        if rig.local:
            land_in_checkout(context, f"refs/gt/{candidate_pin(last)}", candidate, env)
        else:
            hint = "If the branch is protected, run"
            hint += f" `gt config set refinery.mode pr --rig {rig.name}`."
            push(context, context.repo, candidate, branch, env, hint)
            refresh_refs(town, rig.name, branch)
            return True
    except GtError as error:
        failure = error
    # A push can succeed and still report a failure.
    if fetch_target(town, rig, branch, env) == context.target:
        raise failure or GtError(f"cannot move {branch}: it was switched or put back meanwhile")
    return is_ancestor(context.repo, candidate, target_ref(branch))


def push(
    context: RoundContext,
    source: Path,
    commit: str,
    branch: str,
    env: dict[str, str],
    hint: str,
    *,
    force: bool = False,
    over: str | None = None,
) -> None:
    """Push to the `origin` of `source`, which is the rig's repository or the person's checkout.

    The pre-push hook looks at files, so it runs apart, in a dry run from the Refinery's worktree.
    With `over`, it replaces that commit and no other.
    """
    lease = [] if over is None else [f"--force-with-lease=refs/heads/{branch}:{over}"]
    refspec = f"{'+' if force else ''}{commit}:refs/heads/{branch}"
    worktree = Worktree(context, env)

    def run(where: Path, env: dict[str, str], *command: str) -> None:
        args = (*command, *lease, "--no-follow-tags", "--no-recurse-submodules", "origin", refspec)
        pushed = try_git(where, *args, env=env, timeout=NETWORK_TIMEOUT)
        if "failed to push some refs" in pushed.stderr and not pushed.ok:
            cause = error_summary(pushed)
            raise Refused("push", f"the push to {branch} was rejected: {cause}", hint)
        if not pushed.ok:
            raise GtError(
                f"cannot push to {branch}: {error_summary(pushed)}",
                "Check the network, and that git can push without a prompt.",
            )

    same_remote = () if source == context.repo else ("-c", f"remote.origin.pushurl={_url(source)}")
    dry_run = (*same_remote, "push", "--dry-run")
    sent = {"GIT_LFS_SKIP_PUSH": "1"}  # The rig's repository has sent the LFS objects.

    def run_hook() -> None:
        where, hooks_env = worktree.path, worktree.run_env
        # A dry run may need the forge's token, and would hand it to the hook.
        if not withheld_tokens(env, context.settings):
            run(where, hooks_env | sent, *dry_run)
        elif said := pre_push_refusal(context.repo, context.rig, where, commit, branch, hooks_env):
            raise Refused("push", f"cannot push to {branch}: {one_line(said, 400)}", hint)

    worktree.before_push(commit, run_hook)
    run(source, env, *NO_HOOKS, "push")


def _url(checkout: Path) -> str:
    url = git(checkout, "remote", "get-url", "--push", "origin")
    return str(checkout / url) if url.startswith(".") else url
