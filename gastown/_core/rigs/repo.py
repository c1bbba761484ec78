"""A rig's bare repository, which only gt writes to, and the worktrees of any repository."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.rigs.borrowers import polecat_repos, refresh_refs
from gastown._core.rigs.partial import partial_source, take_present_objects
from gastown._core.rigs.remotes import NoForge, remotes_of
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import locked
from gastown._core.system.git import (
    NETWORK_TIMEOUT,
    NO_HOOKS,
    error_summary,
    git,
    read_ref,
    resolve_commit,
    try_git,
)
from gastown._core.system.removal import remove_tree
from gastown._core.town import Town

_FETCH = (
    *("fetch", "--quiet", "--no-recurse-submodules"),
    *("--no-auto-maintenance", "--no-write-fetch-head"),
)
_NAMES_CLASH = re.compile(r"exists; cannot create|git remote prune")
"""Older gits name the ref in the way. Newer ones only advise a prune."""
_latest_fetch: dict[tuple[Path, str], tuple[float, str]] = {}
"""For each target, when this process last began a fetch that succeeded, and what it found."""


class NoSuchBranch(GtError):
    """The source answered, and does not have the branch that was asked for."""


class CannotFetch(GtError):
    """The source did not answer, or refused."""


def repo_lock(repo: Path) -> AbstractContextManager[None]:
    """Lock the repository. Fetches and changes to its list of worktrees fail if they overlap."""
    return locked(repo / "gt.lock", wait=NETWORK_TIMEOUT, what="the rig's repository")


def target_ref(branch: str) -> str:
    return f"refs/remotes/origin/{branch}"


def fetch(repo: Path, source: str, *refspecs: str, env: Mapping[str, str] | None = None) -> None:
    args = (*_FETCH, "--update-shallow", "--", source, *refspecs)
    with repo_lock(repo):
        if clone := partial_source(repo, source):
            take_present_objects(repo, clone, refspecs, env)
        fetched = try_git(repo, *args, env=env, timeout=NETWORK_TIMEOUT)
        # What is known of a deleted branch `release` keeps `release/2` from being stored.
        if source == "origin" and _NAMES_CLASH.search(fetched.stderr):
            try_git(repo, "remote", "prune", "origin", env=env, timeout=NETWORK_TIMEOUT)
            fetched = try_git(repo, *args, env=env, timeout=NETWORK_TIMEOUT)
    if "couldn't find remote ref" in fetched.stderr:
        raise NoSuchBranch(f"cannot fetch from {source}: {error_summary(fetched)}")
    if not fetched.ok:
        raise CannotFetch(
            f"cannot fetch from {source}: {error_summary(fetched)}",
            "Check the address, the network, and that git can reach it without a prompt.",
        )


def fetch_target(
    town: Town, rig: Rig, branch: str, env: Mapping[str, str] | None = None, *, max_age: float = 0.0
) -> str:
    """Fetch a target branch and return its commit.

    Threads share fetches: one that began at most `max_age` seconds before this call is used instead
    of a new one.
    """
    follow_source(town, rig)
    repo, since = town.repo(rig.name), time.monotonic() - max_age
    with locked(repo / "gt-fetching", wait=NETWORK_TIMEOUT, what="the rig's target"):
        began_at, commit = _latest_fetch.get((repo, branch), (since, ""))
        if began_at <= since:
            began_at = time.monotonic()
            if url := published_source(town, rig, env):
                fetch_published(town, rig, url, branch, target_ref(branch), env)
            else:
                fetch(repo, "origin", f"+refs/heads/{branch}:{target_ref(branch)}", env=env)
            commit = known_target(town, rig, branch)
            _latest_fetch[repo, branch] = began_at, commit
            refresh_refs(town, rig.name, branch)
    return commit


def published_source(town: Town, rig: Rig, env: Mapping[str, str] | None) -> str | None:
    """Return where a rig's pull requests belong, if it opens any and that is not its own source.

    Targets then come from there, since a checkout or a fork may be ahead of it or behind.
    """
    if not (rig.local or rig.checkout):
        return None
    settings = last_good_settings(town, rig.name)[0]
    if settings.refinery.effective_mode == "pr":
        with suppress(NoForge):
            remotes = remotes_of(town, rig, settings.forge, os.environ if env is None else env)
            url = remotes.push if remotes.chosen_for_gh else remotes.base
            return url if url != rig.url else None
    return None


def fetch_published(
    town: Town, rig: Rig, url: str, branch: str, ref: str, env: Mapping[str, str] | None
) -> str:
    """Fetch a branch from one of the rig's `Remotes` into `ref`, and return its commit.

    It goes through the person's checkout, whose settings may hold the login. No ref moves there.
    """
    repo, wanted = town.repo(rig.name), f"refs/heads/{branch}"
    where, shown = Path(rig.url) if rig.local else repo, re.sub(r"//[^/]*@", "//", url)

    def ask(*args: str) -> str:
        answer = try_git(
            where, *NO_HOOKS, *args, "--", url, wanted, env=env, timeout=NETWORK_TIMEOUT
        )
        if not answer.ok:
            raise CannotFetch(
                f"cannot fetch from {shown}: {error_summary(answer).replace(url, shown)}",
                "Check the address, the network, and that git can reach it without a prompt.",
            )
        return answer.text

    if not (found := re.search(rf"(?m)^(\w+)\t{re.escape(wanted)}$", ask("ls-remote"))):
        raise NoSuchBranch(f"{shown} has no branch {branch}", "Push it there first.")
    if (tip := found[1]) != read_ref(repo, ref):
        if not resolve_commit(repo, tip):
            ask(*_FETCH, "--no-tags", "--no-prune")
            if rig.local:
                fetch(repo, rig.url, tip, env=env)
        with repo_lock(repo):
            git(repo, "update-ref", ref, tip)
    return tip


def follow_source(town: Town, rig: Rig) -> None:
    """If the rig was given another source, make that the `origin` of its repositories."""
    if not rig.source_changed:
        return
    repo = town.repo(rig.name)
    with repo_lock(repo):
        with reading(town) as db:
            url = db.need(Rig, rig.name).url
        old = git(repo, "config", "remote.origin.url")
        # A polecat that has chosen another origin keeps it, and one may be removed meanwhile.
        for private in polecat_repos(town, rig.name):
            if try_git(private, "config", "remote.origin.url").text == old:
                try_git(private, "config", "--", "remote.origin.url", url)
        git(repo, "config", "--", "remote.origin.url", url)
        with writing(town) as db:
            stored = db.need(Rig, rig.name)
            rig.source_changed = stored.source_changed = stored.url != url


def known_target(town: Town, rig: Rig, branch: str) -> str:
    """Return a target's commit as it was last fetched."""
    if commit := resolve_commit(town.repo(rig.name), target_ref(branch)):
        return commit
    raise GtError(f"the rig {rig.name} has no branch '{branch}'", "Check it with `gt doctor`.")


