"""The `Forge` for GitHub."""

from collections.abc import Collection, Sequence
from urllib.parse import quote

from refinery._forge.github import checks, comments, issues, merging, pulls
from refinery._forge.github.api import Api
from refinery._forge.github.errors import readable
from refinery._forge.github.marks import Marks
from refinery._forge.interface import Address, Forge, ForgeError, Trouble
from refinery._forge.records import Check, Comment, Head, Issue, Labelling, Pull


class GitHub(Forge):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._api = Api(address)
        self._marks = Marks(self._api)
        self._login = ""
        self._reviewers_may_push: dict[str, bool] = {}
        self._labellings: dict[tuple[int, str], tuple[str, Labelling]] = {}

    @readable()
    def login(self) -> str:
        if not self._login:  # Unlike `/user`, this query also answers an app's token.
            self._login = self._api.graphql("query { viewer { login } }")["viewer"]["login"]
        return self._login

    @readable()
    def may_write(self, login: str) -> bool:
        try:
            found = self._api.get(f"collaborators/{quote(login, safe='')}/permission")
        except ForgeError as error:
            if error.trouble is Trouble.RIGHTS and "push access" in error.message:
                # Someone who works from a fork is not told, except on each review.
                is_owner = login.lower() == self._api.owner.lower()
                return is_owner or self._reviewers_may_push.get(login, False)
            if error.trouble is Trouble.MISSING:
                return False
            raise
        return found["permission"] in ("admin", "write")

    @readable()
    def find_pull(self, head: Head) -> Pull | None:
        number = pulls.latest_from(self._api, head)
        return self.pull(number) if number else None

    @readable()
    def open_pull(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> Pull:
        source = {"head": head.branch}
        if pulls.is_fork(self._api, head):
            owner = head.repository.partition("/")[0]
            source = {"head": f"{owner}:{head.branch}", "head_repo": head.repository}
        made = self._api.send(
            "POST", "pulls", base=base, title=title, body=body, draft=draft, **source
        )
        return self.pull(made["number"])

    @readable()
    def add_to_pull(self, number: int, labels: Sequence[str], reviewers: Sequence[str]) -> None:
        if labels:
            self._api.send("POST", f"issues/{number}/labels", labels=list(labels))
        # GitHub refuses the whole list if the author is on it, as in a team's shared settings.
        author = self.login().lower() if reviewers else ""
        names = [name for each in reviewers if (name := each.removeprefix("@")).lower() != author]
        if names:
            self._api.send(
                "POST",
                f"pulls/{number}/requested_reviewers",
                reviewers=[name for name in names if "/" not in name],
                team_reviewers=[name.partition("/")[2] for name in names if "/" in name],
            )

    @readable()
    def edit_pull(self, number: int, *, body: str | None = None, base: str | None = None) -> None:
        if changes := {k: v for k, v in {"body": body, "base": base}.items() if v is not None}:
            self._api.send("PATCH", f"pulls/{number}", **changes)

    @readable()
    def close_pull(self, number: int) -> None:
        self._api.send("PATCH", f"pulls/{number}", state="closed")

    @readable()
    def marks(self, numbers: Collection[int]) -> dict[int, str]:
        return self._marks.read(numbers)

    @readable()
    def pull(self, number: int) -> Pull:
        found = pulls.fetch_pull(self._api, number)
        self._marks.note(number, found)
        return pulls.as_pull(found)

    @readable()
    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        return checks.checks_on(self._api, commit)

    @readable()
    def log_of(self, check: Check) -> str:
        return checks.log_of(self._api, check)

    @readable()
    def comments(self, number: int) -> list[Comment]:
        said, may_push = comments.on_pull(self._api, number)
        self._reviewers_may_push |= may_push
        return said

    @readable()
    def reply(self, number: int, text: str, to: Comment | None = None) -> None:
        if to and to.thread:
            try:
                self._api.send("POST", f"pulls/{number}/comments/{to.thread}/replies", body=text)
                return
            except ForgeError as error:
                # The thread is gone, or the token's owner is in the middle of a review.
                if error.trouble not in (Trouble.MISSING, Trouble.REFUSED):
                    raise
        self._api.send("POST", f"issues/{number}/comments", body=text)

    @readable()
    def merge(self, number: int, head_commit: str, strategy: str) -> bool:
        return merging.merge(self._api, number, head_commit, strategy)

    @readable()
    def labelled_issues(self, label: str) -> list[Issue]:
        return issues.labelled(self._api, label)

    @readable()
    def issue(self, number: int) -> Issue:
        return issues.by_number(self._api, number)

    @readable()
    def issue_comments(self, number: int) -> list[Comment]:
        return comments.on_issue(self._api, number)

    @readable()
    def labelling(self, number: int, label: str) -> Labelling | None:
        # One that was passed over is asked about at many polls, and only REST can answer for free.
        changed_at = self._api.get(f"issues/{number}")["updated_at"]
        known_at, known = self._labellings.get((number, label), ("", None))
        if known_at != changed_at and (known := issues.labelling(self._api, number, label)):
            self._labellings[number, label] = changed_at, known
        return known
