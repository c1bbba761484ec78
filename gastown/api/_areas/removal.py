"""Removing polecats, and finding out what a removal would have to save."""

from collections.abc import Sequence
from typing import TypedDict

from gastown.api._operation import Operation
from gastown.api._records import ErrorInfo


class NukedInfo(TypedDict):
    rig: str
    name: str
    issue: str
    removed: bool
    """False in a dry run, and for the caller's own polecat, which another process removes."""
    salvage: str | None


class NukeResult(TypedDict):
    polecats: list[NukedInfo]
    failures: list[ErrorInfo]


class NukePolecats(Operation[NukeResult]):
    """End the named polecats, or all of a rig's, and remove their sandboxes.

    Without `force`, it removes none if any has unsaved work. A task that was not submitted is
    cancelled, or with `retry` queued again.
    """

    polecats: Sequence[str] = ()
    rig: str | None = None
    whole_rig: bool = False
    force: bool = False
    retry: bool = False
    dry_run: bool = False


class GarbageInfo(TypedDict):
    sandboxes: list[str]
    branches: list[str]
    salvage: list[str]
    set_ups: list[str]
    """The cached set-ups, each as its rig and its kind, such as `shop/npm`."""
    tries: list[str]
    """The requests whose worktrees from `gt mq try` were no longer needed."""


class CollectGarbage(Operation[GarbageInfo]):
    """Remove completed sandboxes, merged branches, expired salvage and cached set-ups."""

    rig: str | None = None
    dry_run: bool = False


class GitStateInfo(TypedDict):
    clean: bool
    uncommitted_files: list[str]
    unpushed_commits: int
    stash_count: int
    problems: list[str]


class ShowGitState(Operation[GitStateInfo], effect="reads_locally"):
    """Show the work in a polecat's sandbox that is nowhere else."""

    polecat: str
    rig: str | None = None
