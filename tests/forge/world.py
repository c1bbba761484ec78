"""A forge as the other people of a project use it. Each kind has one, real or a stand-in."""

from abc import ABC, abstractmethod

ME, REVIEWER, STRANGER = "dana", "robin", "sam"
"""`gt` has the first one's token. The second may write too, and the third may only comment."""


class World(ABC):
    """One new repository on a server on loopback, which starts as a copy of a local one."""

    kind: str
    url: str
    repository: str
    token: str
    remote: str
    """The address that git fetches from and pushes to, as ME."""

    @abstractmethod
    def protect(self, branch, check):
        """Refuse pushes to it, and merges that lack an approval or a pass of this check."""

    @abstractmethod
    def fork(self):
        """Make ME a fork, and return its `owner/name` and its remote."""

    @abstractmethod
    def open_issue(self, author, title, text):
        """Return its number."""

    @abstractmethod
    def label_issue(self, number, by, label): ...

    @abstractmethod
    def edit_issue(self, number, by, text): ...

    @abstractmethod
    def comment_on_issue(self, number, author, text): ...

    @abstractmethod
    def close_issue(self, number): ...

    @abstractmethod
    def is_issue_open(self, number): ...

    @abstractmethod
    def pulls(self):
        """All of them, oldest first, as dicts of number, state (open, merged or closed), title,
        body, branch, head, base, draft, labels and reviewers."""

    @abstractmethod
    def report_check(self, commit, name, state, log=""):
        """`state` is pending, passed or failed. Without logs, `log` is the description."""

    @abstractmethod
    def comment(self, number, author, text, path=None, line=None):
        """With a path, it starts an inline thread."""

    @abstractmethod
    def review(self, number, author, approve, text=""):
        """Approve, or request changes."""

    @abstractmethod
    def said_on(self, number):
        """Each comment of any kind, as (author, text)."""

    @abstractmethod
    def merge(self, number, strategy, delete_branch=False):
        """As REVIEWER, by merge, squash or rebase."""

    @abstractmethod
    def close_pull(self, number): ...
