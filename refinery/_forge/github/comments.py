"""Reads what people have said: in comments, in reviews, and in threads on the diff."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from refinery._forge.github.api import PAGE_INFO, Api, Json, in_repository
from refinery._forge.records import Comment, CommentKind

ACTOR = "{ __typename login }"
_SAID = f"fullDatabaseId author {ACTOR} body createdAt publishedAt isMinimized"
_REVIEW = f"{_SAID} state authorCanPushToRepository"
_THREAD = f"""id isResolved path line originalLine
  comments(first: 100) {{ {PAGE_INFO} nodes {{ {_SAID} state }} }}"""
_REVIEW_KINDS = {"APPROVED": CommentKind.APPROVAL, "CHANGES_REQUESTED": CommentKind.CHANGE_REQUEST}
_REST_OF_THREAD = f"""query($id: ID!, $cursor: String) {{
  node(id: $id) {{
    ... on PullRequestReviewThread {{
      comments(first: 100, after: $cursor) {{ {PAGE_INFO} nodes {{ {_SAID} state }} }}
    }}
  }}
}}"""


def login_of(actor: Json | None) -> str:
    """GraphQL leaves `[bot]` out, and a person may well have the name that remains."""
    if not actor:
        return "ghost"
    login: str = actor["login"]
    return f"{login.removesuffix('[bot]')}[bot]" if actor["__typename"] == "Bot" else login


def moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def lists_of(api: Api, parent: str, number: int, **fields: str) -> dict[str, list[Json]]:
    """Return whole lists of an `issue` or a `pullRequest`. Their first pages come in one query."""

    def query(*names: str) -> str:
        lists = (
            f"{name}(first: 100, after: $cursor) {{ {PAGE_INFO} nodes {{ {fields[name]} }} }}"
            for name in names
        )
        asked = f"{parent}(number: $number) {{ {' '.join(lists)} }}"
        return in_repository(asked, "$number: Int!, $cursor: String")

    whole = {}
    for name, first in api.repository(query(*fields), number=number)[parent].items():
        nodes, page = first["nodes"], first["pageInfo"]
        if page["hasNextPage"]:
            for more in api.repository_pages(query(name), number=number, cursor=page["endCursor"]):
                nodes += more[parent][name]["nodes"]
        whole[name] = list(filter(None, nodes))
    return whole


def on_issue(api: Api, number: int) -> list[Comment]:
    said = lists_of(api, "issue", number, comments=_SAID)["comments"]
    return [_comment(each, "comment", CommentKind.GENERAL) for each in said]


def on_pull(api: Api, number: int) -> tuple[list[Comment], dict[str, bool]]:
    """Return the comments, and whether each reviewer may push."""
    said = lists_of(
        api, "pullRequest", number, comments=_SAID, reviews=_REVIEW, reviewThreads=_THREAD
    )
    comments = [_comment(each, "comment", CommentKind.GENERAL) for each in said["comments"]]
    for review in filter(_is_sent, said["reviews"]):
        kind = _REVIEW_KINDS.get(review["state"], CommentKind.REVIEW)
        if review["body"] or kind is not CommentKind.REVIEW:  # Else it only holds inline comments.
            comments.append(_comment(review, "review", kind))
    comments += _inline(api, said["reviewThreads"])
    comments.sort(key=lambda comment: comment.created_at)
    may_push = {login_of(r["author"]): r["authorCanPushToRepository"] for r in said["reviews"]}
    return comments, may_push


def _inline(api: Api, threads: list[Json]) -> Iterator[Comment]:
    for thread in threads:
        said, page = thread["comments"]["nodes"], thread["comments"]["pageInfo"]
        if page["hasNextPage"]:
            for more in api.graphql_pages(
                _REST_OF_THREAD, id=thread["id"], cursor=page["endCursor"]
            ):
                said += more["node"]["comments"]["nodes"]
        for each in filter(_is_sent, said):
            comment = _comment(each, "inline", CommentKind.INLINE)
            yield replace(
                comment,
                thread=str(said[0]["fullDatabaseId"]),  # A reply is addressed to the first comment.
                path=thread["path"],
                line=thread["line"] or thread["originalLine"],
                is_resolved=comment.is_resolved or thread["isResolved"],
            )


def _is_sent(said: Json) -> bool:
    """The token's owner is shown the review that they are still writing."""
    return bool(said["state"] != "PENDING")


def _comment(said: Json, series: str, kind: CommentKind) -> Comment:
    author = login_of(said["author"])
    return Comment(
        id=f"{series}-{said['fullDatabaseId']}",
        kind=kind,
        author=author,
        is_bot=author.endswith("[bot]"),
        text=said["body"],
        created_at=moment(said["publishedAt"] or said["createdAt"]),
        is_resolved=said["isMinimized"] or said.get("state") == "DISMISSED",
    )
