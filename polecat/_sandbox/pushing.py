"""Pushes a polecat's commit from the rig's repository, where no agent has changed the remotes."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gastown._core.console.text import last_lines
from gastown._core.errors import Conflict, GtError
from gastown._core.rigs.pushing import push_options
from gastown._core.rigs.repo import target_ref
from gastown._core.rigs.targets.source import Unreachable, branches_at
from gastown._core.store.tables.polecats import Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import (
    NETWORK_TIMEOUT,
    current_branch,
    error_summary,
    git,
    read_ref,
    try_git,
)
from polecat._sandbox.branch_room import branch_in_the_way

Env = Mapping[str, str] | None

_LEAVE_IT = "or `gt done --status DEFERRED` to leave it."
# As an alias, a hook gets the variables that git gives it, and needs no `#!` line. `git hook run`
# passes it no input before git 2.40.
_RUN_HOOK = ("-c", 'alias.gt-hook=!exec "$@" #', "gt-hook")


def run_pre_push(
    rig_repo: Path, rig: Rig, sandbox: Path, commit: str, branch: str, env: Env
) -> None:
    """Run the sandbox's pre-push hook as a push to the rig's origin would. Raise if it refuses."""
    if refusal := pre_push_refusal(rig_repo, rig, sandbox, commit, branch, env):
        raise Conflict(
            f"cannot finish: {refusal}",
            f"Mend what it found, commit and run `gt done` again, {_LEAVE_IT}",
        )


def pre_push_refusal(
    rig_repo: Path, rig: Rig, sandbox: Path, commit: str, branch: str, env: Env
) -> str:
    """Run a worktree's pre-push hook with no push. Return what it said if it refused, or ""."""
    hook = sandbox / git(sandbox, "rev-parse", "--git-path", "hooks/pre-push", env=env)
    if not (hook.is_file() and os.access(hook, os.X_OK)):
        return ""
    local = f"refs/heads/{name}" if (name := current_branch(sandbox)) else "HEAD"
    pushed_before = read_ref(rig_repo, target_ref(branch)) or "0" * len(commit)
    ran = try_git(
        sandbox,
        *(*_RUN_HOOK, hook, "origin", rig.url),
        stdin=f"{local} {commit} refs/heads/{branch} {pushed_before}\n",
        env=env,
        extra_env={"GIT_LFS_SKIP_PUSH": "1"},  # The rig's repository sends the objects.
        timeout=NETWORK_TIMEOUT,
    )
    said = last_lines(f"{ran.stdout.decode(errors='replace')}{ran.stderr}", 30)
    return "" if ran.ok else f"the pre-push hook refused (exit {ran.code})\n{said}".rstrip()


def push_branch(rig_repo: Path, rig: Rig, commit: str, polecat: Polecat, env: Env) -> None:
    branch = polecat.branch
    # Forced, since the branch is this polecat's alone and it may have rewritten its history.
    push = ("push", *push_options(rig), "origin", f"+{commit}:refs/heads/{branch}")
    pushed = try_git(rig_repo, *push, env=env, timeout=NETWORK_TIMEOUT)
    if not pushed.ok:
        prefix = branch.rpartition("/")[0].removesuffix(polecat.name)
        with suppress(Unreachable):
            branches = branches_at(rig_repo, rig.url, env)
            if fault := branch_in_the_way(rig, branches, prefix, polecat.name):
                raise fault
        raise GtError(
            f"cannot push to {rig.url}: {error_summary(pushed)}",
            f"Run `gt done` again once that is mended, {_LEAVE_IT}",
        )
