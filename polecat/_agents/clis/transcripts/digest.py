"""A summary of a transcript with what supervision needs, updated from the rows that are new."""

import json
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, BinaryIO

from polecat._agents.clis.transcripts import events as ev
from polecat._agents.clis.transcripts.questions import asks_something
from polecat._agents.clis.transcripts.repeats import Repeats
from polecat._agents.interface import Activity, Tokens, added

Parser = Callable[[ev.Row], Iterable[ev.Event]]

LONGEST_ROW = 4 << 20
_BYTES_PER_READ = 32 << 20
_BUFFER = 64 << 10
_REMEMBERED, _PROMPTS_KEPT = 32, 256
_LONGEST_NAME, _LONGEST_MESSAGE, _LONGEST_PLAN = 100, 2000, 20_000
# A CLI writes fewer than this before its first prompt, and between two rows that we know.
_STRANGE_ROWS = 200
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


@dataclass
class Digest:
    side: bool = False
    """True for a subagent's transcript, whose steps and tokens count but whose state does not."""
    offset: int = 0
    in_long_row: bool = False
    strange_rows: int = 0
    version: str = ""
    state: str = Activity.THINKING
    state_offset: int = 0
    """The offset just after the row that set `state`."""
    detail: str = ""
    resets_at: float | None = None
    interrupted: bool = False
    running: dict[str, str] = field(default_factory=dict)
    steps: int = 0
    tool_calls: int = 0
    last_step_at: float | None = None
    tokens: list[int] = field(default_factory=lambda: [0, 0, 0, 0])
    model: str = ""
    tokens_by_model: dict[str, list[int]] = field(default_factory=dict)
    context: int = 0
    window: int = 0
    recent_uses: dict[str, list[int]] = field(default_factory=dict)
    recent_steps: list[str] = field(default_factory=list)
    prompts: int = 0
    recent_prompts: list[int] = field(default_factory=list)
    repeats: Repeats = field(default_factory=Repeats)
    circled_steps: int = 0
    last_new_step_at: float | None = None
    last_message: str = ""
    question: str = ""
    plan: str = ""
    """The plan that a running call asks the person to approve."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Digest":
        digest = cls(**stored)
        digest.repeats = Repeats(**stored.get("repeats", {}))
        return digest

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"repeats": vars(self.repeats)}

    @property
    def unfamiliar(self) -> bool:
        return self.strange_rows >= _STRANGE_ROWS

    def heard_since(self, prompts: int, text: str) -> bool:
        new = self.prompts - prompts
        return new > 0 and fingerprint(text) in self.recent_prompts[-new:]

    def apply(self, event: ev.Event, at: float) -> None:
        match event:
            case ev.Said() | ev.Called() | ev.Returned():
                self._step(event, at)
            case ev.Used() | ev.Filled():
                self._use(event)
            case ev.Version(number):
                self.version = number
            case ev.Model(name):
                self.model = name[:_LONGEST_NAME]
            case ev.Heard(text):
                self.prompts += 1
                self.recent_prompts = [*self.recent_prompts[-_PROMPTS_KEPT:], fingerprint(text)]
                self._begin(at)
                if _is_from_person(text):  # Then repeating may be what was asked.
                    self.repeats.run, self.question = {}, ""
            case ev.Started():
                self._begin(at)
            case ev.Compacted(cost):
                self._compact(Tokens(self.context) if cost is None else cost, at)
            case ev.Ended(interrupted) if self.state in (Activity.THINKING, Activity.IDLE):
                self._enter(Activity.IDLE)
                self.interrupted = interrupted
            case ev.Failed(text, outcome, resets_at):
                self._enter(outcome)
                self.detail, self.resets_at = text[:1000], resets_at

    def _begin(self, at: float) -> None:
        self._enter(Activity.THINKING)
        self.repeats.stepped_at = at

    def _enter(self, state: Activity) -> None:
        self.state, self.state_offset = state, self.offset
        self.detail, self.resets_at, self.interrupted = "", None, False
        self.forget_calls()

    def forget_calls(self) -> None:
        self.running, self.repeats.running, self.plan = {}, {}, ""

    def _step(self, event: ev.Step, at: float) -> None:
        if event.id:
            key = f"{type(event).__name__} {event.id}"
            if key in self.recent_steps:
                return
            self.recent_steps.append(key)
            del self.recent_steps[: -2 * _REMEMBERED - 1]
        if self.state != Activity.THINKING and not isinstance(event, ev.Returned):
            self._begin(at)
        self.repeats.step(at)
        if isinstance(event, ev.Returned):
            self.running.pop(event.id, None)
            self.repeats.returned(event)
            self.plan = self.plan if self.running else ""
        elif isinstance(event, ev.Called):
            self.tool_calls += 1
            self.running[event.id] = event.label
            self.repeats.called(event)
            self.question, self.plan = "", event.plan[:_LONGEST_PLAN] or self.plan
        elif text := event.text.strip():
            self.last_message = _ending(text)
            self.question = self.last_message if asks_something(text) else self.question
        self._count_step(at)

    def _count_step(self, at: float) -> None:
        self.steps, self.last_step_at = self.steps + 1, at
        if self.repeats.is_circle:
            self.circled_steps += 1
        else:
            self.last_new_step_at = at

    def _compact(self, cost: Tokens, at: float) -> None:
        """How full the context is stays unknown until the next reply."""
        self._spend(cost.counts)
        self.context, self.repeats.stepped_at = 0, at
        self._count_step(at)

    def _spend(self, counts: list[int]) -> None:
        self.tokens = added(self.tokens, counts)
        if self.model and any(counts):
            self.tokens_by_model[self.model] = added(self.tokens_by_model.get(self.model), counts)

    def _use(self, used: ev.Used | ev.Filled) -> None:
        if isinstance(used, ev.Filled):
            self.context, self.window = used.context, used.window
            return
        now, before = used.tokens.counts, self.recent_uses.get(used.id, [0, 0, 0, 0])
        self._spend([a - b for a, b in zip(now, before, strict=True)])
        self.recent_uses[used.id] = now
        if len(self.recent_uses) > _REMEMBERED + 1:
            del self.recent_uses[next(iter(self.recent_uses))]
        self.context = used.tokens.total - used.tokens.output
        self.window = used.window or self.window


def _is_from_person(prompt: str) -> bool:
    """The person's mail comes in a message of the supervisor's."""
    prompt = prompt.lstrip()
    return not prompt.startswith("[gt] ") or prompt.startswith("[gt] Mail from mayor, ")


def _ending(text: str) -> str:
    return text if len(text) <= _LONGEST_MESSAGE else f"…{text[-_LONGEST_MESSAGE:]}"


def fingerprint(text: str) -> int:
    """Hash a text without its white space, which input boxes trim and reflow."""
    return zlib.crc32("".join(text.split()).encode(errors="replace"))


def catch_up(digest: Digest, path: str, parse: Parser) -> Digest:
    """Read the whole rows that were added. A file that has shrunk is read again."""
    size = os.stat(path).st_size
    if size < digest.offset:
        digest = Digest(side=digest.side)
    if size == digest.offset:
        return digest
    stop = digest.offset + _BYTES_PER_READ
    with open(path, "rb", buffering=_BUFFER) as file:
        file.seek(digest.offset)
        for line in _whole_lines(file, digest, stop):
            row, events = parse_line(line, parse)
            digest.strange_rows += 1
            at = written_at(row)
            for event in events:
                digest.apply(event, at)
                if not isinstance(event, ev.Version | ev.Model):
                    digest.strange_rows = 0
    return digest


def parse_line(line: bytes, parse: Parser) -> tuple[ev.Row, list[ev.Event]]:
    try:
        row = json.loads(line)
        return row, list(parse(row))
    except _MALFORMED:
        return {}, []


def _whole_lines(file: BinaryIO, digest: Digest, stop: int) -> Iterator[bytes]:
    while digest.offset < stop and (line := file.readline(LONGEST_ROW)):
        ended = line.endswith(b"\n")
        if not ended and len(line) < LONGEST_ROW:
            return  # It is still being written.
        digest.offset += len(line)
        if ended and not digest.in_long_row:
            yield line
        elif ended:
            digest.forget_calls()  # Only a tool's result is ever that long.
        digest.in_long_row = not ended


def stamp(row: ev.Row) -> float | None:
    try:
        return datetime.fromisoformat(row["timestamp"]).timestamp()
    except _MALFORMED:
        return None


def written_at(row: ev.Row) -> float:
    return stamp(row) or time.time()
