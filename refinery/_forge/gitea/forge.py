"""The `Forge` for Gitea and Forgejo."""

import json
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from refinery._forge.gitea import replies, rights
from refinery._forge.gitea.api import Api, Rejected, reads_replies
from refinery._forge.interface import Address, Forge, ForgeError, Trouble
from refinery._forge.records import Check, Comment, CommentKind, Head, Issue, Labelling, Pull

_TIME_TO_CHECK = 5.0
_ALLOWED_BY = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}


class Gitea(Forge):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._api = Api(address)
        self._login = ""
        self._unmergeable: dict[int, tuple[object, float]] = {}
        """For a pull request, its two ends, and since when they have been seen not to merge."""

    @reads_replies
    def login(self) -> str:
        self._login = self._login or str(self._api.get("/user")["login"])
        return self._login

    @reads_replies
    def may_write(self, login: str) -> bool:
        return bool(login) and rights.may_write(self._api, login)

    @reads_replies
    def find_pull(self, head: Head) -> Pull | None:
        # Gitea cannot search by branch alone, so of the closed ones only our own are read.
        ours = self._api.pages("pulls", state="closed", poster=self.login())
        wanted = (head.repository.lower(), head.branch)
        for pull in chain(self._api.pages("pulls", state="open"), ours):
            source = (pull["head"]["repo"] or {}).get("full_name", "")
            # Unlike `ref`, the label outlives the branch.
            if (source.lower(), pull["head"]["label"]) == wanted:
                return self.pull(pull["number"])
        return None

    @reads_replies
    def open_pull(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> Pull:
        is_fork = head.repository.lower() != self.address.repository.lower()
        owner = f"{head.repository.partition('/')[0]}:" * is_fork
        words = {"title": replies.DRAFT_PREFIX * draft + title, "body": body}
        made = self._api.send("POST", "pulls", {"head": owner + head.branch, "base": base} | words)
        return replies.pull_of(made, [], self._conflicts(made))

    @reads_replies
    def add_to_pull(self, number: int, labels: Sequence[str], reviewers: Sequence[str]) -> None:
        # Gitea passes over a label that it does not have, where the other forges make it.
        if labels and (unknown := self._add_labels(number, labels)):
            for name in unknown:
                self._api.send("POST", "labels", {"name": name, "color": "#ededed"})
            self._add_labels(number, unknown)
        if reviewers:
            known = {self.login(), *map(replies.login_of, self._reviews(number))}
            if new := [name for name in reviewers if name.lower() not in map(str.lower, known)]:
                self._api.send("POST", f"pulls/{number}/requested_reviewers", {"reviewers": new})

    def _add_labels(self, number: int, labels: Collection[str]) -> set[str]:
        """Return those that it still lacks."""
        has = self._api.send("POST", f"issues/{number}/labels", {"labels": list(labels)})
        return set(labels) - {label["name"] for label in has}

    @reads_replies
    def edit_pull(self, number: int, *, body: str | None = None, base: str | None = None) -> None:
        given = {name: text for name, text in (("body", body), ("base", base)) if text is not None}
        self._api.send("PATCH", f"pulls/{number}", given)

    @reads_replies
    def close_pull(self, number: int) -> None:
        if self._api.get(f"pulls/{number}")["state"] == "open":
            self._api.send("PATCH", f"pulls/{number}", {"state": "closed"})

    @reads_replies
    def marks(self, numbers: Collection[int]) -> dict[int, str]:
        marks = {}
        for number in numbers:
            try:
                marks[number] = self._mark(number)
            except Rejected as error:
                if error.http_status != 404:
                    raise
                self._api.get("")  # This raises if it is the whole repository that is hidden.
        return marks

    def _mark(self, number: int) -> str:
        """Times are in whole seconds, so they alone would miss some news."""
        pull = self._api.get(f"pulls/{number}")
        reviews = self._reviews(number)
        facts = [
            repr(replies.pull_of(pull, reviews, self._conflicts(pull))),
            *(pull["updated_at"], pull["comments"], pull["base"]["sha"]),
            [(r["id"], r["state"], r["comments_count"], r["dismissed"]) for r in reviews],
            sorted(check.id for check in self.checks(pull["head"]["sha"])),
        ]
        return json.dumps(facts)

    @reads_replies
    def pull(self, number: int) -> Pull:
        pull = self._api.get(f"pulls/{number}")
        return replies.pull_of(pull, self._reviews(number), self._conflicts(pull))

    def _conflicts(self, pull: Any) -> bool | None:
        """Gitea also says "not mergeable" of a draft, and while it is still working that out."""
        number, ends = pull["number"], (pull["base"]["sha"], pull["head"]["sha"])
        if pull["mergeable"] or pull["state"] != "open" or pull["merge_base"] == ends[0]:
            self._unmergeable.pop(number, None)
            return False
        if pull.get("draft"):
            return None
        if number not in self._unmergeable or self._unmergeable[number][0] != ends:
            self._unmergeable[number] = (ends, time.monotonic())
        return time.monotonic() - self._unmergeable[number][1] >= _TIME_TO_CHECK or None

    def _reviews(self, number: int) -> list[Any]:
        return list(self._api.pages(f"pulls/{number}/reviews"))

    @reads_replies
    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        statuses = self._api.pages(f"commits/{commit}/status", "statuses")
        return [replies.check_of(status, commit, self.address.url) for status in statuses]

    @reads_replies
    def log_of(self, check: Check) -> str:
        if "/actions/runs/" not in check.url:
            return ""
        commit = check.id.partition(":")[0]
        try:
            for run in self._api.pages("actions/runs", "workflow_runs", head_sha=commit):
                for job in self._api.pages(f"actions/runs/{run['id']}/jobs", "jobs"):
                    if _in_actions(job["html_url"]) == _in_actions(check.url):
                        return self._api.tail(f"actions/jobs/{job['id']}/logs")
        except Rejected as error:
            if error.http_status not in (403, 404):
                raise
        # Only the owner may list the runs, and older servers have no API for them.
        return self._api.public_page(f"actions/runs/{_in_actions(check.url)}/logs")

    @reads_replies
    def comments(self, number: int) -> list[Comment]:
        sent = [each for each in self._reviews(number) if each["state"] in replies.REVIEW_KINDS]
        inline = [
            comment
            for review in sent
            if review["comments_count"]
            for comment in self._api.get(f"pulls/{number}/reviews/{review['id']}/comments")
        ]
        reviews = [each for each in sent if each["body"] or each["state"] != "COMMENT"]
        said = [
            *self.issue_comments(number),
            *replies.inline_comments_of(inline),
            *map(replies.review_of, reviews),
        ]
        return sorted(said, key=lambda comment: comment.created_at)

    @reads_replies
    def reply(self, number: int, text: str, to: Comment | None = None) -> None:
        if to and to.kind == CommentKind.INLINE and to.line:
            side = str(to.thread).partition("-")[0]
            comment = {"path": to.path, f"{side}_position": to.line, "body": text}
            review = {"event": "COMMENT", "comments": [comment]}
            self._api.send("POST", f"pulls/{number}/reviews", review)
        else:
            self._api.send("POST", f"issues/{number}/comments", {"body": text})

    @reads_replies
    def merge(self, number: int, head_commit: str, strategy: str) -> bool:
        repository = self._api.get("")
        styles = (strategy, repository["default_merge_style"], *_ALLOWED_BY)
        style = next((each for each in styles if repository.get(_ALLOWED_BY.get(each))), strategy)
        try:
            order = {"Do": style, "head_commit_id": head_commit}
            self._api.send("POST", f"pulls/{number}/merge", order)
        except Rejected as error:
            if error.http_status not in (405, 409):
                raise
            if "not allowed to merge pr" in error.message.lower():
                hint = "Give the token's account that right, or turn forge.auto_merge off."
                raise ForgeError(Trouble.RIGHTS, error.message, hint) from None
            return False
        return True

    @reads_replies
    def labelled_issues(self, label: str) -> list[Issue]:
        found = self._api.pages("issues", state="open", type="issues", labels=label)
        # For a label that the repository does not have, Gitea lists every issue.
        issues = map(replies.issue_of, found)
        return [issue for issue in issues if label.lower() in map(str.lower, issue.labels)]

    @reads_replies
    def issue(self, number: int) -> Issue:
        issue = self._api.get(f"issues/{number}")
        if issue["pull_request"]:
            raise ForgeError(Trouble.MISSING, f"#{number} is a pull request, and not an issue")
        return replies.issue_of(issue)

    @reads_replies
    def issue_comments(self, number: int) -> list[Comment]:
        return list(map(replies.comment_of, self._api.get(f"issues/{number}/comments")))

    @reads_replies
    def labelling(self, number: int, label: str) -> Labelling | None:
        # This comes first, so that any edit that it shows is in the history that is read next.
        issue = self._api.get(f"issues/{number}")
        events = list(self._api.pages(f"issues/{number}/timeline"))
        changes = [e for e in events if e["label"] and e["label"]["name"].lower() == label.lower()]
        if not changes or changes[-1]["body"] != "1":  # It is empty for a label that was taken off.
            return None
        put = changes[-1]
        renames = (e for e in events if e["type"] == "change_title" and e["id"] > put["id"])
        title = next((event["old_title"] for event in renames), issue["title"])
        is_untouched = replies.moment(issue["updated_at"]) <= replies.moment(put["created_at"])
        is_same = is_untouched or self._was_never_edited(number)
        return Labelling(replies.login_of(put), title, issue["body"] if is_same else None)

    def _was_never_edited(self, number: int) -> bool:
        """The API has no history of edits, but the pages of a public repository count them."""
        counts = self._api.public_page(f"issues/{number}/content-history/overview")
        with suppress(LookupError, TypeError, ValueError):
            return "0" not in json.loads(counts)["editedHistoryCountMap"]
        return False


def _in_actions(url: str) -> str:
    return url.partition("/actions/runs/")[2]
