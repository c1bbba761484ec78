"""Each kind of agent, and what is true of it."""

from dataclasses import dataclass

from tests.bench.scorecard.scale import CEILING, STALL


@dataclass(frozen=True)
class Kind:
    name: str
    limit: int | None = None
    """The threshold that the manual gives for its fault, in patrols. None: it is healthy."""
    heavy: bool = False
    """It uses all the CPU that it can get."""
    twin: str = ""
    """A kind that does the same, seen from outside, but needs the opposite verdict."""
    cli: str = ""
    command: str = "exec {}"

    @property
    def healthy(self):
        return self.limit is None


_HEALTHY = [
    Kind("silent-build", heavy=True),
    Kind("edits-only"),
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
    Kind("error-log", CEILING, twin="edits-only"),
]
_REAL = [
    Kind(f"{cli}-{fate}", limit, cli=cli)
    for fate, limit in (("working", None), ("hung", STALL))
    for cli in ("claude", "codex", "gemini")
]
KINDS = {kind.name: kind for kind in (*_HEALTHY, *_UNHEALTHY, *_REAL)}
