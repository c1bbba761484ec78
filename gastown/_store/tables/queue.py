"""Merge requests and swarms."""

import time
from enum import StrEnum

from sqlmodel import Field, Index, SQLModel


class RequestStatus(StrEnum):
    QUEUED = "queued"
    PROCESSING = "processing"
    HELD = "held"
    MERGED = "merged"
    CONFLICT = "conflict"
    FAILED = "failed"
    REJECTED = "rejected"


OPEN = (RequestStatus.QUEUED, RequestStatus.PROCESSING, RequestStatus.HELD)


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


class Swarm(SQLModel, table=True):
    id: str = Field(primary_key=True)
    rig: str
    name: str
    created_at: float = Field(default_factory=time.time)
    completed_at: float | None = Field(default=None, index=True)
