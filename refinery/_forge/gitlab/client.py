"""The `Forge` for GitLab, whose pull requests are called merge requests."""

import hashlib
from collections.abc import Collection, Sequence
from urllib.parse import quote

from refinery._forge.gitlab import pipelines, replies
from refinery._forge.gitlab.api import Answered, Api
from refinery._forge.gitlab.notes import as_plain_text, comments_in, edited_since
from refinery._forge.gitlab.replies import MergeRequest, Project, User
from refinery._forge.interface import Address, Forge, ForgeError, Trouble
from refinery._forge.records import Check, Comment, Head, Issue, Labelling, Pull, PullState, Review

_DEVELOPER = 30
_LONGEST_TITLE = 255
_ENDED = {"merged": PullState.MERGED, "closed": PullState.CLOSED}
_NOT_YET = (405, 406, 409, 422)


class GitLab(Forge):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._api = Api(address)
        self._path = _path_of(address.repository)
        self._project_ids: dict[str, int] = {}
        self._bots: dict[int, bool] = {}
        self._quiet: dict[int, tuple[str, str]] = {}
        """For each merge request with no pipeline running: what was polled, and its mark."""

    def login(self) -> str:
        return self._api.get(User, "/user").username

    def may_write(self, login: str) -> bool:
        # By id, so that a project that cannot be seen is an error and not a "no".
        members = f"/projects/{self._id_of(self.address.repository)}/members/all"
        user = self._user(login)
        member = user and self._api.find(replies.Member, f"{members}/{user.id}")
        return bool(member and member.state == "active" and member.access_level >= _DEVELOPER)

    def find_pull(self, head: Head) -> Pull | None:
        source = self._id_of(head.repository)
        path = f"{self._path}/merge_requests"
        listed = self._api.every(MergeRequest, path, source_branch=head.branch, state="all")
        numbers = [request.iid for request in listed if request.source_project_id == source]
        return self.pull(max(numbers)) if numbers else None

    def open_pull(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> Pull:
        request = self._api.send(
            MergeRequest,
            "post",
            f"{_path_of(head.repository)}/merge_requests",
            source_branch=head.branch,
            target_branch=base,
            target_project_id=self._id_of(self.address.repository),
            title=(f"Draft: {title}" if draft else title)[:_LONGEST_TITLE],
            description=as_plain_text(body),
        )
        return self._as_pull(request)

    def add_to_pull(self, number: int, labels: Sequence[str], reviewers: Sequence[str]) -> None:
        if labels:
            self._update(number, add_labels=",".join(labels))
        users = {login: self._user(login) for login in reviewers}
        if wanted := [user.id for user in users.values() if user]:
            present = [user.id for user in self._request(number).reviewers]
            if not set(wanted) <= set(present):
                self._update(number, reviewer_ids=list(dict.fromkeys(present + wanted)))
        if unknown := [login for login, user in users.items() if not user]:
            message = f"{self.address.url} has no user named {', '.join(unknown)}"
            raise ForgeError(Trouble.REFUSED, message, "Correct forge.reviewers.")

    def edit_pull(self, number: int, *, body: str | None = None, base: str | None = None) -> None:
        changes = {"description": body and as_plain_text(body), "target_branch": base}
        if given := {name: value for name, value in changes.items() if value is not None}:
            self._update(number, **given)

    def close_pull(self, number: int) -> None:
        self._update(number, state_event="close")

    def marks(self, numbers: Collection[int]) -> dict[int, str]:
        # The list says nothing of pipelines, so a merge request is read singly when any pipeline
        # of its projects has changed, and for as long as its own runs.
        changes: dict[int, str] = {}
        marks, quiet = {}, {}
        for listed in self._listed(sorted(numbers)):
            projects = sorted({listed.target_project_id, listed.source_project_id or 0} - {0})
            for project in set(projects) - changes.keys():
                changes[project] = pipelines.latest_change(self._api, project)
            polled = listed.model_dump_json() + "".join(changes[each] for each in projects)
            before, mark = self._quiet.get(listed.iid, ("", ""))
            is_running = False
            if polled != before:
                mark, is_running = self._mark(listed.iid)
            marks[listed.iid] = mark
            if not is_running:
                quiet[listed.iid] = (polled, mark)
        self._quiet = quiet
        return marks

    def pull(self, number: int) -> Pull:
        return self._as_pull(self._request(number))

    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        request = None if number is None else self._request(number)
        return pipelines.checks_on(self._api, self._id_of(self.address.repository), commit, request)

    def log_of(self, check: Check) -> str:
        return pipelines.log_of(self._api, check)

    def comments(self, number: int) -> list[Comment]:
        return self._comments(self._path_to(number))

    def reply(self, number: int, text: str, to: Comment | None = None) -> None:
        path, body = self._path_to(number), as_plain_text(text)
        if to and to.thread:
            try:
                thread = f"{path}/discussions/{quote(to.thread, safe='')}"
                self._api.send(replies.Note, "post", f"{thread}/notes", body=body)
                return
            except ForgeError as error:
                if error.trouble is not Trouble.MISSING:  # The thread may have been deleted.
                    raise
        self._api.send(replies.Note, "post", f"{path}/notes", body=body)

    def merge(self, number: int, head_commit: str, strategy: str) -> bool:
        request = self._request(number)
        if request.sha != head_commit or request.detailed_merge_status not in ("mergeable", None):
            return request.sha == head_commit and request.state == "merged"
        project = self._api.get(Project, self._path)
        if project.merge_trains_enabled:
            raise ForgeError(
                Trouble.REFUSED,
                f"cannot merge {request.web_url}: that would pass over the project's merge train",
                "Add it to the train yourself, and turn forge.auto_merge off.",
            )
        # The project alone chooses between a merge commit and a fast-forward.
        forced = {"always": True, "never": False}
        squash = forced.get(project.squash_option or "", strategy == "squash")
        path = f"{self._path_to(number)}/merge"
        try:
            merged = self._api.send(MergeRequest, "put", path, sha=head_commit, squash=squash)
        except Answered as error:
            if error.http_status in _NOT_YET:
                return False
            if (
                error.http_status != 401
            ):  # Here it means a missing right, as the token has just worked.
                raise
            raise ForgeError(
                Trouble.RIGHTS,
                f"cannot merge {request.web_url}: you may not merge into {request.target_branch}",
                "Ask a maintainer to merge it, or turn forge.auto_merge off.",
            ) from None
        return merged.state == "merged"

    def labelled_issues(self, label: str) -> list[Issue]:
        found = self._api.every(replies.Issue, f"{self._path}/issues", labels=label, state="opened")
        # To GitLab, the labels `Any` and `None` are wildcards.
        return [_as_issue(issue) for issue in found if label in issue.labels]

    def issue(self, number: int) -> Issue:
        return _as_issue(self._api.get(replies.Issue, f"{self._path}/issues/{number}"))

    def issue_comments(self, number: int) -> list[Comment]:
        return self._comments(f"{self._path}/issues/{number}")

    def labelling(self, number: int, label: str) -> Labelling | None:
        # The text is read first, so that any edit which it holds has left its note.
        issue, path = self.issue(number), f"{self._path}/issues/{number}"
        events = self._api.every(replies.LabelEvent, f"{path}/resource_label_events")
        added = [e for e in events if e.action == "add" and e.label and e.label.name == label]
        last = max(added, key=lambda event: event.created_at, default=None)
        if not (last and last.user):
            return None
        discussions = self._api.every(replies.Discussion, f"{path}/discussions")
        notes = [note for discussion in discussions for note in discussion.notes]
        retitled, rewritten = edited_since(notes, last.created_at.timestamp())
        title, text = None if retitled else issue.title, None if rewritten else issue.text
        return Labelling(last.user.username, title, text)

    def _path_to(self, number: int) -> str:
        return f"{self._path}/merge_requests/{number}"

    def _request(self, number: int) -> MergeRequest:
        return self._api.get(MergeRequest, self._path_to(number))

    def _update(self, number: int, **changes: object) -> None:
        self._api.send(MergeRequest, "put", self._path_to(number), **changes)

    def _listed(self, numbers: Sequence[int]) -> list[MergeRequest]:
        path = f"{self._path}/merge_requests"
        query = {"state": "all", "with_merge_status_recheck": "true"}
        groups = ({"iids[]": numbers[at : at + 100]} for at in range(0, len(numbers), 100))
        return [
            r for group in groups for r in self._api.every(MergeRequest, path, **query, **group)
        ]

    def _mark(self, number: int) -> tuple[str, bool]:
        """Return its mark, and whether a pipeline is running for it."""
        request = self._request(number)
        # One job may fail, or another service report, with no change to the head pipeline.
        project, is_open = request.target_project_id, request.state not in _ENDED
        commit = request.sha if is_open else None
        checks = pipelines.checks_on(self._api, project, commit, request) if commit else []
        mark = hashlib.sha256(f"{request.model_dump_json()}{checks}".encode()).hexdigest()
        head = request.head_pipeline
        return mark, bool(is_open and head and pipelines.is_running(head))

    def _as_pull(self, request: MergeRequest) -> Pull:
        state = _ENDED.get(request.state, PullState.OPEN)
        is_known = request.merge_status in ("can_be_merged", "cannot_be_merged")
        # GitLab also claims conflicts for a branch that is missing or has no commits.
        conflicts = request.has_conflicts and request.detailed_merge_status != "commits_status"
        landed = request.merge_commit_sha or request.squash_commit_sha or request.sha
        return Pull(
            number=request.iid,
            url=request.web_url,
            state=state,
            head_commit=request.sha or "",
            base=request.target_branch,
            is_draft=request.draft,
            conflicts=conflicts if is_known else None,
            review=self._review(request),
            merge_commit=landed if state is PullState.MERGED else None,
            body=request.description or "",
        )

    def _review(self, request: MergeRequest) -> Review:
        path = self._path_to(request.iid)
        asked = self._api.every(replies.Reviewer, f"{path}/reviewers") if request.reviewers else []
        if "requested_changes" in (request.detailed_merge_status, *(each.state for each in asked)):
            return Review.CHANGES_REQUESTED
        approvals = self._api.get(replies.Approvals, f"{path}/approvals")
        if approvals.approvals_left or request.detailed_merge_status == "not_approved":
            return Review.AWAITED
        if approvals.approved_by:
            return Review.APPROVED
        return Review.AWAITED if asked else Review.NONE

    def _comments(self, path: str) -> list[Comment]:
        return comments_in(self._api.every(replies.Discussion, f"{path}/discussions"), self._is_bot)

    def _is_bot(self, author: User) -> bool:
        if author.id not in self._bots:
            user = self._api.find(User, f"/users/{author.id}")
            self._bots[author.id] = bool(user and user.bot)
        return self._bots[author.id]

    def _user(self, login: str) -> User | None:
        user = self._api.first(User, "/users", username=login)
        return user if user and user.username.lower() == login.lower() else None

    def _id_of(self, repository: str) -> int:
        if repository not in self._project_ids:
            self._project_ids[repository] = self._api.get(Project, _path_of(repository)).id
        return self._project_ids[repository]


def _path_of(repository: str) -> str:
    return f"/projects/{quote(repository, safe='')}"


def _as_issue(issue: replies.Issue) -> Issue:
    return Issue(
        number=issue.iid,
        url=issue.web_url,
        title=issue.title,
        text=issue.description or "",
        author=issue.author.username,
        is_open=issue.state == "opened",
        labels=tuple(issue.labels),
    )
