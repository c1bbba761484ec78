"""What a forge holds, whatever its kind."""

import itertools
import re
import secrets
import time
from dataclasses import dataclass, field

from tests.forge.stand_in.repos import Bare

_ids = itertools.count(1000)
_last_moment = 0.0


def new_id():
    return next(_ids)


def now():
    """Never the same millisecond twice, so that what happens in turn can be put in order."""
    global _last_moment
    _last_moment = max(time.time(), _last_moment + 0.002)
    return _last_moment


class Refused(Exception):
    """Its argument is the reason, one of those that the method's docstring lists."""


@dataclass
class Account:
    login: str
    is_bot: bool = False
    id: int = field(default_factory=new_id)
    token: str = field(default_factory=lambda: "made-up-" + secrets.token_hex(12))


@dataclass
class Comment:
    author: str
    text: str
    path: str | None = None
    line: int | None = None
    thread: int | None = None
    """The id of the first comment of its thread, which may be its own."""
    resolved: bool = False
    id: int = field(default_factory=new_id)
    at: float = field(default_factory=now)


@dataclass
class Review:
    author: str
    state: str
    """approved, changes_requested or commented."""
    text: str
    commit: str
    dismissed: bool = False
    id: int = field(default_factory=new_id)
    at: float = field(default_factory=now)


@dataclass
class Check:
    """Each report is a new one. `Repository.checks_on` picks the latest of each name."""

    commit: str
    name: str
    state: str
    """pending, passed, failed or skipped."""
    log: str = ""
    external: bool = False
    """A commit status from another service, which has a description and no log."""
    allow_failure: bool = False
    id: int = field(default_factory=new_id)
    at: float = field(default_factory=now)


@dataclass
class Event:
    kind: str
    """labelled (with the label), edited (the old text), renamed (the old title) or closed."""
    by: str
    value: str = ""
    id: int = field(default_factory=new_id)
    at: float = field(default_factory=now)


@dataclass(kw_only=True)
class Issue:
    number: int
    author: str
    title: str
    body: str
    state: str = "open"
    labels: list[str] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    id: int = field(default_factory=new_id)
    at: float = field(default_factory=now)
    updated_at: float = field(default_factory=now)

    def touch(self):
        self.updated_at = now()

    def record(self, kind, by, value=""):
        self.events.append(Event(kind, by, value))
        self.touch()

    def label(self, by, label):
        if label not in self.labels:
            self.labels.append(label)
            self.record("labelled", by, label)

    def edit(self, by, body):
        self.record("edited", by, self.body)
        self.body = body

    def close(self, by):
        self.state = "closed"
        self.record("closed", by)

    def comment(self, author, text, path=None, line=None, thread=None):
        made = Comment(author, text, path, line, thread)
        if path and not thread:
            made.thread = made.id
        self.comments.append(made)
        self.touch()
        return made


@dataclass(kw_only=True)
class Pull(Issue):
    """Its state may also be `merged`."""

    source: "Repository"
    branch: str
    base: str
    head: str = ""
    heads: list[str] = field(default_factory=list)
    """Each head that it has had."""
    draft: bool = False
    reviewers: list[str] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    merge_commit: str | None = None
    merged_how: str | None = None

    def review(self, author, state, text=""):
        self.reviews.append(Review(author, state, text, self.head))
        self.touch()
        return self.reviews[-1]

    def verdicts(self):
        """Each reviewer's latest approval or request for changes."""
        standing = (r for r in self.reviews if r.state != "commented" and not r.dismissed)
        return {review.author: review.state for review in standing}


