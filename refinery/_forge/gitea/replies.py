"""Turns Gitea's JSON into records."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urljoin

from refinery._forge.records import (
    Check,
    CheckState,
    Comment,
    CommentKind,
    Issue,
    Pull,
    PullState,
    Review,
)

DRAFT_PREFIX = "WIP: "
REVIEW_KINDS = {
    "APPROVED": CommentKind.APPROVAL,
    "REQUEST_CHANGES": CommentKind.CHANGE_REQUEST,
    "COMMENT": CommentKind.REVIEW,
}
"""The others are a review that is asked for, and one that its author has yet to send."""
_CHECK_STATES = {
    "pending": CheckState.PENDING,
    "success": CheckState.PASSED,
    "failure": CheckState.FAILED,
    "error": CheckState.FAILED,
}
_ACTIONS_ACCOUNT = -2


def moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def login_of(item: Any) -> str:
    """What was imported from another forge stands under the importer's account, but is nobody's."""
    return "" if item.get("original_author") or not item["user"] else str(item["user"]["login"])


def pull_of(pull: Any, reviews: Sequence[Any], conflicts: bool | None) -> Pull:
    return Pull(
        number=pull["number"],
        url=pull["html_url"],
        state=PullState.MERGED if pull["merged"] else PullState(pull["state"]),
        head_commit=pull["head"]["sha"],
        base=pull["base"]["ref"],
        is_draft=bool(pull.get("draft")),
        conflicts=conflicts,
        review=_standing(reviews),
        merge_commit=pull["merge_commit_sha"] if pull["merged"] else None,
        body=pull["body"] or "",
    )


def _standing(reviews: Sequence[Any]) -> Review:
    """Go by each reviewer's latest verdict. Anyone may review, but only some count as official."""
    latest = {
        login_of(review): review
        for review in sorted(reviews, key=lambda review: review["id"])
        if review["state"] in ("APPROVED", "REQUEST_CHANGES", "REQUEST_REVIEW")
    }
    states = {
        review["state"]
        for review in latest.values()
        if (review["official"] or review["state"] == "REQUEST_REVIEW") and not review["dismissed"]
    }
    if "REQUEST_CHANGES" in states:
        return Review.CHANGES_REQUESTED
    if "APPROVED" in states:
        return Review.APPROVED
    return Review.AWAITED if states else Review.NONE


def check_of(status: Any, commit: str, server: str) -> Check:
    summary = status["description"] or ""
    state = _CHECK_STATES.get(status["status"], CheckState.SKIPPED)
    # Actions reports these as a failure and as a success.
    if summary in ("Has been cancelled", "Has been skipped"):
        state = CheckState.SKIPPED
    url = status["target_url"] and urljoin(server, status["target_url"])
    return Check(f"{commit}:{status['id']}", status["context"], state, url, summary)


def comment_of(comment: Any) -> Comment:
    said = (login_of(comment), _is_bot(comment), comment["body"], moment(comment["created_at"]))
    return Comment(f"comment-{comment['id']}", CommentKind.GENERAL, *said)


def review_of(review: Any) -> Comment:
    said = (login_of(review), _is_bot(review), review["body"], moment(review["submitted_at"]))
    kind = REVIEW_KINDS[review["state"]]
    return Comment(f"review-{review['id']}", kind, *said, is_resolved=review["dismissed"])


def inline_comments_of(comments: Sequence[Any]) -> list[Comment]:
    """Gitea has no threads but the comments on one line, and the first says if it is resolved."""
    first: dict[tuple[str, int, int], Any] = {}
    found = []
    for comment in sorted(comments, key=lambda comment: comment["id"]):
        place = (comment["path"], comment["position"], comment["original_position"])
        start = first.setdefault(place, comment)
        found.append(
            Comment(
                id=f"comment-{comment['id']}",
                kind=CommentKind.INLINE,
                author=login_of(comment),
                is_bot=_is_bot(comment),
                text=comment["body"],
                created_at=moment(comment["created_at"]),
                thread=f"{'new' if comment['position'] else 'old'}-{start['id']}",
                path=comment["path"],
                line=comment["position"] or comment["original_position"] or None,
                is_resolved=bool(start["resolver"]),
            )
        )
    return found


def issue_of(issue: Any) -> Issue:
    return Issue(
        number=issue["number"],
        url=issue["html_url"],
        title=issue["title"],
        text=issue["body"],
        author=login_of(issue),
        is_open=issue["state"] == "open",
        labels=tuple(label["name"] for label in issue["labels"] or ()),
    )


def _is_bot(item: Any) -> bool:
    """The API does not tell any other bot from a person."""
    return bool(item["user"]) and item["user"]["id"] == _ACTIONS_ACCOUNT
