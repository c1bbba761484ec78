"""What the scripted model can do in answer to one request."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Say:
    """End the turn with this text. `tokens` is the size of the prompt that it reports."""

    text: str
    tokens: int = 100


@dataclass(frozen=True)
class Run:
    """Call the CLI's shell tool. With `escalate`, Codex is asked to run it outside its sandbox."""

    command: str
    escalate: bool = False
    tokens: int = 100
    description: str = ""


@dataclass(frozen=True)
class Write:
    """Write a file with the CLI's own editing tool. Give an absolute path."""

    path: str
    content: str
    tokens: int = 100


@dataclass(frozen=True)
class Call:
    """Call any tool by name."""

    name: str
    arguments: dict
    tokens: int = 100
    namespace: str = ""
    """Codex groups some of its tools."""


@dataclass(frozen=True)
class Answer:
    """Give a JSON answer in the way that the CLI asked for it."""

    value: object
    tokens: int = 100


@dataclass(frozen=True)
class Slowly:
    """Stream a step over `seconds`. With `thinking`, the time goes to a thought before the step.

    Then `at_end` is called. If it returns a `Hang`, the rest of the stream never comes.
    """

    step: Say | Run | Write | Call
    seconds: float
    thinking: bool = False
    at_end: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Hang:
    """Send nothing until `Model.release`, then take the next step."""


@dataclass(frozen=True)
class Fail:
    status: int
    error: dict = field(default_factory=lambda: {"message": "scripted failure"})
    headers: dict = field(default_factory=dict)
