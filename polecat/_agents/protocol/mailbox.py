"""How gt and a host reach each other: through the agent's signals, and a FIFO that says to look.

Files outlast both sides, so either may be restarted or upgraded without the other.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from polecat._agents.clis.hooks import changing_signals

_BELL = "host.bell"


@contextmanager
def changing_host(state_dir: Path) -> Iterator[dict[str, Any]]:
    """Yield what holds for the running host: `dialog`, `answer`, `draft` and so on."""
    with changing_signals(state_dir) as state:
        host = state["host"] = dict(state.get("host", {}))
        yield host


def offer_answer(state_dir: Path, dialog_id: str, allow: bool) -> bool:
    """Return False, leaving nothing, unless that dialog is open and has no answer yet."""
    with changing_host(state_dir) as host:
        if host.get("dialog", {}).get("id") != dialog_id or "answer" in host:
            return False
        host["answer"] = allow
    ring(state_dir)
    return True


def leave_message(state_dir: Path, text: str) -> None:
    with changing_signals(state_dir) as state:
        state["waiting"] = [*state.get("waiting", []), text]
    ring(state_dir)


def ring(state_dir: Path) -> None:
    # A host that is not listening yet looks as it starts.
    with suppress(OSError):
        descriptor = os.open(state_dir / _BELL, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(descriptor, b".")
        finally:
            os.close(descriptor)


def listen(state_dir: Path) -> int:
    with suppress(FileExistsError):
        os.mkfifo(state_dir / _BELL, 0o600)
    # Open for writing too, or it would read as ended each time that a writer leaves.
    return os.open(state_dir / _BELL, os.O_RDWR | os.O_NONBLOCK)
