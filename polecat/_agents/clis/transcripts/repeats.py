"""Tells a tool call that brought something new from one that repeats, with the same result."""

import json
import re
import zlib
from dataclasses import dataclass, field
from typing import Any

from gastown._core.console.text import one_line
from polecat._agents.clis.transcripts import events as ev
from polecat._agents.clis.transcripts.results import (
    BACKGROUND_OUTPUT,
    essence,
    reported_failure,
    telling_line,
    without_saved_names,
)
from polecat._agents.interface import Circle

_REMEMBERED = 64
"""A circle with more different calls than this goes unnoticed."""
_TIMES_FOR_A_CIRCLE = 3
_SLACK = 5.0
_WAITS, _PENDING, _WORKED, _FAILED = "waits", "pending", "worked", "failed"

# These say how a call is run or shown, and models vary them freely.
_INCIDENTAL = {
    *("description", "justification", "reason", "timeout", "timeout_ms", "yield_time_ms"),
    *("max_output_tokens", "session_id", "delaySeconds"),
}
_WAITING_TOOLS = {
    *("ScheduleWakeup", "TaskOutput", "BashOutput", "Monitor", "ListAgents"),
    *("wait", "wait_agent", "wait_threads", "read_background_output", "list_background_processes"),
}
# After a pipe, `tail` only shortens the output of another command.
_WAITING_COMMAND = re.compile(
    r"(?:^|[;&(\n]|\|\||\bdo)\s*(?:timeout \S+ )?"
    r"(?:sleep|wait|watch|tail|ps|pgrep|jobs|curl|squeue|gh (?:run|pr checks|pr view)|glab ci"
    r"|kubectl (?:get|wait|logs|rollout)|docker (?:compose )?(?:ps|logs|inspect))(?![\w.-])"
)
# Unless the command went to the background, its log is complete by the time that `tail` reads it.
_TAIL_OF_OWN_LOG = re.compile(
    r">\s*([^\s;&|>]{1,200})(?: 2>&1)? *(?:;|&&|\|\||\n)(?:\s*echo [^;\n]{0,80}[;\n])?"
    r"\s*tail (?:-n )?-?\d* ?\1(?![\w.-])"
)


@dataclass
class Repeats:
    """What one transcript's calls have come to. It is stored as JSON, so it holds plain lists."""

    running: dict[str, list[Any]] = field(default_factory=dict)
    """By id: the call's hash, that of what it acts on, its label, and whether it only waits."""
    unfinished: list[Any] = field(default_factory=list)
    """The same for the last call that returned while its command still ran."""
    known: list[int] = field(default_factory=list)
    """Hashes of a call together with its result, the latest last."""
    run: dict[str, list[Any]] = field(default_factory=dict)
    """Those that have come again since the last new one: times, kind, target, label, its error."""
    pace: float = 0.0
    """The longest time between two steps of the run."""
    stepped_at: float = 0.0

    @property
    def is_circle(self) -> bool:
        return any(times >= _TIMES_FOR_A_CIRCLE for times, *_ in self.run.values())

    def step(self, at: float) -> None:
        self.pace = max(self.pace, at - self.stepped_at) if self.run else 0.0
        self.stepped_at = at

    def called(self, call: ev.Called) -> None:
        if call.continues and self.unfinished:
            self.running[call.id] = self.unfinished
            return
        given = call.arguments
        if isinstance(given, dict):
            given = {key: value for key, value in given.items() if key not in _INCIDENTAL}
        waits = _waits(call)
        if waits and call.command:  # It may sleep a little longer each time.
            given = re.sub(r"(?<=sleep )[\d.]+", "", call.command)
        elif waits:  # What it waits for has a new id each time that it is started.
            given = None
        signature = _hash(without_saved_names(json.dumps([call.name, given], sort_keys=True)))
        label = without_saved_names(call.command or f"{call.name}: {call.subject}".strip(": "))
        target = signature if call.command else _hash(label)
        self.running[call.id] = [signature, target, one_line(label, 80), waits]

    def returned(self, result: ev.Returned) -> None:
        if not (call := self.running.pop(result.id, None)):
            return
        signature, target, label, waits = call
        kind = _WAITS if waits else _FAILED if result.failed else _WORKED
        if result.pending:
            kind, self.unfinished = _WAITS if waits else _PENDING, call
        output, of_command = result.output, target == signature
        if kind == _FAILED and not of_command:
            # An edit that misses quotes itself below the error, and differs a little each time.
            signature, output = target, output.strip().partition("\n")[0]
        gist = ""  # What a wait prints is not work at all.
        if kind not in (_WAITS, _PENDING):
            gist = essence(output, failed=kind == _FAILED, of_command=of_command)
            gist += str(result.media or "")
        outcome = _hash(f"{signature} {kind} {gist}")
        if outcome in self.known:
            self.known.remove(outcome)
            times = self.run.get(str(outcome), [1])[0] + 1
            # After `| tee` or `| tail`, only a command's words show that it failed.
            reported = reported_failure(output) if of_command else ""
            said = one_line(telling_line(output) if kind == _FAILED else reported, 160)
            self.run[str(outcome)] = [times, kind, target, label, said]
        else:
            self.run = {}
        self.known = [*self.known[1 - _REMEMBERED :], outcome]

    def circle(self, now: float) -> Circle | None:
        """Return the circle that the agent is in, unless what it does now may lead out of it."""
        if not self.is_circle or now - self.stepped_at > 2 * self.pace + _SLACK:
            return None
        _, kinds, targets, _, _ = zip(*self.run.values(), strict=True)
        if any(call[1] not in targets for call in self.running.values()):
            return None
        polling = _WAITS in kinds or set(kinds) == {_PENDING}
        order = (_PENDING, _WAITS) if polling else (_WORKED, _FAILED)
        times, kind, _, label, said = max(
            (entry for entry in self.run.values() if entry[1] in order),
            key=lambda entry: (order.index(entry[1]), bool(entry[4]), entry[0]),
        )
        if polling:
            return Circle(f"it has polled `{label}` {times} times", self.stepped_at, polling=True)
        if kind == _FAILED:
            seen = f"`{label}` has failed in the same way {times} times"
            return Circle(seen, self.stepped_at, error=said, failing=True)
        seen = f"`{label}` has had the same result {times} times"
        return Circle(seen, self.stepped_at, error=said, failing=bool(said))


def _waits(call: ev.Called) -> bool:
    if call.name in _WAITING_TOOLS or BACKGROUND_OUTPUT.search(call.subject):
        return True
    return bool(_WAITING_COMMAND.search(_TAIL_OF_OWN_LOG.sub("", call.command)))


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
