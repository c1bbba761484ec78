"""The interface that each agent CLI's adapter implements. `agent.py` makes an `Agent` of one."""

import json
import math
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gastown._core.settings.schema.agents import AgentSettings
from gastown._core.system.environment import python_module
from gastown._core.tmux.pane import Pane
from polecat._agents.clis.allowed_commands import TEST_RUNNERS
from polecat._agents.clis.hooks import leave_for_hook
from polecat._agents.clis.transcripts.digest import Digest
from polecat._agents.clis.transcripts.events import Event, Row
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts
from polecat._agents.interface import Delivery, Launch, Start, Tokens

SIGNAL = [*python_module("gastown"), "agent-signal"]
_SESSION_VARIABLE = re.compile(
    r"CLAUDECODE|CLAUDE_PID|CLAUDE_CODE_(?:CHILD|SESSION|MESSAGING)_\w+"
    r"|CODEX_(?:THREAD|SESSION)_ID|GEMINI_CLI_IN_SHELL|GT_AGENT_HOOK"
)


@dataclass(frozen=True)
class Setup:
    """The person's choices for one agent."""

    options: AgentSettings
    project_commands: Sequence[str] = ()

    @property
    def commands(self) -> tuple[str, ...]:
        """Those that set the project up and test it, and those that the person allows besides."""
        return (*TEST_RUNNERS, *self.project_commands, *self.options.allow)

    @property
    def args(self) -> list[str]:
        return shlex.split(self.options.args)

    @property
    def model(self) -> list[str]:
        return self.default("--model", self.options.model, "-m") if self.options.model else []

    def gives(self, *flags: str) -> bool:
        return any(word.partition("=")[0] in flags for word in self.args)

    def default(self, flag: str, value: str, *rivals: str) -> list[str]:
        """Return a flag and its value, unless the person gave that flag or one of `rivals`."""
        return [] if self.gives(flag, *rivals) else [flag, value]


@dataclass(frozen=True)
class Headless:
    """One run with no terminal. Its prompt comes on standard input."""

    argv: list[str]
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    system: str
    schema: dict[str, Any]
    folder: Path
    """Empty, and the working directory."""
    scratch: Path
    env: Mapping[str, str]

    @property
    def system_with_schema(self) -> str:
        """The system prompt with the schema in words, for a CLI that cannot enforce this schema."""
        shape = json.dumps(self.schema)
        return f"{self.system}\n\nAnswer with one JSON value and nothing else. Its schema: {shape}"


class Cli(ABC):
    name: str
    versions: re.Pattern[str]
    """Those whose transcripts are trusted."""
    prompt_mark: re.Pattern[str]
    """How the first row of the input box starts."""
    hint: re.Pattern[str]
    """What an empty input box shows."""
    limit_menu: re.Pattern[str] | None = None
    chatter: re.Pattern[str]
    """What changes above the input box even while no reply comes, such as a spinner or a tip."""
    counter: re.Pattern[str] | None = None
    """What rises as a reply comes in, anywhere on the screen."""
    compacting: re.Pattern[str]
    """The status line of a compaction."""
    rate_limited: re.Pattern[str] | None = None
    """The status line of a request that it will send again when the provider has said it may."""
    compacts_at = math.inf
    """The share of its window from which it may compact with no sign of that on the screen."""
    subagent_waits: tuple[str, ...] = ()
    """The tools with which it waits for a subagent."""
    hears_mid_turn = True
    context_window = 0
    login: str
    """The next step for a person who is not logged in."""

    @abstractmethod
    def home(self, env: Mapping[str, str]) -> Path: ...

    @abstractmethod
    def launch(self, start: Start, setup: Setup, session: str, resume: bool) -> Launch: ...

    @abstractmethod
    def discover(self, record: LaunchRecord, found: Transcripts) -> None:
        """Add this polecat's transcripts that are not in `found` yet."""

    @abstractmethod
    def session_of(self, transcript: Path) -> str: ...

    @abstractmethod
    def events(self, row: Row) -> Iterable[Event]:
        """Say what one row of a transcript means. It may raise an error on a malformed row."""

    @abstractmethod
    def callers_transcript(self, env: Mapping[str, str]) -> Path | None: ...

    @abstractmethod
    def question(self, setup: Setup, asked: Question) -> Headless: ...

    @abstractmethod
    def worker(
        self, setup: Setup, folder: Path, scratch: Path, env: Mapping[str, str]
    ) -> Headless: ...

    @abstractmethod
    def final_message(self, output: str) -> str:
        """Pick the last message out of what a headless run printed. It may raise ValueError."""

    @abstractmethod
    def tokens_used(self, output: str) -> Tokens:
        """Read what a headless run cost from what it printed. It raises if that does not say."""

    def why_it_asks(self, agent: str, setup: Setup, signals: dict[str, Any]) -> str:
        """What the person should know about a permission dialog that does not say it itself."""
        return ""

    def shows_idle(self, pane: Pane, screen: str) -> bool:
        """Whether the screen shows the turn's end, for a CLI whose transcript does not."""
        return False

    def shows_cleared(self, pane: Pane, screen: str) -> bool:
        """Whether the screen shows a new conversation, for which there is no transcript yet."""
        return False

    def is_subagent_at_work(self, path: str, digest: Digest, signals: dict[str, Any]) -> bool:
        """Whether the subagent with this transcript has yet to finish."""
        return False

    def literal(self, text: str) -> str:
        """`text` in a form that the input box passes on as it is."""
        return text

    def unread(self, signals: dict[str, Any], digest: Digest) -> list[str]:
        """The messages that were handed over and have not reached the model."""
        return list(signals.get("waiting", []))

    def hand_over(
        self, state_dir: Path, record: LaunchRecord, found: Transcripts, text: str
    ) -> Delivery:
        """Pass a message to a busy agent.

        Typing is unsafe, since a dialog could open before the Enter.
        """
        return Delivery.QUEUED if leave_for_hook(state_dir, text) else Delivery.DEFERRED


def own_session(env: Mapping[str, str]) -> dict[str, str]:
    """Blank the variables of the agent that ran `gt`, or the new agent would act as its child."""
    return {name: "" for name in env if _SESSION_VARIABLE.fullmatch(name)}


def home_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())
