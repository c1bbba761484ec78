"""The other people of a project, on a real Gitea."""

import itertools
import subprocess
import time

from tests.forge.gitea.server import ADMIN, Server, running
from tests.forge.world import ME, REVIEWER, STRANGER, World
from tests.support.repos import git
from tests.support.waiting import until

OWNER = "acme"
_numbers = itertools.count(1)


class _Server(Server):
    def new_world(self, checkout):
        return GiteaWorld(self, checkout)


def server(folder):
    return running(folder, _Server)


class GiteaWorld(World):
    """The repository is an organisation's, and ME may write to it but not administer it."""

    kind = "gitea"

    def __init__(self, server, checkout):
        if ME not in server.tokens:
            for login in (ME, REVIEWER, STRANGER):
                server.account(login)
            server.api(ADMIN, "POST", "/orgs", {"username": OWNER})
        self.server, self.url, self.token = server, server.url, server.tokens[ME]
        name, branch = f"shop{next(_numbers)}", git(checkout, "symbolic-ref", "--short", "HEAD")
        self.repository = f"{OWNER}/{name}"
        server.api(ADMIN, "POST", f"/orgs/{OWNER}/repos", {"name": name, "default_branch": branch})
        for login in (ME, REVIEWER):
            self.api(ADMIN, "PUT", f"/collaborators/{login}", {"permission": "write"})
        self.remote = f"{self.url}/{self.repository}.git"
        # A rig's address may hold no password, so the test's own HOME gets git's login.
        helper = f"!f() {{ echo username={ME}; echo password={self.token}; }}; f"
        setting = ["git", "config", "--global", f"credential.{self.url}.helper", helper]
        subprocess.run(setting, check=True, timeout=60)
        git(checkout, "push", "-q", "--all", self.remote)
        until(lambda: not self.api(ME, "GET", "")["empty"], step=0.2)

    def api(self, login, method, path, body=None, **query):
        return self.server.api(login, method, f"/repos/{self.repository}{path}", body, **query)

    def _all(self, path, **query):
        pages = (self.api(ADMIN, "GET", path, page=page, **query) for page in itertools.count(1))
        return [item for page in itertools.takewhile(bool, pages) for item in page]

    def protect(self, branch, check):
        rule = {"rule_name": branch, "required_approvals": 1, "block_on_rejected_reviews": True}
        rule |= {"enable_status_check": True, "status_check_contexts": [check]}
        self.api(ADMIN, "POST", "/branch_protections", rule)

    def fork(self):
        name = self.api(ME, "POST", "/forks", {})["full_name"]
        return name, f"{self.url}/{name}.git"

    def open_issue(self, author, title, text):
        return self.api(author, "POST", "/issues", {"title": title, "body": text})["number"]

    def label_issue(self, number, by, label):
        if label not in [known["name"] for known in self._all("/labels")]:
            self.api(ADMIN, "POST", "/labels", {"name": label, "color": "#00aabb"})
        # Only a writer can label here, so anyone else is one for that moment.
        if by == STRANGER:
            self.api(ADMIN, "PUT", f"/collaborators/{by}", {"permission": "write"})
        self.api(by, "POST", f"/issues/{number}/labels", {"labels": [label]})
        if by == STRANGER:
            self.api(ADMIN, "DELETE", f"/collaborators/{by}")

    def edit_issue(self, number, by, text):
        second = int(time.time())
        until(lambda: int(time.time()) > second)  # Gitea's times are in whole seconds.
        self.api(by, "PATCH", f"/issues/{number}", {"body": text})

    def comment_on_issue(self, number, author, text):
        self.api(author, "POST", f"/issues/{number}/comments", {"body": text})

    def close_issue(self, number):
        self.api(REVIEWER, "PATCH", f"/issues/{number}", {"state": "closed"})

    def is_issue_open(self, number):
        return self.api(ADMIN, "GET", f"/issues/{number}")["state"] == "open"

    def pulls(self):
        return [
            {name: pull[name] for name in ("number", "body", "draft")}
            | {
                "state": "merged" if pull["merged"] else pull["state"],
                "title": pull["title"].removeprefix("WIP: "),
                "branch": pull["head"]["label"],
                "head": pull["head"]["sha"],
                "base": pull["base"]["ref"],
                "labels": [label["name"] for label in pull["labels"] or ()],
                "reviewers": [user["login"] for user in pull["requested_reviewers"] or ()],
            }
            for pull in sorted(self._all("/pulls", state="all"), key=lambda pull: pull["number"])
        ]

    def report_check(self, commit, name, state, log=""):
        state = {"passed": "success", "failed": "failure"}.get(state, state)
        status = {"context": name, "state": state, "description": log}
        self.api(ADMIN, "POST", f"/statuses/{commit}", status)

    def comment(self, number, author, text, path=None, line=None):
        if not path:
            return self.comment_on_issue(number, author, text)
        review = {
            "event": "COMMENT",
            "comments": [{"path": path, "new_position": line, "body": text}],
        }
        return self.api(author, "POST", f"/pulls/{number}/reviews", review)

    def review(self, number, author, approve, text=""):
        review = {"event": "APPROVED" if approve else "REQUEST_CHANGES", "body": text}
        self.api(author, "POST", f"/pulls/{number}/reviews", review)

    def said_on(self, number):
        said = self.api(ADMIN, "GET", f"/issues/{number}/comments")
        for review in self._all(f"/pulls/{number}/reviews"):
            said += self.api(ADMIN, "GET", f"/pulls/{number}/reviews/{review['id']}/comments")
            said.append(review | {"created_at": review["submitted_at"]})
        said.sort(key=lambda each: each["created_at"])
        return [(each["user"]["login"], each["body"]) for each in said if each["body"]]

    def merge(self, number, strategy, delete_branch=False):
        until(lambda: self.api(ADMIN, "GET", f"/pulls/{number}")["mergeable"], step=0.2)
        order = {"Do": strategy, "delete_branch_after_merge": delete_branch}
        self.api(REVIEWER, "POST", f"/pulls/{number}/merge", order)

    def close_pull(self, number):
        self.api(REVIEWER, "PATCH", f"/pulls/{number}", {"state": "closed"})
