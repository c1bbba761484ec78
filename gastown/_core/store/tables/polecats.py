"""Tasks, the polecats that work on them, and what is kept about each."""

import time
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, TypedDict

from sqlmodel import JSON, Field, Index, SQLModel

from gastown._core.store.tables.columns import json_field


class TaskStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    BLOCKED = "blocked"
    SUBMITTED = "submitted"
    MERGED = "merged"
    ANSWERED = "answered"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REVERTED = "reverted"


SUCCEEDED = (TaskStatus.MERGED, TaskStatus.ANSWERED)
GIVEN_UP = (TaskStatus.FAILED, TaskStatus.CANCELLED, TaskStatus.REVERTED)
ENDED = (*SUCCEEDED, *GIVEN_UP)
FINAL = (*SUCCEEDED, TaskStatus.REVERTED)
"""A task with one of these is never worked on again."""
HAS_LANDED = (TaskStatus.MERGED, TaskStatus.REVERTED)
"""The work of a task with one of these is in its target's history, so no other copy is needed."""
DEFAULT_PRIORITY = 2


class StoryEntry(TypedDict):
    """One thing that was said or done on a task."""

    at: float
    kind: str
    by: str
    text: str


class Task(SQLModel, table=True):
    __table_args__ = (Index("task_by_status", "status", "rig"),)

    id: str = Field(primary_key=True)
    rig: str
    status: str = TaskStatus.QUEUED
    author: str
    transcript: str | None = None
    """If the person's own agent slung the task, its transcript, which has the person's words."""
    agent: str
    attempts: int = 0
    wanted_name: str | None = None
    base: str | None = None
    """The commit that the person chose to start from, or None for the target's latest commit."""
    start_commit: str | None = None
    """The last commit of the previous attempt, which the next attempt starts from."""
    salvage_id: str | None = None
    """The salvage that is restored into the next attempt's sandbox."""
    after: str | None = None
    """The first of the tasks that it comes after. See `after_all`."""
    no_merge: bool = False
    swarm_id: str | None = Field(default=None, index=True)
    created_at: float = Field(default_factory=time.time)
    updated_at: float = Field(default_factory=time.time)
    reason: str = ""
    """Why it has this status."""
    note: str = ""
    """The part of `story` that the next polecat is to act on, in words."""
    text: str
    target: str = Field(sa_column_kwargs={"server_default": ""})
    """The branch that it starts from, and that its work lands on."""
    subfolder: str | None = None
    """The folder of the repository that it was slung from, unless that was the top."""
    checkout: str | None = None
    """The person's checkout that it was slung from, whose settings and hooks its sandboxes get."""

    asked: list[str] = json_field(list)
    """The commits of `base` that the person means to land with it, such as uncommitted changes."""
    pushed_commit: str | None = None
    """The latest commit that one of its agents pushed to the target itself."""
    last_message: str = Field(default="", sa_column_kwargs={"server_default": ""})
    """What the agent of its latest attempt said last."""
    summary: str = Field(default="", sa_column_kwargs={"server_default": ""})
    """The agent's own account of its latest work, or its answer. The verifier never sees it."""

    also_after: list[str] = json_field(list)
    priority: int = Field(default=DEFAULT_PRIORITY, sa_column_kwargs={"server_default": "2"})
    """Its place among the tasks that could start, and in the merge queue. 0 goes first."""
    context: str = Field(default="", sa_column_kwargs={"server_default": ""})
    """The headings and text that stood above it in its swarm's file."""
    attachments: list[str] = json_field(list)
    edited_by: str | None = None
    """The author of its text, if that was changed after it was slung."""
    edited_at: float | None = None
    reverts: str | None = None
    """The task that it undoes."""
    story: list[StoryEntry] = json_field(list)
    """What its agents are told of earlier attempts. The verifier never sees it."""
    follows: str | None = None
    """The earlier task that it continues, whose story its agents are told too."""

    issue_number: int | None = None
    """The forge's issue that it came from. Its pull request says `Closes #N`."""
    issue_url: str | None = None
    issue_was_closed: bool = Field(default=False, sa_column_kwargs={"server_default": "0"})
    """That cancelled it once. If it is at work again, the person has retried it all the same."""

    stacked_on: str | None = None
    """The task whose open pull request it builds on. Its target is that one's branch meanwhile."""
    former_bases: list[str] = json_field(list)
    """The tips of what it was stacked on. Their history is not its work."""

    @property
    def text_author(self) -> str:
        return self.edited_by or self.author

    @property
    def after_all(self) -> list[str]:
        """The tasks that must merge or be answered before it starts."""
        return [self.after, *self.also_after] if self.after else []

    def come_after(self, ids: Sequence[str]) -> None:
        self.after, self.also_after = ids[0] if ids else None, list(ids[1:])


