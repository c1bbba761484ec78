"""What gt needs from any kind of agent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from gastown._core.tmux.pane import Pane


@dataclass(frozen=True)
class Workplace:
    """Where one polecat's agent runs."""

    sandbox: Path
    state_dir: Path
    """Private to this polecat, kept across restarts and handoffs, and removed with it."""
    town_root: Path
    repo: Path
    origin: str
    """The URL or path that `gt done` pushes to."""


@dataclass(frozen=True)
class Start:
    place: Workplace
    prompt: str
    """Tagged as gt's, and short enough for a command line. It is also in `prompt_file`."""
    prompt_file: Path
    env: Mapping[str, str]
    resume: bool
    """Carry on the last conversation, if there is one."""
    inherits: bool = False
    """That conversation is an earlier polecat's, so this one has no step in it yet."""
    checkout: Path | None = None
    """The person's own clone. What they approved there holds in the sandbox."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: Mapping[str, str] = field(default_factory=dict)
    placed: Sequence[str] = ()
    """Files that were put in the sandbox for the agent, and that are no part of its work."""


class Activity(StrEnum):
    UNKNOWN = "unknown"
    """The agent gives no signal of its own, so the screen and the CPU count."""
    THINKING = "thinking"
    """Starting, or waiting for the model. Only `steps` or `streamed` tell it from a hang."""
    TOOL = "tool"
    IDLE = "idle"
    DIALOG = "dialog"
    """It asks a person something: a permission, a choice, a login."""
    GAVE_UP = "gave_up"
    """Idle after API errors."""
    LIMIT = "limit"


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    models: dict[str, list[int]] = field(default_factory=dict, compare=False)
    """The part of `counts` that each model used. It lacks what no named model did."""

    @classmethod
    def of(cls, counts: Sequence[int], models: dict[str, list[int]]) -> "Tokens":
        return cls(counts[0], counts[1], counts[2], counts[3], models)

    @property
    def counts(self) -> list[int]:
        return [self.input, self.output, self.cache_read, self.cache_write]

    def used_by(self, model: str) -> "Tokens":
        return replace(self, models={model: self.counts} if model else {})

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Tokens") -> "Tokens":
        models = dict(self.models)
        for model, counts in other.models.items():
            models[model] = added(models.get(model), counts)
        return Tokens.of(added(self.counts, other.counts), models)


def added(counts: Sequence[int] | None, more: Sequence[int]) -> list[int]:
    return [a + b for a, b in zip(counts, more, strict=True)] if counts else list(more)


def total_of(counts: Iterable[Tokens | None]) -> Tokens | None:
    """Add up the tokens that are known. Return None if none are."""
    known = [tokens for tokens in counts if tokens]
    return sum(known, Tokens()) if known else None


@dataclass(frozen=True)
class Circle:
    """Calls that keep coming again with the same results."""

    seen: str
    """Such as "`make test` has failed in the same way 12 times"."""
    at: float
    """When its latest step was written, in epoch time."""
    polling: bool = False
    """The calls wait for something, so the same result is to be expected."""
    error: str = ""
    """The line that says most about the failure that repeats."""
    failing: bool = False


class Busy(StrEnum):
    """What an agent is occupied by while its activity is `TOOL`."""

    TOOL = "a running tool"
    BACKGROUND = "a background task"
    COMPACTION = "a compaction"
    RATE_LIMIT = "a wait for a rate limit"


@dataclass(frozen=True)
class Dialog:
    """A request for permission, which the person can settle from outside the terminal."""

    id: str
    """Never used again, even if the agent asks the same thing twice."""
    text: str
    """The exact command or edit."""
    takes_reason: bool = False
    """A denial carries `Answer.message` to the model. Other words reach it as a nudge."""


@dataclass(frozen=True)
class Answer:
    dialog_id: str
    allow: bool
    message: str = ""


@dataclass(frozen=True)
class Reading:
    """What an agent is doing now."""

    activity: Activity = Activity.UNKNOWN
    detail: str = ""
    """The dialog's text, the tool, the error, or why the transcript could not be read."""
    draft: bool = False
    advice: str = ""
    """Why it had to open a dialog, if gt knows."""
    steps: int = 0
    """Model and tool rows so far, without those of a circle. Any change is progress."""
    tool_calls: int = 0
    """Tool calls so far. A reply to a nudge counts as progress only if it has one."""
    last_step_at: float | None = None
    """When the newest of `steps` was written, in epoch time."""
    limit_resets_at: float | None = None
    needs_restart: bool = False
    """The limit shows as a menu, which a nudge must not answer. Only a restart resumes it."""
    context_used: float | None = None
    """The share of the context window, from 0 to 1."""
    tokens: Tokens | None = None
    """Over all of this polecat's conversations."""
    unread: tuple[str, ...] = ()
    """Texts that were `QUEUED` and that the agent has not read yet."""
    busy: Busy = Busy.TOOL
    circle: Circle | None = None
    streamed: int | None = None
    """A hash of as much of the model's reply as the screen shows. None if no reply is awaited."""
    subagent: bool = False
    """The activity is that of a subagent, which the agent waits for."""
    wakes_at: float | None = None
    """When an idle agent has scheduled its own next turn, in epoch time."""
    last_message: str = ""
    question: str = ""
    """Its latest message that asks the person something, unless it has since gone back to work."""
    clears: int = 0
    """How often the person has emptied its conversation since this launch."""
    hears_mid_turn: bool = True
    """False if a message that is sent during a turn waits until that turn ends."""
    owes_tokens: bool = False
    """A turn is under way, and it reports tokens only as a turn ends."""
    untried_conversation: bool = False
    """It resumed an earlier polecat's conversation, and the model has not replied since."""
    dialog: Dialog | None = None
    """Set with `DIALOG` if that is a permission, not a login or a choice."""
    in_flux: bool = False
    """The dialog is just opening or closing, so it is too soon to tell the person of it."""


class Delivery(StrEnum):
    DELIVERED = "delivered"
    QUEUED = "queued"
    """The agent holds it and will read it. It must not be sent again."""
    UNCONFIRMED = "unconfirmed"
    """It was sent and may have arrived. It must not be sent again."""
    DEFERRED = "deferred"
    """Nothing was sent, since it would have done harm now."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def launch(self, start: Start) -> Launch:
        """Prepare what the agent needs, and say how to run it. Safe to repeat."""

    def read(self, place: Workplace, pane: Pane | None, screen: str) -> Reading:
        """Say what the agent is doing.

        Every patrol calls this, so it runs no program and never raises.
        """

    def deliver(self, place: Workplace, pane: Pane, text: str) -> Delivery:
        """Send text to the agent at most once, and only if that is safe.

        It has no control characters.
        """

    def answer(self, place: Workplace, pane: Pane, answer: Answer) -> None:
        """Settle the dialog that `answer` names, and no other. Return once the agent has it.

        It raises `Conflict` if that dialog is not the one that is open.
        """