class Repository:
    def __init__(self, hub, name, copy_of, parent=None):
        self.hub = hub
        self.id = new_id()
        self.name = name
        self.parent = parent
        self.bare = Bare(hub.folder / f"{name}.git", copy_of)
        self.branches = self.bare.branches()
        self.writers = set()
        self.protected = {}
        """The check that each protected branch requires, beside an approval."""
        self.strategies = {"merge", "squash", "rebase"}
        self.issues = {}
        self.pulls = {}
        self.checks = []
        self._conflicts = {}
        hub.repositories[name] = self

    def protect(self, branch, check):
        self.protected[branch] = check
        self.bare.protect(branch)

    def checks_on(self, commit):
        return list({c.name: c for c in self.checks if c.commit == commit}.values())

    def _next_number(self, among):
        return 1 + (len(self.issues) + len(self.pulls) if self.hub.shares_numbers else len(among))

    def open_issue(self, author, title, body):
        number = self._next_number(self.issues)
        self.issues[number] = Issue(number=number, author=author, title=title, body=body)
        return self.issues[number]

    def open_pull(self, author, source, branch, base, title, body, draft=False):
        """Refuses with no_branch, no_base or exists."""
        if branch not in source.branches:
            raise Refused("no_branch")
        if base not in self.branches:
            raise Refused("no_base")
        if any((p.source, p.branch, p.base) == (source, branch, base) for p in self.open_pulls()):
            raise Refused("exists")
        number = self._next_number(self.pulls)
        words = {"author": author, "title": title, "body": body}
        pull = Pull(number=number, source=source, branch=branch, base=base, draft=draft, **words)
        self.pulls[number] = pull
        self._follow_branch(pull)
        return pull

    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.state == "open"]

    def conflicts(self, pull):
        pair = (self.branches.get(pull.base, pull.head), pull.head)
        if pair not in self._conflicts:
            self._conflicts[pair] = self.bare.merged_tree(*pair) is None
        return self._conflicts[pair]

    def blocker(self, pull):
        """Return not_open, draft, conflict, check, changes_requested or approval, or else None."""
        if pull.state != "open":
            return "not_open"
        if pull.draft:
            return "draft"
        if self.conflicts(pull):
            return "conflict"
        if pull.base not in self.protected:
            return None
        passed = {check.name for check in self.checks_on(pull.head) if check.state == "passed"}
        if self.protected[pull.base] not in passed:
            return "check"
        verdicts = {state for who, state in pull.verdicts().items() if who in self.writers}
        if "changes_requested" in verdicts:
            return "changes_requested"
        return None if verdicts else "approval"

    def merge(self, pull, by, strategy, delete_branch=False):
        """Refuses with what `blocker` returns, or with strategy."""
        if blocker := self.blocker(pull):
            raise Refused(blocker)
        if strategy not in self.strategies:
            raise Refused("strategy")
        message = f"{pull.title} (#{pull.number})"
        tip = self.bare.combine(self.branches[pull.base], pull.head, strategy, message)
        if not tip:
            raise Refused("conflict")
        self.bare.git("update-ref", f"refs/heads/{pull.base}", tip)
        pull.state, pull.merge_commit, pull.merged_how = "merged", tip, strategy
        pull.touch()
        if pull.base == self.bare.default_branch:
            for number in self.hub.closed_by(pull.body) & self.issues.keys():
                self.issues[number].close(by)
        if delete_branch:
            pull.source.bare.git("update-ref", "-d", f"refs/heads/{pull.branch}")
            # Both forges move what was stacked on a merged branch, rather than close it.
            for above in self.open_pulls():
                if (self, above.base) == (pull.source, pull.branch):
                    above.base = pull.base
                    above.touch()
        self.hub.notice_push(self)
        self.hub.notice_push(pull.source)

    def follow_branches(self):
        for pull in self.open_pulls():
            if pull.branch in pull.source.branches and pull.base in self.branches:
                self._follow_branch(pull)
            else:
                pull.close(pull.author)

    def _follow_branch(self, pull):
        if (head := pull.source.branches[pull.branch]) != pull.head:
            ref = self.hub.pull_ref.format(pull.number)
            self.bare.git("fetch", "-q", pull.source.bare.path, f"+refs/heads/{pull.branch}:{ref}")
            pull.head = head
            pull.heads.append(head)
            pull.touch()


class Hub:
    """All the accounts and repositories of one server."""

    def __init__(self, folder, *, pull_ref, shares_numbers):
        self.folder = folder
        self.pull_ref = pull_ref
        self.shares_numbers = shares_numbers
        self.accounts = {}
        self.repositories = {}

    def account(self, login):
        """Anyone who is named has an account. A bot's login ends in `[bot]` or `-bot`."""
        return self.accounts.setdefault(login, Account(login, login.endswith(("[bot]", "-bot"))))

    def owner_of(self, token):
        return next((a for a in self.accounts.values() if a.token == token), None)

    def notice_push(self, repository):
        repository.branches = repository.bare.branches()
        for affected in filter(None, (repository, repository.parent)):
            affected.follow_branches()

    @staticmethod
    def closed_by(body):
        found = re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)", body)
        return set(map(int, found))
