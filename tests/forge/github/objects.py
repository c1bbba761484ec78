"""The stand-in's model, as objects of GitHub's GraphQL API."""

from collections import Counter
from datetime import UTC, datetime

from tests.forge.github.queries import Failure

CONCLUSIONS = {"passed": "success", "failed": "failure", "skipped": "skipped", "pending": None}


def stamp(at):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def status_state(check):
    return CONCLUSIONS[check.state] or "pending"


class Objects:
    def __init__(self, server, viewer):
        self.server, self.viewer = server, viewer

    def root(self):
        return {
            "viewer": {"login": self.viewer},
            "repository": self._repository,
            "node": self._node,
            "enqueuePullRequest": self._enqueue,
        }

    def _list(self, items, **more):
        """Only `first` gets small pages, since `last` is asked for once and never paged."""

        def page(first=None, last=None, after=None):
            start = int(after or 0) if first else max(0, len(items) - last)
            end = start + min(first, self.server.page_size) if first else len(items)
            info = {"hasNextPage": end < len(items), "endCursor": str(end) if items else None}
            return {"nodes": items[start:end], "totalCount": len(items), "pageInfo": info} | more

        return page

    def _repository(self, owner, name, followRenames):
        if not (repo := self.server.hub.repositories.get(f"{owner}/{name}")):
            raise Failure("NOT_FOUND", f"Could not resolve to a Repository '{owner}/{name}'.")

        def numbered(among, kind, shown):
            def find(number):
                if number not in among:
                    raise Failure("NOT_FOUND", f"Could not resolve to {kind} number {number}.")
                return shown(repo, among[number])

            return find

        def from_branch(headRefName, **page):
            pulls = [pull for pull in repo.pulls.values() if pull.branch == headRefName]
            return self._list([self._pull(repo, pull) for pull in pulls])(**page)

        return {
            "pullRequest": numbered(repo.pulls, "a PullRequest", self._pull),
            "issue": numbered(repo.issues, "an Issue", self._issue),
            "pullRequests": from_branch,
            "mergeCommitAllowed": "merge" in repo.strategies,
            "squashMergeAllowed": "squash" in repo.strategies,
            "rebaseMergeAllowed": "rebase" in repo.strategies,
        }

    def _all_pulls(self):
        return [pull for r in self.server.hub.repositories.values() for pull in r.pulls.values()]

    def _node(self, id):
        return next(t for pull in self._all_pulls() for t in self._threads(pull) if t["id"] == id)

    def _enqueue(self, input):
        [pull] = [pull for pull in self._all_pulls() if f"PR_{pull.id}" == input["pullRequestId"]]
        assert pull.head == input["expectedHeadOid"] and pull not in self.server.merge_queue
        self.server.merge_queue.append(pull)
        return {"clientMutationId": None}

    def _actor(self, login):
        if login == "ghost":
            return None
        kind = "Bot" if login.endswith("[bot]") else "User"
        return {"__typename": kind, "login": login.removesuffix("[bot]")}

    def _said(self, said):
        times = dict.fromkeys(("createdAt", "publishedAt", "updatedAt"), stamp(said.at))
        return times | {
            "fullDatabaseId": str(said.id),
            "author": self._actor(said.author),
            "body": said.text,
            "isMinimized": said.id in self.server.hidden,
            "state": "PENDING" if said.id in self.server.unsent else "SUBMITTED",
        }

    def _reviews(self, repo, pull):
        """GitHub wraps each inline comment in a review, if need be one without a body."""
        reviews = []
        for said in sorted([*pull.reviews, *(c for c in pull.comments if c.thread)], key=_when):
            review = self._said(said) | {"authorCanPushToRepository": said.author in repo.writers}
            state = "COMMENTED"
            if said in pull.reviews:
                state = "DISMISSED" if said.dismissed else said.state.upper()
            else:
                review["body"] = ""
            reviews.append(review if review["state"] == "PENDING" else review | {"state": state})
        return reviews

    def _threads(self, pull):
        return [
            {
                "__typename": "PullRequestReviewThread",
                "id": f"PRRT_{first.id}",
                "isResolved": first.resolved,
                "path": first.path,
                "line": first.line,
                "originalLine": first.line,
                "comments": self._list(
                    [self._said(each) for each in pull.comments if each.thread == first.id]
                ),
            }
            for first in pull.comments
            if first.thread == first.id
        ]

    def _pull(self, repo, pull):
        verdicts = [s.upper() for who, s in pull.verdicts().items() if who in repo.writers]
        decision = min(verdicts, key=("CHANGES_REQUESTED", "APPROVED").index, default=None)
        is_protected = pull.base in repo.protected
        linear = {"requiresLinearHistory": self.server.linear_history}
        return {
            "id": f"PR_{pull.id}",
            "number": pull.number,
            "url": f"{self.server.url}/{repo.name}/pull/{pull.number}",
            "state": pull.state.upper(),
            "updatedAt": stamp(pull.updated_at),
            "body": pull.body,
            "isDraft": pull.draft,
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "baseRef": {"refUpdateRule": None, "branchProtectionRule": linear},
            "isCrossRepository": pull.source is not repo,
            "headRepositoryOwner": {"__typename": "User", "login": pull.source.name.split("/")[0]},
            "mergeCommit": pull.merge_commit and {"oid": pull.merge_commit},
            "mergeable": lambda: self._standing(repo, pull)[0],
            "mergeStateStatus": lambda: self._standing(repo, pull)[1],
            "canBeRebased": True,
            "isMergeQueueEnabled": self.server.merge_queue is not None,
            "isInMergeQueue": pull in (self.server.merge_queue or ()),
            "reviewDecision": (decision or "REVIEW_REQUIRED") if is_protected else None,
            "reviewRequests": self._list(pull.reviewers),
            "latestOpinionatedReviews": lambda writersOnly, **page: self._list(
                [{"state": state} for state in verdicts]
            )(**page),
            "comments": self._list([self._said(c) for c in pull.comments if not c.thread]),
            "reviews": self._list(self._reviews(repo, pull)),
            "reviewThreads": self._list(self._threads(pull)),
            "statusCheckRollup": lambda: self._rollup(repo.checks_on(pull.head)),
        }

    def _standing(self, repo, pull):
        if pull.state != "open" or self.server.working_out_merges:
            return "UNKNOWN", "UNKNOWN"
        if repo.conflicts(pull):
            return "CONFLICTING", "DIRTY"
        if repo.blocker(pull) and pull.base in repo.protected:
            return "MERGEABLE", "BLOCKED"
        is_green = all(c.state in ("passed", "skipped") for c in repo.checks_on(pull.head))
        return "MERGEABLE", "CLEAN" if is_green else "UNSTABLE"

    def _rollup(self, checks):
        def counts(states):
            return [{"state": state.upper(), "count": n} for state, n in Counter(states).items()]

        contexts = self._list(
            [_context(check) for check in checks],
            checkRunCountsByState=counts(status_state(c) for c in checks if not c.external),
            statusContextCountsByState=counts(status_state(c) for c in checks if c.external),
        )
        return {"contexts": contexts} if checks else None

    def _issue(self, repo, issue):
        edits = [event for event in issue.events if event.kind == "edited"]
        texts = [*(edit.value for edit in edits), issue.body] if edits else []
        versions = [
            {"editedAt": stamp(made.at), "diff": text, "deletedAt": None}
            | ({"diff": None, "deletedAt": stamp(made.at)} if text in self.server.erased else {})
            for made, text in zip([issue, *edits], texts, strict=False)
        ]
        events = [self._event(e) for e in issue.events if e.kind in ("labelled", "renamed")]
        return {
            "title": issue.title,
            "body": issue.body,
            "createdAt": stamp(issue.at),
            "lastEditedAt": stamp(edits[-1].at) if edits else None,
            "comments": self._list([self._said(comment) for comment in issue.comments]),
            "timelineItems": lambda itemTypes, **page: self._list(events)(**page),
            "userContentEdits": self._list([*versions[:0:-1][:99], *versions[:1]]),
        }

    def _event(self, event):
        return {
            "__typename": "LabeledEvent" if event.kind == "labelled" else "RenamedTitleEvent",
            "createdAt": stamp(event.at),
            "actor": self._actor(event.by),
            "label": {"name": event.value},
            "previousTitle": event.value,
        }


def _when(said):
    return said.at


def _context(check):
    conclusion = CONCLUSIONS[check.state]
    return {
        "__typename": "StatusContext" if check.external else "CheckRun",
        "id": f"C_{check.id}",
        "createdAt": stamp(check.at),
        "state": status_state(check).upper(),
        "status": "COMPLETED" if conclusion else "IN_PROGRESS",
        "conclusion": conclusion and conclusion.upper(),
    }
