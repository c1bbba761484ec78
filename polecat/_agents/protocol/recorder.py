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
from polecat._agents.protocol.builtin import ProtocolCli
from polecat._agents.protocol.calls import Call
from polecat._agents.protocol.wire import Broken

LONGEST_REPLY = 2 << 20
"""In characters, between two tool calls. It is several times what a model can write."""
MOST_CALLS = 1000
"""In a minute, or open at once."""
_LEAST_CHUNK = 4
_LONGEST_TEXT, _LONGEST_NOTICE = 100_000, 1000


class Recorder:
    def __init__(
        self, note: Callable[[Row], None], stream: Callable[[str], None], cli: ProtocolCli
    ) -> None:
        self._note, self._stream, self._cli = note, stream, cli
        self.model = ""
        self.in_turn = False
        self._calls: dict[str, Call] = {}
        self._begun: deque[float] = deque(maxlen=MOST_CALLS)
        self._reply: list[str] = []
        self._length = 0
        self._filled = {"context": 0, "window": 0}
        self._last_usage: object = None
        self._has_totals = False
        self._summed = [0, 0, 0, 0]
        self._error = ""

    def take(self, update: dict[str, Any]) -> None:
        """Outside a turn, an update is only the replay of a conversation that is being loaded."""
        match update["sessionUpdate"]:
            case "usage_update":
                self._take_usage(update)
            case "config_option_update":
                self.take_options(update["configOptions"])
            case "agent_message_chunk" if self.in_turn:
                self._take_message(update["content"].get("text", ""))
                self._take_request_usage(update.get("_meta", {}))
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

    def take_window(self, opened: object) -> None:
        """Qwen Code gives the size of its context only here, among the models that it offers."""
        match opened:
            case {"models": {"currentModelId": current, "availableModels": list(models)}}:
                for model in models:
                    match model:
                        case {"modelId": name, "_meta": {"contextLimit": int(size)}}:
                            self._filled |= {"window": size} if name == current else {}

    def take_error(self) -> str:
        """Return the error that the agent gave as its last reply, if it did."""
        error, self._error = self._error, ""
        return error

    def call(self, update: dict[str, Any]) -> Call:
        if not self.in_turn:
            return Call(update)
        call = self._calls.get(update["toolCallId"]) or self._begin(update["toolCallId"])
        call.update(update)
        # A call may be announced while the model is still writing its arguments. OpenCode then
        # gives a command's folder already.
        is_whole = call.command if call.kind == "execute" else call.given
        if not call.is_noted and (is_whole or call.status != "pending"):
            call.is_noted = True
            arguments = {key: _bounded(value) for key, value in call.arguments.items()}
            self._note({"acp": "called", "id": call.id, "name": call.name, "arguments": arguments})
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

    def _take_message(self, text: str) -> None:
        if self._cli.notices_as_replies and text.startswith("Info: "):
            self._note({"acp": "notice", "text": text.removeprefix("Info: ")[:_LONGEST_NOTICE]})
            return
        if said := self.take_error():  # More has followed, so those were the model's words.
            self._take_text(said, is_shown=True)
        if self._cli.notices_as_replies and text.startswith("Error: "):
            self._error = text
        else:
            self._take_text(text, is_shown=True)

    def _take_request_usage(self, meta: object) -> None:
        """Qwen Code reports each request beside an empty text, and nothing for a turn."""
        match meta:
            case {"usage": {"inputTokens": int(context)} as usage, **rest}:
                if "parentToolCallId" not in rest:  # A subagent has a context of its own.
                    self._filled["context"] = context
                self._note_usage(uuid.uuid4().hex[:12], usage)

    def _take_text(self, text: str, *, is_shown: bool) -> None:
        self._length += max(len(text), _LEAST_CHUNK)
        if self._length > LONGEST_REPLY:
            raise Broken(f"flooded its output: one reply is over {LONGEST_REPLY >> 20} MB")
        if text:
            self._reply += [text] * is_shown
            self._stream(text if is_shown else "")

    def _end_reply(self) -> None:
        if said := self.take_error():
            self._take_text(said, is_shown=True)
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
                if self._cli.sums_turns:
                    more = [max(0, a - b) for a, b in zip(tokens, self._summed, strict=True)]
                    tokens, self._summed = more, tokens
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
