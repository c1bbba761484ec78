"""What `gt` asks of a forge. One object stands for one repository and one login."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from gastown._core.errors import GtError
from refinery._forge.records import Check, Comment, Head, Issue, Labelling, Pull


class Trouble(StrEnum):
    LOGIN = "login"
    """The token is missing, wrong or expired."""
    RIGHTS = "rights"
    RATE_LIMIT = "rate_limit"
    AWAY = "away"
    """No answer, a 5xx, or a reply that cannot be read."""
    MISSING = "missing"
    REFUSED = "refused"
    """The forge understood, and will not do it."""


class ForgeError(GtError):
    """The only error that a forge raises. It never holds the token."""

    def __init__(self, trouble: Trouble, message: str, hint: str = "", wait: float = 0) -> None:
        super().__init__(message, hint)
        self.trouble = trouble
        self.wait = wait
        """The seconds for which the forge has asked to be left alone."""


@dataclass(frozen=True)
class Address:
    url: str
    """The server's web address, with no slash at the end."""
    repository: str
    """As in `owner/name`, or GitLab's `group/subgroup/name`."""
    token: str = field(repr=False)


class Forge(ABC):
    """Every call has a timeout and reads all pages. None retries or sleeps: the caller decides."""

    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def login(self) -> str:
        """Return whose token it is."""

    @abstractmethod
    def may_write(self, login: str) -> bool:
        """Return whether this account may push to the repository."""

    @abstractmethod
    def find_pull(self, head: Head) -> Pull | None:
        """Return the latest pull request from this branch, open or not."""

    @abstractmethod
    def open_pull(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> Pull: ...

    @abstractmethod
    def add_to_pull(self, number: int, labels: Sequence[str], reviewers: Sequence[str]) -> None:
        """Add labels and ask for reviews. It is safe to repeat."""

    @abstractmethod
    def edit_pull(self, number: int, *, body: str | None = None, base: str | None = None) -> None:
        """Change what is given."""

    @abstractmethod
    def close_pull(self, number: int) -> None: ...

    @abstractmethod
    def marks(self, numbers: Collection[int]) -> dict[int, str]:
        """Return for each pull request a text that changes whenever there may be news of it.

        News is a change of its state, head, checks, reviews, comments or conflicts. This is what
        is polled, so it costs as little as the forge allows. One that does not exist is left out.
        """

    @abstractmethod
    def pull(self, number: int) -> Pull: ...

    @abstractmethod
    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        """Return the latest run of each check on a commit, which may head that pull request."""

    @abstractmethod
    def log_of(self, check: Check) -> str:
        """Return up to the last megabyte of a check's log, or "" if the forge has none."""

    @abstractmethod
    def comments(self, number: int) -> list[Comment]:
        """Return all that people have said on a pull request, by any channel, oldest first."""

    @abstractmethod
    def reply(self, number: int, text: str, to: Comment | None = None) -> None:
        """Comment on a pull request, in the thread of `to` where the forge allows that."""

    @abstractmethod
    def merge(self, number: int, head_commit: str, strategy: str) -> bool:
        """Merge, unless the head has moved. Return False if the forge's rules do not allow it yet.

        It never uses an administrator's right to pass over them. `strategy` is a value of
        `refinery.strategy`, and gives way to one that the repository allows.
        """

    @abstractmethod
    def labelled_issues(self, label: str) -> list[Issue]:
        """Return the open issues with this label, without pull requests. This is polled too."""

    @abstractmethod
    def issue(self, number: int) -> Issue: ...

    @abstractmethod
    def issue_comments(self, number: int) -> list[Comment]: ...

    @abstractmethod
    def labelling(self, number: int, label: str) -> Labelling | None: ...
