"""What the methods of `Town` return. Each field has the name and the value that `--json` gives it.

They are apart from the operations' own results, which can then change without breaking a program.
A later release may add fields, and values of a status.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Task:
    """A piece of work that was handed out."""

    id: str
    rig: str
    status: str
    """queued, running, blocked, submitted, merged, answered, failed, cancelled or reverted."""
    reason: str
    """Why it has this status."""
    attempts: int
    text: str
    author: str
    agent: str
    target: str
    """The branch that it starts from and lands on."""
    after: str | None
    """The first of `after_all`."""
    after_all: tuple[str, ...] = ()
    """The tasks that must merge or be answered before this one starts."""
    priority: int = 2
    """From 0, which goes first, to 4."""
    follows: str | None = None
    """The earlier task that it continues."""
    swarm: str | None
    salvage: str | None
    summary: str = ""
    """The agent's own account of its work, or its answer."""
    created_at: str
    updated_at: str


@dataclass(frozen=True, kw_only=True)
class SlingResult:
    """A task that has just been slung. While it waits its turn, it has no polecat."""

    issue: str
    """The task's id."""
    rig: str
    status: str
    target: str
    name: str | None
    """The polecat's name."""
    branch: str | None
    clone_path: str | None
    """The polecat's sandbox."""
    base: str | None
    warnings: tuple[str, ...]
    """What `gt sling` would have printed as warnings."""


@dataclass(frozen=True, kw_only=True)
class WaitResult:
    """How the tasks stood when a wait ended."""

    merged: bool
    """True if all of them merged."""
    succeeded: bool
    """True if each of them merged or was answered."""
    timed_out: bool
    tasks: tuple[Task, ...]


@dataclass(frozen=True, kw_only=True)
class Polecat:
    """A live polecat, as the Witness assesses it."""

    rig: str
    name: str
    state: str
    reason: str
    """Why it has this state."""
    issue: str
    """Its task's id."""
    agent: str
    branch: str
    clone_path: str
    held: bool
    nudges: int
    restarts: int
    created_at: str


@dataclass(frozen=True, kw_only=True)
class NudgeResult:
    """What became of a nudge. Whatever that was, do not send it again."""

    result: str
    """delivered, queued or unconfirmed."""
    target: str


@dataclass(frozen=True, kw_only=True)
class MergeRequest:
    """Finished work in the merge queue."""

    id: str
    rig: str
    issue: str | None
    """Its task's id. A branch that was submitted by hand may have none."""
    branch: str
    target: str
    commit: str
    status: str
    """queued, processing, held, merged, conflict, failed or rejected."""
    reason: str
    approved: bool
    merge_commit: str | None
    pull_request: str | None
    summary: str = ""
    """The agent's own account of this work."""
    created_at: str
    updated_at: str


@dataclass(frozen=True, kw_only=True)
class AttentionItem:
    """Something that waits for the person."""

    key: str
    """Stays the same for as long as the thing waits."""
    kind: str
    severity: str
    """critical, high, medium or low."""
    subject: str
    detail: str
    command: str
    """The command line that settles it."""
    rig: str | None
    since: str | None
    mail: str | None
    """The id of the message to answer, if there is one."""
