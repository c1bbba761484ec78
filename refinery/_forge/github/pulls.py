"""Reads pull requests."""

from refinery._forge.github.api import PAGE_INFO, Api, Json, in_repository
from refinery._forge.records import Head, Pull, PullState, Review

_ONE = in_repository(
    """pullRequest(number: $number) {
      number url state headRefOid baseRefName isDraft mergeable mergeStateStatus reviewDecision
      body mergeCommit { oid }
      reviewRequests(first: 1) { totalCount }
      latestOpinionatedReviews(last: 100, writersOnly: true) { nodes { state } }
    }""",
    "$number: Int!",
)
_FROM_BRANCH = in_repository(
    f"""pullRequests(headRefName: $branch, first: 100, after: $cursor) {{
      {PAGE_INFO} nodes {{ number isCrossRepository headRepositoryOwner {{ login }} }}
    }}""",
    "$branch: String!, $cursor: String",
)


def is_fork(api: Api, head: Head) -> bool:
    return head.repository.lower() != api.address.repository.lower()


def latest_from(api: Api, head: Head) -> int | None:
    """Go by the owner, since the remote may know a repository by a name that it no longer has."""
    wanted = head.repository.partition("/")[0].lower() if is_fork(api, head) else None
    pages = api.repository_pages(_FROM_BRANCH, branch=head.branch)
    pulls = (pull for page in pages for pull in page["pullRequests"]["nodes"])
    return max((pull["number"] for pull in pulls if _fork_owner(pull) == wanted), default=None)


def fetch_pull(api: Api, number: int) -> Json:
    return dict(api.repository(_ONE, number=number)["pullRequest"])


def as_pull(pull: Json) -> Pull:
    return Pull(
        number=pull["number"],
        url=pull["url"],
        state=PullState(pull["state"].lower()),
        head_commit=pull["headRefOid"],
        base=pull["baseRefName"],
        is_draft=pull["isDraft"],
        conflicts={"CONFLICTING": True, "MERGEABLE": False}.get(pull["mergeable"]),
        review=_review(pull),
        merge_commit=(pull["mergeCommit"] or {}).get("oid"),
        body=pull["body"],
    )


def _fork_owner(pull: Json) -> str | None:
    login: str = (pull["headRepositoryOwner"] or {}).get("login", "")
    return login.lower() if pull["isCrossRepository"] else None


def _review(pull: Json) -> Review:
    """GitHub gives a decision only where the branch's rules ask for reviews."""
    reviews = (pull["latestOpinionatedReviews"] or {}).get("nodes", ())
    states = {pull["reviewDecision"], *(review["state"] for review in reviews)}
    if "CHANGES_REQUESTED" in states:
        return Review.CHANGES_REQUESTED
    if "REVIEW_REQUIRED" in states:
        return Review.AWAITED
    if "APPROVED" in states:
        return Review.APPROVED
    return Review.AWAITED if (pull["reviewRequests"] or {}).get("totalCount") else Review.NONE
