"""What a row of any CLI's transcript can mean."""

import zlib
from dataclasses import dataclass
from typing import Any

from polecat._agents.interface import Activity, Tokens

Row = dict[str, Any]


@dataclass(slots=True)
class Heard:
    """A prompt came through the input box or the queue, from a person or from gt."""

    text: str


@dataclass(slots=True)
class Started:
    """A turn began, or carried on, with no prompt."""


@dataclass(slots=True)
class Said:
    text: str
    id: str = ""
    """Set where a CLI writes one message several times."""


@dataclass(slots=True)
class Answered:
    """The person answered a question that the CLI put to them in a dialog."""

    text: str
    id: str = ""
    """Set where a CLI writes one answer several times."""


@dataclass(slots=True)
class Called:
    id: str
    name: str
    arguments: object
    continues: bool = False
    """It only waits for more of a command that an earlier call left running."""

    @property
    def command(self) -> str:
        return self._given("command") or self._given("cmd")

    @property
    def plan(self) -> str:
        """The plan that it asks the person to approve."""
        return self._given("plan") if self.name == "ExitPlanMode" else ""

    @property
    def subject(self) -> str:
        return self.command or self._given("file_path")

    @property
    def label(self) -> str:
        return (f"{self.name}: {subject}" if (subject := self.subject) else self.name)[:200]

    def _given(self, name: str) -> str:
        return str(self.arguments.get(name) or "") if isinstance(self.arguments, dict) else ""


@dataclass(slots=True)
class Returned:
    id: str
    output: str = ""
    """Without the CLI's own wrapping, which differs on every call."""
    failed: bool = False
    pending: bool = False
    """The command is still running."""
    media: int = 0
    """A hash of its images, and of whatever else is not text."""


@dataclass(slots=True)
class Compacted:
    """The conversation was replaced by a summary of itself."""

    cost: Tokens | None = None
    """What no `Used` reports. None if the CLI gives no figure at all."""


@dataclass(slots=True)
class Used:
    """The cost of one reply. A later one with the same id replaces it."""

    id: str
    tokens: Tokens
    window: int = 0


@dataclass(slots=True)
class Filled:
    """How full the context is, from an agent whose `Used` covers a whole turn."""

    context: int
    window: int


@dataclass(slots=True)
class Ended:
    interrupted: bool = False


@dataclass(slots=True)
class Failed:
    """The CLI's own report of an error that ended the turn. Never a tool's output."""

    text: str
    outcome: Activity = Activity.GAVE_UP
    resets_at: float | None = None


@dataclass(slots=True)
class Version:
    number: str


@dataclass(slots=True)
class Model:
    """The model that the replies from here on are by."""

    name: str


Step = Said | Called | Returned
Cost = Compacted | Used | Filled
Event = Step | Heard | Answered | Started | Cost | Ended | Failed | Version | Model


def texts_of(content: object) -> list[str]:
    """The text in a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return [content]
    parts = content if isinstance(content, list) else []
    visible = (part for part in parts if isinstance(part, dict) and not part.get("thought"))
    return [part["text"] for part in visible if isinstance(part.get("text"), str)]


def media_of(content: object) -> int:
    """Hash the parts of a result's content that are not text, or return 0 if there are none."""
    parts = content if isinstance(content, list) else []
    media = [part for part in parts if isinstance(part, dict) and "text" not in part]
    return zlib.crc32(ascii(media).encode()) if media else 0


def count(usage: Row, key: str) -> int:
    return max(0, int(usage.get(key) or 0))


def answer_to(question: object, answer: object) -> Answered:
    """A choice such as "SQLite" means nothing alone, so its question goes with it."""
    asked = " ".join(str(question).split())[:300]
    return Answered(f'{answer}\n(In answer to the question "{asked}")')
