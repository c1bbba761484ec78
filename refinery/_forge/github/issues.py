"""Reads issues, and what one said when it was labelled."""

from refinery._forge.github.api import PAGE_INFO, Api, Json, in_repository
from refinery._forge.github.comments import ACTOR, lists_of, login_of, moment
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import Issue, Labelling

_KEPT_VERSIONS = 100
_HISTORY = in_repository(
    f"""issue(number: $number) {{
      title body createdAt lastEditedAt
      timelineItems(itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT], first: 100, after: $cursor) {{
        {PAGE_INFO}
        nodes {{
          ... on LabeledEvent {{ createdAt actor {ACTOR} label {{ name }} }}
          ... on RenamedTitleEvent {{ createdAt previousTitle }}
        }}
      }}
    }}""",
    "$number: Int!, $cursor: String",
)


def labelled(api: Api, label: str) -> list[Issue]:
    # In this order any news changes the first page, so that no new last page goes unseen.
    found = api.get_all("issues", labels=label, state="open", sort="updated")
    issues = {each["number"]: _issue(each) for each in found if "pull_request" not in each}
    return [issues[number] for number in sorted(issues)]


def by_number(api: Api, number: int) -> Issue:
    found = api.get(f"issues/{number}")
    if "pull_request" in found or found["number"] != number:
        what = "is a pull request" if "pull_request" in found else "was moved to another repository"
        message = f"#{number} of {api.address.repository} {what}"
        raise ForgeError(Trouble.MISSING, message, "Name one of this repository's issues.")
    return _issue(found)


def labelling(api: Api, number: int, label: str) -> Labelling | None:
    """Times are in whole seconds, so a change in the label's own second counts as a later one."""
    pages = [page["issue"] for page in api.repository_pages(_HISTORY, number=number)]
    issue = pages[-1]
    events = [event for page in pages for event in page["timelineItems"]["nodes"] if event]
    ours = [e for e in events if "label" in e and e["label"]["name"].lower() == label.lower()]
    if not ours:
        return None
    at = moment(ours[-1]["createdAt"])
    renames = (e for e in events if "previousTitle" in e and moment(e["createdAt"]) >= at)
    title = next((rename["previousTitle"] for rename in renames), issue["title"])
    text = issue["body"]
    if issue["lastEditedAt"] and moment(issue["lastEditedAt"]) >= at:
        history = lists_of(api, "issue", number, userContentEdits="editedAt deletedAt diff")
        text = _text_at(at, history["userContentEdits"], moment(issue["createdAt"]))
    return Labelling(login_of(ours[-1]["actor"]), title, text)


def _text_at(at: float, versions: list[Json], created_at: float) -> str | None:
    """`versions` are newest first, and the `diff` of each is its whole text."""
    if not versions or len(versions) >= _KEPT_VERSIONS:  # Some in the middle may have been dropped.
        return None
    earlier = [version for version in versions if moment(version["editedAt"]) < at]
    version = max(earlier, key=lambda each: moment(each["editedAt"]), default=versions[-1])
    if version["deletedAt"] or (not earlier and moment(version["editedAt"]) > created_at):
        return None
    return str(version["diff"] or "")


def _issue(found: Json) -> Issue:
    return Issue(
        number=found["number"],
        url=found["html_url"],
        title=found["title"],
        text=found.get("body") or "",
        author=(found["user"] or {}).get("login", "ghost"),
        is_open=found["state"] == "open",
        labels=tuple(each if isinstance(each, str) else each["name"] for each in found["labels"]),
    )
