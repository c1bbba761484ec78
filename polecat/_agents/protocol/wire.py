"""The agent's process, as a transport for the SDK, whose own would read junk without limit."""

import asyncio
import json
import signal
from asyncio.subprocess import PIPE, SubprocessStreamProtocol
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gastown._core.console.text import last_lines, one_line

LONGEST_MESSAGE = 32 << 20
MOST_JUNK = 1000
"""Lines in a row. A few are only a banner or a warning."""
_BURST, _REST = 50, 0.01
_LAST_OUTPUT, _GRACE = 1.0, 2.0
_ERRORS_KEPT = 4000


class Broken(Exception):
    """The conversation cannot go on. The text follows the agent's name in a sentence."""


class _Pipes(SubprocessStreamProtocol):
    def __init__(self) -> None:
        super().__init__(LONGEST_MESSAGE, asyncio.get_running_loop())
        self.exited = asyncio.Event()
        self.errors = self._line = b""
        self.hear_error: Callable[[str], None] = lambda _: None

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == 2 and isinstance(data, bytes):
            self.errors = (self.errors + data)[-_ERRORS_KEPT:]
            *lines, self._line = (self._line[:_ERRORS_KEPT] + data).split(b"\n")
            for line in lines:
                self.hear_error(line[:_ERRORS_KEPT].decode(errors="replace"))
        else:
            super().pipe_data_received(fd, data)

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class Wire:
    def __init__(self, process: asyncio.SubprocessTransport, pipes: _Pipes) -> None:
        self._process, self._pipes = process, pipes
        self._lines, self._junk = 0, ""
        self.broken: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.last_result: dict[str, Any] = {}
        """As it was sent, with the fields that the SDK does not know."""
        self._watch = asyncio.create_task(self._await_exit())

    @classmethod
    async def start(cls, argv: list[str], env: dict[str, str] | None = None) -> "Wire":
        try:
            # The descriptors that are open here mark the agent's processes as this polecat's.
            started = await asyncio.get_running_loop().subprocess_exec(
                _Pipes, *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, close_fds=False
            )
        except OSError as error:
            raise Broken(f"cannot be started: {error.strerror}") from error
        return cls(*started)

    @property
    def last_words(self) -> str:
        """The end of what it printed outside the protocol."""
        errors = last_lines(self._pipes.errors.decode(errors="replace"), 3)
        return one_line(errors or self._junk, 400)

    def on_error_line(self, hear: Callable[[str], None]) -> None:
        self._pipes.hear_error = hear

    def give_up(self, reason: str) -> None:
        if not self.broken.done():
            self.broken.set_result(reason)

    async def send(self, message: dict[str, Any]) -> None:
        assert self._pipes.stdin
        self._pipes.stdin.write(json.dumps(message).encode() + b"\n")
        await self._pipes.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        for _ in range(MOST_JUNK):
            if not (line := await self._next_line()):
                return None
            if message := _decoded(line):
                if isinstance(message.get("result"), dict):
                    self.last_result = message["result"]
                return message
            self._junk = line[:400].decode(errors="replace").strip() or self._junk
        self.give_up(f"printed {MOST_JUNK} lines that are not the Agent Client Protocol")
        return None

    async def close(self) -> None:
        """Let the agent save its conversation and leave, and end it if it does not."""
        assert self._pipes.stdin
        self._watch.cancel()
        self._pipes.stdin.close()
        if self.broken.done() or not await self._exits_within(_GRACE):
            with suppress(ProcessLookupError):
                self._process.terminate()
            await self._exits_within(_GRACE)
        self._process.close()

    async def _next_line(self) -> bytes:
        assert self._pipes.stdout
        self._lines += 1
        # A buffered line is read without a pause, so a flood would keep everything else waiting.
        await asyncio.sleep(0 if self._lines % _BURST else _REST)
        try:
            line = b"" if self.broken.done() else await self._pipes.stdout.readline()
        except ValueError:
            self.give_up(f"flooded its output: one line is over {LONGEST_MESSAGE >> 20} MB")
            return b""
        if not line:
            await self._exits_within(_GRACE)
            self.give_up(self._ending())
        return line

    async def _await_exit(self) -> None:
        """A process that the agent started may keep its output open after it has gone."""
        await self._pipes.exited.wait()
        await asyncio.sleep(_LAST_OUTPUT)
        self.give_up(self._ending())

    async def _exits_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._pipes.exited.wait(), seconds)
        return self._pipes.exited.is_set()

    def _ending(self) -> str:
        if (code := self._process.get_returncode()) is None:
            return "closed its output"
        if code < 0:
            return f"was ended by signal {-code} ({signal.strsignal(-code)})"
        return f"exited with status {code}"


def _decoded(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        match json.loads(line.decode(errors="replace")):
            case {"jsonrpc": "2.0", "error": error} if not isinstance(error, dict):
                return None
            case {"jsonrpc": "2.0"} as message:
                return dict(message)
    return None
