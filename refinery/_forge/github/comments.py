"""Reads what people have said: in comments, in reviews, and in threads on the diff."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from refinery._forge.github.api import PAGE_INFO, Api, Json, in_repository
from refinery._forge.records import Comment, CommentKind

ACTOR = "{ __typename login }"
_SAID = f"fullDatabaseId author {ACTOR} body createdAt publishedAt isMinimized"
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


def all_of(api: Api, parent: str, number: int, name: str, fields: str) -> list[Json]:
    """Return the whole of a list that belongs to an `issue` or a `pullRequest`."""
    listing = f"{name}(first: 100, after: $cursor) {{ {PAGE_INFO} nodes {{ {fields} }} }}"
    parameters = "$number: Int!, $cursor: String"
    query = in_repository(f"{parent}(number: $number) {{ {listing} }}", parameters)
    pages = api.repository_pages(query, number=number)
    return [node for page in pages for node in page[parent][name]["nodes"] if node]


def on_issue(api: Api, number: int) -> list[Comment]:
    said = all_of(api, "issue", number, "comments", _SAID)
    return [_comment(each, "comment", CommentKind.GENERAL) for each in said]


def on_pull(api: Api, number: int) -> tuple[list[Comment], dict[str, bool]]:
    """Return the comments, and whether each reviewer may push."""
    said = all_of(api, "pullRequest", number, "comments", _SAID)
    comments = [_comment(each, "comment", CommentKind.GENERAL) for each in said]
    fields = f"{_SAID} state authorCanPushToRepository"
    reviews = all_of(api, "pullRequest", number, "reviews", fields)
    for review in filter(_is_sent, reviews):
        kind = _REVIEW_KINDS.get(review["state"], CommentKind.REVIEW)
        if review["body"] or kind is not CommentKind.REVIEW:  # Else it only holds inline comments.
            comments.append(_comment(review, "review", kind))
    comments += _inline(api, number)
    comments.sort(key=lambda comment: comment.created_at)
    return comments, {login_of(r["author"]): r["authorCanPushToRepository"] for r in reviews}


def _inline(api: Api, number: int) -> Iterator[Comment]:
    first_page = f"comments(first: 100) {{ {PAGE_INFO} nodes {{ {_SAID} state }} }}"
    fields = f"id isResolved path line originalLine {first_page}"
    for thread in all_of(api, "pullRequest", number, "reviewThreads", fields):
        said, page = thread["comments"]["nodes"], thread["comments"]["pageInfo"]
        if page["hasNextPage"]:
            for more in api.graphql_pages(_REST_OF_THREAD, id=thread["id"], cursor=page["endCursor"]):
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
