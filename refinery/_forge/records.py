"""What a forge tells us, in the same form for every kind. All of its text is untrusted."""

from dataclasses import dataclass
from enum import StrEnum


class PullState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


class Review(StrEnum):
    """Where the reviews of a pull request stand, taken together."""

    NONE = "none"
    AWAITED = "awaited"
    CHANGES_REQUESTED = "changes_requested"
    APPROVED = "approved"


class CheckState(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    """Also a check that was cancelled or is neutral: it says nothing of the commit."""


class CommentKind(StrEnum):
    GENERAL = "general"
    INLINE = "inline"
    REVIEW = "review"
    """The body of a review that neither approves nor requests changes."""
    APPROVAL = "approval"
    CHANGE_REQUEST = "change_request"


@dataclass(frozen=True)
class Head:
    """The branch that a pull request comes from."""

    repository: str
    """As in `owner/name`. It is not the forge's own repository if the branch is in a fork."""
    branch: str


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: PullState
    head_commit: str
    base: str
    is_draft: bool
    conflicts: bool | None
    """None while the forge has not worked it out."""
    review: Review
    merge_commit: str | None = None
    body: str = ""


@dataclass(frozen=True)
class Check:
    id: str
    """Differs for each run, so that a second run of a check is news."""
    name: str
    state: CheckState
    url: str = ""
    summary: str = ""


@dataclass(frozen=True)
class Comment:
    id: str
    """Unique in its pull request or issue, across all kinds."""
    kind: CommentKind
    author: str
    is_bot: bool
    text: str
    created_at: float
    thread: str | None = None
    """The same for all the comments of an inline thread."""
    path: str | None = None
    line: int | None = None
    is_resolved: bool = False
    """Its thread is resolved, or its review dismissed."""


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    title: str
    text: str
    author: str
    is_open: bool
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Labelling:
    """Who last put a label on an issue, and what they could read then."""

    by: str
    title: str | None
    text: str | None
    """Each is None if it may have been edited since, and the forge does not keep the old one."""
