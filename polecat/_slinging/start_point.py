"""The commit that a new task starts from, and how that differs from what the person sees."""

import shlex
from pathlib import Path

from gastown._core.console.text import plural
from gastown._core.errors import Conflict, GtError, NotFound
from gastown._core.rigs.lookup import rig_of_checkout
from gastown._core.rigs.private_repo import bring_in, find_in_polecats
from gastown._core.rigs.repo import fetch, target_ref
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import (
    checkout_root,
    current_branch,
    git,
    is_ancestor,
    resolve_commit,
    snapshot_commit,
    try_git,
    uncommitted_files,
)
from gastown._core.town import Town
from polecat._slinging.target import Target


def persons_checkout(town: Town, rig: Rig) -> Path | None:
    """Return the checkout of this rig that the caller is in, or else the one it was added from."""
    here = checkout_root(town.caller.folder)
    if here and (here.is_relative_to(town.rig_dir(rig.name)) or rig_of_checkout([rig], here)):
        return here
    return Path(rig.url) if rig.local and Path(rig.url).is_dir() else None


def callers_subfolder(town: Town, checkout: Path | None) -> str | None:
    """Return the folder of the checkout that the caller is in, unless that is its top."""
    here = town.caller.folder
    return str(here.relative_to(checkout)) if checkout and checkout in here.parents else None


def choose_base(
    town: Town, rig: Rig, checkout: Path | None, revision: str | None, include_dirty: bool
) -> str | None:
    """Fetch the starting commit into the rig's repository and return it. None means the target."""
    repo = town.repo(rig.name)
    if include_dirty:
        if not checkout:
            raise GtError(
                "cannot include uncommitted changes: this is not a checkout of the rig",
                "Run it in the checkout that has them.",
            )
        if revision and resolve_commit(checkout, revision) != resolve_commit(checkout, "HEAD"):
            raise GtError(
                "--include-dirty starts from HEAD, so it takes no other --base", "Drop one."
            )
        dirty = uncommitted_files(checkout)
        revision = snapshot_commit(checkout, "Include uncommitted changes") if dirty else "HEAD"
    if not revision:
        return None
    if checkout and (commit := resolve_commit(checkout, revision)):
        bring_in(repo, checkout, commit)
        return commit
    fetch(repo, "origin")
    if commit := resolve_commit(repo, f"origin/{revision}") or resolve_commit(repo, revision):
        return commit
    if commit := find_in_polecats(town, rig.name, revision):
        return commit
    raise NotFound(
        f"cannot start from '{revision}': the rig {rig.name} has no such commit",
        "Give a branch, a tag or a commit id.",
    )


def asked_commits(rig: Rig, checkout: Path, base: str, target: str, dirty: bool) -> list[str]:
    """Return the commits of `base` that the person means to land with the task.

    They are their uncommitted changes, and what they have committed to the target but not pushed.
    """
    head = resolve_commit(checkout, "HEAD")
    asked, below = ([base], head) if dirty and base != head else ([], base)
    if below and not rig.local and is_ancestor(checkout, below, f"refs/heads/{target}"):
        asked += git(checkout, "rev-list", below, "--not", "--remotes").split()
    return asked


def check_base_fits(town: Town, rig: Rig, base: str, target: str) -> None:
    repo = town.repo(rig.name)
    # In a shallow repository, the commit that they share may just not be there.
    if not (
        (repo / "shallow").exists() or try_git(repo, "merge-base", base, target_ref(target)).ok
    ):
        raise Conflict(
            f"cannot start from {base[:9]}: it shares no history with {target}",
            "Name the branch that the work is for with --target.",
        )


def on_another_branch(town: Town, rig: Rig, checkout: Path, target: Target) -> list[str]:
    """If the person is on another branch than the target, say how to choose theirs."""
    branch = current_branch(checkout)
    if branch in (None, target.branch) or checkout.is_relative_to(town.rig_dir(rig.name)):
        return []
    choice = f"`--target {shlex.quote(str(branch))}` starts a task from yours, and lands it there"
    if target.branches and branch not in target.branches:
        choice += ", once you have pushed it"
    return [f"Warning: {checkout} is on {branch}, but this is for {target.branch}. {choice}."]


def what_is_missing(
    town: Town, rig: Rig, checkout: Path, target: str, head: str | None, base: str | None
) -> list[str]:
    """Warnings for work in the person's checkout that the polecat does not have.

    Starting from that work is advised only on the target. Elsewhere it would merge another branch.
    `head` is the checkout's commit from before the spawn, since other work may land during that.
    """
    branch, warnings = current_branch(checkout), []
    if files := uncommitted_files(checkout):
        warnings.append(
            f"Warning: the uncommitted changes in {checkout} ({plural(len(files), 'file')}) are not"
            " in the polecat's sandbox." + " --include-dirty brings them." * (branch == target)
        )
    is_on_target = branch in (target, None)
    if is_on_target and head and base and not is_ancestor(town.repo(rig.name), head, base):
        advice = "--base HEAD starts from them." if branch else "Give them a branch for --target."
        warnings.append(
            f"Warning: your {branch or 'HEAD'} has commits that are not in the polecat's sandbox."
            f" {advice}"
        )
    return warnings
