"""Hands the person's terminal to tmux or a shell, and asks questions on it."""

import os
import sys
from collections.abc import Mapping, Sequence

from gastown._core.errors import GtError


def on_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def require_terminal() -> None:
    if not on_terminal():
        raise GtError(
            "cannot attach: this is not a terminal", "`gt peek` and `gt status` need none."
        )


def attach_terminal(command: Sequence[str]) -> int:
    """Run the tmux command that an operation returned until the person detaches.

    Returns its exit code.
    """
    import subprocess

    require_terminal()
    # Without TMUX, tmux agrees to attach inside another tmux.
    env = {name: value for name, value in os.environ.items() if name != "TMUX"}
    return subprocess.call(command, env=env)


def run_shell(folder: str, variables: Mapping[str, str | None]) -> None:
    """Run the person's shell until they leave it. A variable that is None is unset."""
    import subprocess

    env = {name: value for name, value in {**os.environ, **variables}.items() if value is not None}
    shell = env.get("SHELL") or "/bin/sh"
    try:
        subprocess.call([shell], cwd=folder, env=env)
    except OSError as error:
        raise GtError(f"cannot start {shell}: {error.strerror}", "Check $SHELL.") from error


def ask(prompt: str) -> str:
    """Read a line, or all the lines of a paste. Raise EOFError at Ctrl-d.

    What was typed before the question was asked is no answer to it, and is dropped.
    """
    import readline  # noqa: F401  # It lets `input` edit a line, and take one of any length.
    import select
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    lines = [input(prompt)]
    while select.select([sys.stdin], [], [], 0.05)[0]:
        lines.append(input())
    return "\n".join(lines).strip()
