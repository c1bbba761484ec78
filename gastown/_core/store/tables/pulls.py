"""Pull requests. A task has one row, which outlives each of its merge requests."""

from enum import StrEnum

from sqlmodel import Field, SQLModel

from gastown._core.store.tables.columns import json_field


class Stage(StrEnum):
    OPENING = "opening"
    """Its branch is pushed. The forge may or may not have been asked to open it."""
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


UNENDED = (Stage.OPENING, Stage.OPEN)


class PullRequest(SQLModel, table=True):
    __tablename__ = "pull_request"

    id: str = Field(primary_key=True)
    """That of its task. Without a task, that of its first merge request."""
    rig: str
    stage: str = Field(default=Stage.OPENING, index=True)
    is_followed: bool = True
    """False if a command opened it, so that only git can tell what becomes of it."""
    number: int | None = None
    """While it is opening, this is the number of a closed one that it replaces, if any."""
    url: str = ""
    branch: str
    base: str
    """The target that the forge was last given."""
    request_id: str
    """The latest merge request that passed the gates and was pushed to it."""
    head: str
    """The commit of its branch, when that was last pushed or fetched."""
    head_since: float
    others_commits: list[str] = json_field(list)
    """What other people have pushed to its branch."""
    has_labels: bool = False
    """The forge has been asked for its labels and reviewers."""

    rounds: int = 0
    """How many reworks the forge's checks, comments and conflicts have caused."""
    handled: list[str] = json_field(list)
    """The keys of the comments, checks and conflicts that were taken up or passed over."""
    taken_up: list[str] = json_field(list)
    """The ids of the comments that the present rework is to deal with."""
    replies: list[dict[str, str]] = json_field(list)
    """What is yet to be posted: each has a `key`, a `text`, and the comment id that it is `to`."""
