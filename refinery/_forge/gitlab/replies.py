"""The parts of GitLab's replies that are read. Those with a default are not in every edition."""

from datetime import datetime

from pydantic import BaseModel


class User(BaseModel):
    id: int
    username: str
    bot: bool = False
    """Only given when one user is asked for."""


class Member(BaseModel):
    access_level: int
    state: str


class Project(BaseModel):
    id: int
    squash_option: str | None = None
    merge_trains_enabled: bool | None = None


class Pipeline(BaseModel):
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    web_url: str
    updated_at: datetime
    source: str | None = None
    yaml_errors: str | None = None


class Job(BaseModel):
    id: int
    name: str
    status: str
    allow_failure: bool
    web_url: str
    failure_reason: str | None = None
    downstream_pipeline: Pipeline | None = None


class Status(BaseModel):
    id: int
    name: str
    status: str
    allow_failure: bool
    target_url: str | None
    description: str | None
    pipeline_id: int | None = None


class Commit(BaseModel):
    parent_ids: list[str]


class MergeRequest(BaseModel):
    iid: int
    web_url: str
    state: str
    sha: str | None
    source_project_id: int | None
    target_project_id: int
    target_branch: str
    description: str | None
    draft: bool
    merge_status: str
    has_conflicts: bool
    merge_commit_sha: str | None
    squash_commit_sha: str | None
    reviewers: list[User]
    updated_at: datetime
    user_notes_count: int
    detailed_merge_status: str | None = None
    head_pipeline: Pipeline | None = None
    """Lists leave it out."""


class Reviewer(BaseModel):
    state: str


class Approvals(BaseModel):
    approved_by: list[object]
    approvals_left: int = 0


class Position(BaseModel):
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class Note(BaseModel):
    id: int
    body: str
    author: User
    created_at: datetime
    system: bool
    confidential: bool | None = None
    resolved: bool | None = None
    position: Position | None = None


class Discussion(BaseModel):
    id: str
    individual_note: bool
    notes: list[Note]


class Issue(BaseModel):
    iid: int
    web_url: str
    title: str
    description: str | None
    author: User
    state: str
    labels: list[str]


class Label(BaseModel):
    name: str


class LabelEvent(BaseModel):
    action: str
    created_at: datetime
    user: User | None
    label: Label | None
