"""Turns what an agent reports during its turns into the rows of a transcript."""

import json
import time
import uuid
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from polecat._agents.clis.transcripts.events import Row, count, media_of
from polecat._agents.protocol.calls import Call
from polecat._agents.protocol.wire import Broken

LONGEST_REPLY = 2 << 20
"""In characters, between two tool calls. It is several times what a model can write."""
MOST_CALLS = 1000
"""In a minute, or open at once."""
_LEAST_CHUNK = 4
_LONGEST_TEXT = 100_000


class Recorder:
    def __init__(self, note: Callable[[Row], None], stream: Callable[[str], None]) -> None:
        self._note, self._stream = note, stream
        self.model = ""
        self.in_turn = False
        self._calls: dict[str, Call] = {}
        self._begun: deque[float] = deque(maxlen=MOST_CALLS)
        self._reply: list[str] = []
        self._length = 0
        self._filled = {"context": 0, "window": 0}
        self._last_usage: object = None
        self._has_totals = False

    def take(self, update: dict[str, Any]) -> None:
        """Outside a turn, an update is only the replay of a conversation that is being loaded."""
        match update["sessionUpdate"]:
            case "usage_update":
                self._take_usage(update)
            case "config_option_update":
                self.take_options(update["configOptions"])
            case "agent_message_chunk" if self.in_turn:
                self._take_text(update["content"].get("text", ""), is_shown=True)
            case "agent_thought_chunk" if self.in_turn:
                self._take_text(update["content"].get("text", ""), is_shown=False)
            case "tool_call" if self.in_turn:
                self.call(update)
            case "tool_call_update" if update["toolCallId"] in self._calls or "title" in update:
                self.call(update)

    def take_options(self, options: list[dict[str, Any]]) -> None:
        for option in options:
            if option.get("category") == "model":
                self.model = str(option["currentValue"])

    def call(self, update: dict[str, Any]) -> Call:
        if not self.in_turn:
            return Call(update)
        call = self._calls.get(update["toolCallId"]) or self._begin(update["toolCallId"])
        call.fields |= update
        # A call may be announced while the model is still writing its arguments.
        if not call.is_noted and (call.given or call.status != "pending"):
            call.is_noted = True
            arguments = {key: _bounded(value) for key, value in call.arguments.items()}
            self._note({"acp": "called", "id": call.id, "name": call.kind, "arguments": arguments})
        if call.status in ("completed", "failed"):
            del self._calls[update["toolCallId"]]
            result = {"failed": call.has_failed, "media": media_of(call.media)}
            self._note({"acp": "returned", "id": call.id, "output": _ends(call.output), **result})
        return call

    def end_turn(self, usage: object = None, *, cancelled: bool = False) -> None:
        self._end_reply()
        self.in_turn, self._calls = False, {}
        # For a cancelled turn, an agent may report the turn before it once more.
        if not self._has_totals and not (cancelled and usage == self._last_usage):
            self._note_usage(uuid.uuid4().hex[:12], usage)
        self._last_usage = usage or self._last_usage

    def _begin(self, call_id: str) -> Call:
        self._end_reply()
        self._begun.append(now := time.monotonic())
        is_rapid = len(self._begun) == MOST_CALLS and now - self._begun[0] < 60
        if is_rapid or len(self._calls) >= MOST_CALLS:
            raise Broken(f"flooded its output: {MOST_CALLS} tool calls at once")
        return self._calls.setdefault(call_id, Call())

    def _take_text(self, text: str, *, is_shown: bool) -> None:
        self._length += max(len(text), _LEAST_CHUNK)
        if self._length > LONGEST_REPLY:
            raise Broken(f"flooded its output: one reply is over {LONGEST_REPLY >> 20} MB")
        if text:
            self._reply += [text] * is_shown
            self._stream(text if is_shown else "")

    def _end_reply(self) -> None:
        if text := "".join(self._reply).strip():
            self._note({"acp": "said", "text": text})
        self._reply, self._length = [], 0

    def _take_usage(self, update: dict[str, Any]) -> None:
        filled = {"context": update["used"], "window": update["size"]}
        if filled != self._filled:
            self._filled = filled
            self._note({"acp": "filled", **filled})
        if (totals := update.get("cumulativeUsage")) and totals != self._last_usage:
            self._has_totals, self._last_usage = True, totals
            self._note_usage("conversation", totals)

    def _note_usage(self, use: str, usage: object) -> None:
        with suppress(ValueError, TypeError, OverflowError):
            if isinstance(usage, dict) and any(tokens := _tokens_in(usage)):
                row = {"acp": "used", "id": use, "tokens": tokens, "model": self.model}
                self._note(row | self._filled)


def _tokens_in(usage: dict[str, Any]) -> list[int]:
    """Agents differ on whether input includes the cache, and output the thoughts."""
    names = ("total", "input", "output", "thought", "cachedRead", "cachedWrite")
    total, given, output, thought, read, written = (count(usage, f"{n}Tokens") for n in names)
    if not given:
        given = max(0, total - output)
    if total <= given + output:
        given = max(0, given - read - written)
    elif total >= given + output + thought + read + written:
        output += thought
    return [given, output, read, written]


def _bounded(value: object) -> object:
    """A long argument, such as a file's content, only has to be told from another."""
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) <= _LONGEST_TEXT // 10:
        return value
    return f"{text[:1000]}… {zlib.crc32(text.encode(errors='replace'))}"


def _ends(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}\n…\n{text[-half:]}"