def pin(repo: Path, name: str, commit: str) -> None:
    """Give a commit a ref under refs/gt/, so that `git gc` keeps it."""
    git(repo, "update-ref", f"refs/gt/{name}", commit)


def forget_worktree(repo: Path, path: Path) -> None:
    """Drop git's record of one deleted worktree. `worktree prune` would drop others' too."""
    # The record is moved aside first, because a half-deleted one could not be found again.
    aside = repo / "gt-forgotten"
    with repo_lock(repo):
        remove_tree(aside)
        for pointer in list(repo.glob("worktrees/*/gitdir")):
            recorded = pointer.parent / os.fsdecode(pointer.read_bytes()).rstrip("\n")
            if os.path.normpath(recorded) == str(path / ".git"):
                remove_tree(pointer.parent.rename(aside))


def exclude(repo: Path, paths: Iterable[str]) -> None:
    """Have git ignore these exact paths in every worktree, with no change to the project."""
    escape = str.maketrans({character: f"\\{character}" for character in "\\*?[ "})
    patterns = [os.fsencode(f"/{path.translate(escape)}") for path in paths]
    if not patterns:
        return
    file = repo / "info" / "exclude"
    with repo_lock(repo):
        file.parent.mkdir(exist_ok=True)
        with file.open("a+b") as stream:
            stream.seek(0)
            known = stream.read().splitlines()
            stream.writelines(pattern + b"\n" for pattern in patterns if pattern not in known)
