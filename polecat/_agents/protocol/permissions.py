"""Which tool calls need no dialog. It saves the person's time, and is no security boundary."""

import os
from contextlib import suppress
from pathlib import Path

from polecat._agents.clis.allowed_commands import is_allowed
from polecat._agents.protocol.calls import Call
from polecat._agents.protocol.plan import Plan


def needs_no_dialog(call: Call, plan: Plan, sandbox: Path) -> bool:
    if plan.no_tools or plan.bypass:
        return not plan.no_tools
    with suppress(OSError, ValueError):  # A path that no file can have.
        return _is_ordinary(call, plan, sandbox.resolve())
    return False


def _is_ordinary(call: Call, plan: Plan, sandbox: Path) -> bool:
    paths = [_real(sandbox, path) for path in call.paths]
    if call.kind == "execute":
        folder = _real(sandbox, call.folder)
        return folder.is_relative_to(sandbox) and is_allowed(call.command, plan.commands, folder)
    if call.kind in ("edit", "delete", "move"):
        return bool(paths) and all(_may_write(path, sandbox) for path in paths)
    if call.kind in ("read", "search"):
        places = [sandbox, *(Path(place).resolve() for place in plan.readable)]
        return bool(paths) and all(any(map(path.is_relative_to, places)) for path in paths)
    # Each call that Qwen Code's subagent then makes is asked about too.
    return call.kind == "think" or call.fields.get("_meta") == {"toolName": "agent"}


def _may_write(path: Path, sandbox: Path) -> bool:
    """Git's own files name programs that it runs."""
    if path == sandbox or not path.is_relative_to(sandbox):
        return False
    return ".git" not in map(str.lower, path.relative_to(sandbox).parts)


def _real(folder: Path, path: str) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(path)))
