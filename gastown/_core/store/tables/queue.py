"""Merge requests and swarms."""

import time
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

from sqlmodel import JSON, Field, Index, SQLModel

from gastown._core.store.tables.columns import json_field


class RequestStatus(StrEnum):
    QUEUED = "queued"
    PROCESSING = "processing"
    HELD = "held"
    MERGED = "merged"
    CONFLICT = "conflict"
    FAILED = "failed"
    REJECTED = "rejected"


OPEN = (RequestStatus.QUEUED, RequestStatus.PROCESSING, RequestStatus.HELD)


class Bypass(StrEnum):
    """How work reached the target without the gates."""

    PUSHED = "pushed"
    BY_HAND = "by_hand"


class Awaited(StrEnum):
    """What a request waits for while it is held as a pull request that gt follows."""

    FORGE = "forge"
    CI = "ci"
    REVIEW = "review"
    PERSON = "you"


class Goal(TypedDict):
    """What the verifier needs for a request that a loop made, since that has no task."""

    turns: list[str]
    base: str
    """The commit that the loop started from."""
    agent: str
    comparator_command: str
    """It is used only if the rig names no comparator."""
    doubts: NotRequired[list[str]]
    """The reasons for which the request waits for the person's approval."""


class MergeRequest(SQLModel, table=True):
    __tablename__ = "merge_request"
    __table_args__ = (Index("request_by_status", "status", "rig"),)

    id: str = Field(primary_key=True)
    rig: str
    task_id: str | None = Field(default=None, index=True)
    worker: str
    branch: str
    commit: str
    """Pinned in the rig's repository, so that it outlives the sandbox and the branch."""
    status: str = RequestStatus.QUEUED
    priority: int = 2
    reason: str = ""
    created_at: float = Field(default_factory=time.time)
    updated_at: float = Field(default_factory=time.time)

    no_merge: bool = False
    """It needs the person's approval, even if its task does not."""
    approved: bool = False
    overridden: bool = False
    """The person has overridden the verifier's findings."""
    failure: str = ""
    """What kind of failure sent it back."""
    gates: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    alone: bool = False
    """It is tested and landed by itself, because a hook or a push refused it or its batch."""

    candidate: str | None = None
    """The commit that passed the gates with this request in it."""
    onto: str | None = None
    """The target that the candidate was built on."""
    fellows: list[str] = Field(default_factory=list, sa_type=JSON)
    """The ids of all the requests in the candidate."""
    rules: str = ""
    """A fingerprint of the settings that the candidate passed under."""
    parent: str | None = None
    merge_commit: str | None = None
    """`parent..merge_commit` is this request's part of the candidate."""
    landing: bool = Field(default=False, index=True)
    """Landing has begun, so ask git whether the target has moved to the candidate."""
    pull_request: str | None = None
    """The address of its pull request, once one is open."""
    tidied: bool = False
    """It has merged, and the Refinery has tried to delete its branch."""
    opening_pull_request: bool = Field(default=False, sa_column_kwargs={"server_default": "0"})
    """`refinery.pr_command` was started and its result is not recorded, so one may be open."""
    target: str = Field(sa_column_kwargs={"server_default": ""})
    """The branch that it lands on."""

    borrowed: dict[str, str] = json_field(dict)
    """The commits that its polecat took from other branches, each with that branch's name."""
    asked: list[str] = json_field(list)
    """Commits that the person submitted or approved, and that may land whoever wrote them."""
    strangers: list[str] = json_field(list)
    """The commits that it is held for, since they are not its own and nobody asked for them."""
    own_only: bool = Field(default=False, sa_column_kwargs={"server_default": "0"})
    """The person has chosen to leave the strangers out."""
    submitted_commit: str | None = None
    """What its branch was queued at, if `commit` is a copy of only its own commits."""
    bypass: str | None = None
    """A `Bypass`, if some or all of its task's work took one."""
    outage_since: float | None = None
    """When it began to wait for the verifier's comparator."""
    retry_at: float | None = None
    """When the comparator is next asked about it."""
    goal: Goal | None = Field(default=None, sa_type=JSON)
    summary: str = Field(default="", sa_column_kwargs={"server_default": ""})
    """The agent's own account of this work. The verifier never sees it."""
    is_revert: bool = Field(default=False, sa_column_kwargs={"server_default": "0"})
    """`gt task revert` made its commit, with no agent."""
    waits_for: str | None = None
    """An `Awaited`, for as long as the forge has its next step."""
    checks: str | None = None
    review: str | None = None
    """Where the checks and the reviews of its pull request last stood."""

    @property
    def needs_person(self) -> bool:
        return self.status == RequestStatus.HELD and self.waits_for in (None, Awaited.PERSON)


class QueueProgress(SQLModel, table=True):
    """What a rig's Refinery is doing, so that its Witness can tell when it is stuck."""

    __tablename__ = "queue_progress"

    rig: str = Field(primary_key=True)
    steps: int = 0
    activity: str = "idle"
    limit: float = 0.0
    """How many seconds the present step may take before it counts as stuck."""
    test_runs: int = 0
    watch: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)


class Swarm(SQLModel, table=True):
    id: str = Field(primary_key=True)
    rig: str
    name: str
    created_at: float = Field(default_factory=time.time)
    completed_at: float | None = Field(default=None, index=True)
