"""The other people of a project, acting straight on a stand-in's model."""

import functools

from tests.forge.stand_in.model import Check, Repository
from tests.forge.world import ME, REVIEWER, STRANGER, World


def locked(method):
    """Keep the server's threads out while the model changes."""

    @functools.wraps(method)
    def call(self, *args, **options):
        with self.server.lock:
            return method(self, *args, **options)

    return call


class StandInWorld(World):
    owner = "acme"

    def __init__(self, server, checkout):
        self.server = server
        self.url = server.url
        with server.lock:
            for login in (ME, REVIEWER, STRANGER):
                server.hub.account(login)
            self.token = server.hub.account(ME).token
            self.repository = f"{self.owner}/shop{len(server.hub.repositories) + 1}"
            self.model = Repository(server.hub, self.repository, checkout)
            self.model.writers |= {ME, REVIEWER}
        self.remote = f"{self.url}/{self.repository}.git"

    @locked
    def protect(self, branch, check):
        self.model.protect(branch, check)

    @locked
    def fork(self):
        name = f"{ME}/{self.repository.rpartition('/')[2]}"
        Repository(self.server.hub, name, self.model.bare.path, self.model).writers.add(ME)
        return name, f"{self.url}/{name}.git"

    @locked
    def open_issue(self, author, title, text):
        return self.model.open_issue(author, title, text).number

    @locked
    def label_issue(self, number, by, label):
        self.model.issues[number].label(by, label)

    @locked
    def edit_issue(self, number, by, text):
        self.model.issues[number].edit(by, text)

    @locked
    def comment_on_issue(self, number, author, text):
        self.model.issues[number].comment(author, text)

    @locked
    def close_issue(self, number):
        self.model.issues[number].close(REVIEWER)

    @locked
    def is_issue_open(self, number):
        return self.model.issues[number].state == "open"

    @locked
    def pulls(self):
        plain = ("number", "state", "title", "body", "branch", "head", "base", "draft")
        return [
            {name: getattr(pull, name) for name in plain}
            | {"labels": list(pull.labels), "reviewers": list(pull.reviewers)}
            for pull in self.model.pulls.values()
        ]

    @locked
    def report_check(self, commit, name, state, log="", **options):
        """`options` are the other fields of a `Check`."""
        self.model.checks.append(Check(commit, name, state, log, **options))

    @locked
    def comment(self, number, author, text, path=None, line=None):
        return self.model.pulls[number].comment(author, text, path, line)

    @locked
    def review(self, number, author, approve, text=""):
        state = "approved" if approve else "changes_requested"
        return self.model.pulls[number].review(author, state, text)

    @locked
    def said_on(self, number):
        pull = self.model.pulls[number]
        said = sorted([*pull.comments, *pull.reviews], key=lambda each: each.at)
        return [(each.author, each.text) for each in said if each.text]

    @locked
    def merge(self, number, strategy, delete_branch=False):
        self.model.merge(self.model.pulls[number], REVIEWER, strategy, delete_branch)

    @locked
    def close_pull(self, number):
        self.model.pulls[number].close(REVIEWER)
