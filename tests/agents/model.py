"""A scripted model on loopback, which all the CLIs can talk to."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.agents.pieces import in_pieces
from tests.agents.steps import Answer, Fail, Hang, Say, Slowly
from tests.agents.wire import as_stream, wire_for

_PIECE = 0.5
"""Seconds between two pieces of a slow stream."""


@dataclass(frozen=True)
class Request:
    cli: str
    body: dict
    tools: list[str]
    heard: list[str]
    """Every text in the conversation that is not the model's own, tool results last."""
    results: list[str]

    @property
    def heard_first(self):
        """The texts up to its task, which tell a subagent's request from its parent's."""
        tasks = [n for n, text in enumerate(self.heard) if "[gt] " in text]
        return "\n".join(self.heard[: min(tasks, default=None)])

    @property
    def text(self):
        """The whole request, to search for what must or must not be in it."""
        return json.dumps(self.body, ensure_ascii=False)


def _usual_aside(request):
    """After 30 turns Gemini asks whether it is in a loop, and waits until it gets JSON."""
    if "unproductive_state_confidence" in request.text:
        verdict = {"unproductive_state_analysis": "No.", "unproductive_state_confidence": 0}
        return Say(json.dumps(verdict))
    return Say("A title")


class Model:
    """Requests that offer a shell take the steps given to `script`, then `otherwise`.

    The rest (titles, and isolated questions with no tools) take `aside`. Any step may be a function
    from the `Request` to a step.
    """

    def __init__(self):
        self.requests = []
        self.asides = []
        self.otherwise = Say("Nothing more to do.")
        self.aside = _usual_aside
        self._steps = deque()
        self._released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def script(self, *steps):
        self._steps.extend(steps)

    @property
    def finished(self):
        return not self._steps

    def heard(self, text):
        """How many times `text` is in the latest conversation."""
        return sum(said.count(text) for said in self.requests[-1].heard) if self.requests else 0

    def release(self):
        self._released.set()

    def wait_for_release(self):
        self._released.wait()

    def close(self):
        self.release()
        self._server.shutdown()
        self._server.server_close()

    def step_for(self, request, offers_shell):
        (self.requests if offers_shell else self.asides).append(request)
        while True:
            step = self.aside
            if offers_shell:
                step = self._steps.popleft() if self._steps else self.otherwise
            step = step(request) if callable(step) else step
            if not isinstance(step, Hang):
                return step
            if self._released.is_set() and (self.finished or not offers_shell):
                return Say("Back again.")
            self._released.wait()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not (wire := wire_for(self.path)):
            return self._send(404, "{}")
        body = json.loads(data)
        request = Request(wire.cli, body, wire.tools(body), wire.heard(body), wire.results(body))
        step = self.server.model.step_for(request, wire.shell in request.tools)
        if isinstance(step, Fail):
            error = {"type": "error", "error": {"code": step.status, **step.error}}
            return self._send(step.status, json.dumps(error), step.headers)
        if isinstance(step, Slowly):
            return self._trickle(wire, step, body)
        plain = wire.plain(step, body)
        if isinstance(plain, Answer):
            plain = Say(json.dumps(plain.value))
        streaming = body.get("stream") or "streamGenerate" in self.path
        if not streaming:
            return self._send(200, json.dumps(wire.message(plain, step.tokens, body)))
        stream = as_stream(wire.events(plain, step.tokens, body))
        return self._send(200, stream, {"content-type": "text/event-stream"})

    def _trickle(self, wire, slow, body):
        plain, count = wire.plain(slow.step, body), max(1, round(slow.seconds / _PIECE))
        whole = wire.events(plain, slow.step.tokens, body)
        first, pieces, last = in_pieces(wire.cli, whole, count, slow.thinking)
        with suppress(OSError):
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(as_stream(first).encode())
            began = time.monotonic()
            for number, piece in enumerate(pieces, 1):
                self.wfile.write(as_stream(piece).encode())
                time.sleep(max(0.0, began + number * _PIECE - time.monotonic()))
            if isinstance(slow.at_end(), Hang):
                self.server.model.wait_for_release()
            self.wfile.write(as_stream(last).encode())

    def _send(self, status, text, headers=None):
        data = text.encode()
        with suppress(OSError):  # A CLI may have been killed or have given up meanwhile.
            self.send_response(status)
            usual = {"content-type": "application/json", "content-length": len(data)}
            for name, value in (usual | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
