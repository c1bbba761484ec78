"""Keeps a rig's repository small and quick, without deleting what is borrowed from it."""

import tempfile
from pathlib import Path

from gastown._core.rigs.borrowers import polecat_repos
from gastown._core.rigs.private_repo import PRECIOUS, make_private_repo
from gastown._core.rigs.repo import repo_lock
from gastown._core.system.git import git, try_git
from gastown._core.town import Town

_TIMEOUT = 3600.0
# The limits of `git gc --auto`, which counts the loose objects in one folder of the 256.
_MOST_PACKS, _MOST_LOOSE = 50, 27


def pack_if_due(rig_repo: Path) -> None:
    packs, loose = rig_repo.glob("objects/pack/*.pack"), rig_repo.glob("objects/17/*")
    if len(list(packs)) > _MOST_PACKS or len(list(loose)) > _MOST_LOOSE:
        _pack(rig_repo)


def prune_or_pack(town: Town, rig: str) -> None:
    """Run `git gc` if no worktree borrows from the rig. Otherwise only pack it."""
    repo = town.repo(rig)
    with repo_lock(repo):
        # In this order: a spawn makes its repository, then waits for the lock if this is unset.
        try_git(repo, "config", "--unset", PRECIOUS)
        try:
            if not (polecat_repos(town, rig) or any(town.tries(rig).glob("*.git"))):
                git(repo, "gc", "--quiet", "--cruft", timeout=_TIMEOUT)
                return
        finally:
            git(repo, "config", PRECIOUS, "true")
    _pack(repo)


def _pack(rig_repo: Path) -> None:
    """Put every object in one pack, whether or not a ref leads to it.

    Git replaces no pack in a repository whose objects are precious, so a stand-in does it.
    """
    repack = ("repack", "-q", "-a", "-d", "-n", "--keep-unreachable", "--no-write-bitmap-index")
    objects = {"GIT_OBJECT_DIRECTORY": str(rig_repo / "objects")}
    with tempfile.TemporaryDirectory(prefix="gt-", suffix=".git") as folder:
        make_private_repo(rig_repo, Path(folder))
        git(Path(folder), *repack, extra_env=objects, timeout=_TIMEOUT)
    with repo_lock(rig_repo):
        git(rig_repo, "pack-refs", "--all")