class TaskNote(SQLModel, table=True):
    """What someone said when they retried a task or sent its work back. The verifier reads it."""

    __tablename__ = "task_note"

    id: int | None = Field(default=None, primary_key=True)
    task_id: str = Field(index=True)
    sender: str
    author: str
    created_at: float = Field(default_factory=time.time)
    text: str


class Phase(StrEnum):
    """The stored stage of a polecat's life. The Witness works out a finer state from it."""

    SPAWNING = "spawning"
    RUNNING = "running"
    COMPLETED = "completed"
    REMOVING = "removing"
    REMOVED = "removed"


LIVE = (Phase.SPAWNING, Phase.RUNNING, Phase.COMPLETED, Phase.REMOVING)


class Polecat(SQLModel, table=True):
    __table_args__ = (Index("polecat_by_phase", "phase", "rig"),)

    id: str = Field(primary_key=True)
    """The spawn id."""
    rig: str
    name: str = Field(index=True)
    task_id: str = Field(index=True)
    agent: str
    branch: str
    slot: int
    phase: str = Phase.SPAWNING
    base: str = ""
    """Commits beyond this one are the task's work."""
    mail_floor: int = 0
    """Mail with a higher id was sent while this spawn had the name."""
    created_at: float = Field(default_factory=time.time)

    launches: int = 0
    pending: str | None = None
    """The kind of launch that is planned but not yet carried out."""
    launch_note: str = ""
    """Tells the agent why it was launched again."""
    pid: int | None = None
    pid_started: str = ""
    tmux_server: str = ""
    launched_at: float | None = Field(default=None, index=True)
    restarts: int = 0
    handoffs: int = 0
    """How many handoffs in a row left the files unchanged."""
    handoff_mark: str = ""
    """The git tree of the sandbox's files at the last handoff."""

    held: bool = False
    waiting_for: str = ""
    """The topic of the question that it has asked the person. Empty if it waits for no answer."""
    exit: str | None = None
    tokens: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    """The fields of the `Tokens` that it used, recorded when it is removed."""
    earlier_tokens: int = 0
    """The tokens that earlier polecats and its `earlier_agents` used on the same task."""

    fate: str | None = None
    """A `RemovalOutcome`, which says what its removal means for its task."""
    removal_reason: str = ""
    removal_failures: int = 0
    salvage_id: str | None = None
    salvaged: bool = False
    """Its unsaved work has been salvaged and checked, so the sandbox may be partly deleted."""
    removed_at: float | None = None

    help_mail_id: int | None = None
    """The mail in which the Witness passed the question in `waiting_for` on to the Mayor."""
    pushed_tip: str | None = None
    """Where its branch was at the origin when it was removed, if the agent itself pushed it."""
    stands_in_for: str | None = None
    """Its task's agent, while `agent` is one of the fallbacks."""
    earlier_agents: list[dict[str, Any]] = json_field(list)
    """The `agent`, `left_at` and `tokens` of each one that passed the task on, oldest first."""

    @property
    def launch_tag(self) -> str:
        """The tag on the tmux pane of its latest launch."""
        return f"{self.id}.{self.launches}"

    @property
    def address(self) -> str:
        """Its mail address, which is also the name of its tmux session."""
        return f"{self.rig}/{self.name}"


class WatchRecord(SQLModel, table=True):
    """What the Witness remembers of a live polecat between patrols."""

    __tablename__ = "watch"

    spawn_id: str = Field(primary_key=True)
    version: int = 0
    """A patrol saves this row only if the version is still the one that it read."""
    boot: str
    seen_at: float
    """A time on the monotonic clock, which is valid only until the machine boots again."""
    state: str = "spawning"
    concern: str | None = None
    """The key of the alert that this polecat keeps open."""
    memory: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)


class Nudge(SQLModel, table=True):
    """Text to type into a polecat's agent, and whether it has arrived."""

    id: int | None = Field(default=None, primary_key=True)
    spawn_id: str = Field(index=True)
    task_id: str = Field(index=True)
    sender: str
    author: str
    status: str = Field(index=True)
    created_at: float = Field(default_factory=time.time)
    topic: str = ""
    """A later nudge on the same topic replaces one that is still waiting."""
    text: str


class Wisp(SQLModel, table=True):
    """Tracks a removal that found unsaved work or ran into trouble, until the removal ends."""

    spawn_id: str = Field(primary_key=True)
    rig: str
    polecat: str
    task_id: str
    reason: str
    last_error: str = ""
    opened_at: float = Field(default_factory=time.time)
    closed_at: float | None = Field(default=None, index=True)


class Salvage(SQLModel, table=True):
    id: str = Field(primary_key=True)
    rig: str
    polecat: str
    spawn_id: str
    task_id: str = Field(index=True)
    summary: str
    size: int
    created_at: float = Field(default_factory=time.time, index=True)
    warned_at: float | None = None
    """When the Mayor was told that it will expire."""
