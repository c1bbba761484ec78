"""Worktrees in which the person tries a merge request."""

from typing import TypedDict

from gastown.api._operation import Operation


class OpenedTry(TypedDict):
    request: str
    path: str
    warnings: list[str]
    variables: dict[str, str | None]
    """What to set in the caller's environment, or with None to unset, to work there."""
    strays: list[str]
    """Those of the caller's variables that lead into another checkout of the project."""


class TryRequest(Operation[OpenedTry], allowed="not_polecats", action="try a request"):
    """Make and set up a worktree with a request's change, or find the one that it has."""

    request: str
    rig: str | None = None


class TryInfo(TypedDict):
    request: str
    rig: str
    status: str | None
    """The request's."""
    path: str
    edited: bool


class ListTries(Operation[list[TryInfo]], effect="reads_locally"):
    """List the worktrees of one rig, of the caller's rig, or of all."""

    rig: str | None = None


class RemovedTry(TypedDict):
    request: str
    path: str
    salvage: str | None


class RemoveTry(Operation[RemovedTry], allowed="not_polecats", action="remove a worktree"):
    """Delete a request's worktree. One with edits needs `force`, and is salvaged first."""

    request: str
    rig: str | None = None
    force: bool = False
