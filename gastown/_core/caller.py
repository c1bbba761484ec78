"""Who is asking for something. Code learns that from a `Caller`, never from its own process."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from gastown._core.errors import Forbidden

MAYOR = "mayor"

SPAWN_MARKER = "GT_SPAWN_ID"
"""The variable that holds a polecat's spawn id, in every process of that polecat."""
RUN_MARKER = "GT_REFINERY_ID"
"""The variable that marks the merge queue's set-up and test commands, and all that they start."""
LOOP_MARKER = "GT_LOOP_RIG"
"""The variable that marks the workers and commands of a rig's loops, for `gt estop`."""
FREEZE_FILE = "GT_FREEZE_FILE"
"""The variable that names a file. While that exists, a command neither starts nor times out."""
AGENT_SHELL_MARKERS = ("CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX", "GEMINI_CLI")
"""Each agent CLI sets one of these variables for the commands that it runs."""


class Author(StrEnum):
    """Whose words a task, nudge or mail is."""

    PERSON = "person"
    AGENT = "agent"
    GT = "gt"


class Sender(NamedTuple):
    """The signature on a mail or a nudge."""

    address: str
    author: str = Author.GT
    spawn_id: str | None = None


class Listener:
    """Hears from an operation while it runs. This one ignores it all; a front end shows it."""

    attended = False
    """Whether a person is there, so that it is worth waiting for an answer."""

    def say(self, text: str) -> None:
        """Report a step that has been taken."""

    def warn(self, text: str) -> None:
        """Report something that the caller should know, but that stops nothing."""

    def item(self, record: Any) -> None:
        """Report one part of the result early. The operation's declaration gives its type."""

    def show_output(self, line: str) -> None:
        """Show a line of a slow command that the operation waits for, such as a set-up."""

    def show_progress(self, text: str) -> None:
        """Show what is going on now, in place of the last such line. Empty text clears it."""

    def ask(self, prompt: str) -> str | None:
        """Ask a question and return the answer, or None if there is nobody to give one."""
        return None


class Caller(NamedTuple):
    """The person, an agent or gt itself. By default it is gt, with no folder or environment."""

    author: Author = Author.GT
    address: str = MAYOR
    """Its mailbox. The events and mail that it causes are signed with this."""
    spawn_id: str | None = None
    """Set if it is one of a polecat's processes."""
    folder: Path = Path("/")
    env: Mapping[str, str] = MappingProxyType({})
    town_root: Path | None = None
    """The town that it has chosen. If None, its environment and folder decide."""
    listener: Listener = Listener()

    @property
    def sender(self) -> Sender:
        return Sender(self.address, self.author, None if self.address == MAYOR else self.spawn_id)

    @property
    def speaks_for_polecat(self) -> bool:
        """True in the merge queue's test runs too, since a polecat may have written the test."""
        return bool(self.spawn_id or self.env.get(RUN_MARKER))

    @property
    def is_person(self) -> bool:
        return self.author == Author.PERSON and not self.speaks_for_polecat

    def require_person(self, action: str) -> None:
        """Refuse anyone but the person. `action` completes "cannot ..."."""
        if not self.is_person:
            raise Forbidden(
                f"cannot {action}: only the person may, and this is an agent's shell",
                "Ask them to run it in a terminal of their own.",
            )

    def __repr__(self) -> str:
        # The environment holds keys, which must not reach a log or a traceback.
        return f"Caller({self.author}, {self.address})"


def caller_in(env: Mapping[str, str], folder: Path) -> Caller:
    """Tell who a process is from its environment."""
    rig, name = env.get("GT_RIG"), env.get("GT_POLECAT")
    address = f"{rig}/{name}" if rig and name else MAYOR
    is_agent = address != MAYOR or any(map(env.get, (SPAWN_MARKER, *AGENT_SHELL_MARKERS)))
    author = Author.AGENT if is_agent else Author.PERSON
    return Caller(author, address, env.get(SPAWN_MARKER) or None, folder, env)
