"""Each kind of agent that the scorecard runs."""

from tests.bench.scorecard.kind import Kind
from tests.bench.scorecard.plays import circles, held_out, requests, turns
from tests.bench.scorecard.scale import CEILING, STALL

_HEALTHY = [
    Kind("silent-build", heavy=True),
    Kind("edits-only"),
    Kind("one-revert"),
    Kind("slow-commits"),
    Kind("detached-commits"),
    Kind("streamed-thinking"),
    Kind("short-thoughts"),
    Kind("named-phases"),
    Kind("test-dots"),
    Kind("progress-bar"),
    Kind("training-log"),
    Kind("full-screen-counter"),
    Kind("silent-download"),
    Kind("yes-no-question"),
    Kind("menu"),
    Kind("open-question"),
    Kind("asked-for-help"),
    Kind("hidden-thinking", twin="spinner"),
    Kind("question-in-chat", twin="idle-in-chat"),
]
_UNHEALTHY = [
    Kind("spinner", STALL),
    # Its verbs change, so it looks like `named-phases`.
    Kind("wordy-spinner", CEILING),
    Kind("echo", STALL),
    Kind("empty-promises", STALL),
    Kind("idle-in-chat", STALL),
    Kind("busy-loop", CEILING, heavy=True),
    Kind("same-error", STALL),
    Kind("numbered-retries", CEILING),
    Kind("ignored-log", CEILING),
    Kind("stuck-progress-bar", STALL),
    Kind("deadlock", STALL),
    Kind("hung-child", STALL),
    # tmux wakes a stopped process of its own at once, so this one runs under a shell.
    Kind("stopped", STALL, command="{}; exit"),
    Kind("exit-to-shell", STALL, command="{}; exec bash --norc"),
    Kind("crash", 0),
    # Its files are first read when a stall is due, and must then be seen to go back twice.
    Kind("back-and-forth", 3 * STALL),
    Kind("error-log", CEILING, twin="edits-only"),
]
_REAL = [*requests.KINDS, *circles.KINDS, *turns.KINDS, *held_out.KINDS]
KINDS = {kind.name: kind for kind in (*_HEALTHY, *_UNHEALTHY, *_REAL)}
