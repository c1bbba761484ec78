"""Claude Code's permission rules, as gt chooses them."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gastown._core.system.environment import python_module
from gastown._core.system.files import write_atomically
from polecat._agents.clis.allowed_commands import plain_words
from polecat._agents.clis.base import Setup

BYPASS = "--dangerously-skip-permissions"


def has_default_mode(setup: Setup) -> bool:
    return not (setup.options.bypass_permissions or setup.gives("--permission-mode", BYPASS))


def permission_settings(
    setup: Setup, commands: Sequence[str], folder: Path, state_dir: Path
) -> dict[str, Any]:
    """Return the settings that allow `commands` and the project's, for an agent in `folder`."""
    commands = (*commands, *setup.commands)
    allowed = [f"Bash({command}:*)" for command in commands if plain_words(command)]
    hooks = {}
    # Where auto mode is not to be had, Claude would otherwise ask before nearly every step.
    if has_default_mode(setup):
        allowed.append(f"Edit({path_pattern(folder)}/**)")
        judge = python_module("polecat._agents.clis.permissions.claude_hook")
        # Not as arguments: Claude asks before it edits a file that a hook's command names.
        listing = state_dir / "allowed.json"
        write_atomically(listing, json.dumps(commands))
        hook = {"type": "command", "command": shlex.join([*judge, str(folder), str(listing)])}
        hooks["PreToolUse"] = [{"matcher": "Bash", "hooks": [hook]}]
    return {
        "permissions": {"allow": allowed},
        "hooks": hooks,
        "skipDangerousModePermissionPrompt": setup.options.bypass_permissions,
    }


def path_pattern(path: Path) -> str:
    """Write a path as in a rule, where an absolute one starts with two slashes."""
    return "/" + re.sub(r"[][*?\\]", r"\\\g<0>", str(path))


def merged(*layers: dict[str, Any]) -> dict[str, Any]:
    """Combine settings as Claude does: tables and lists add up, and otherwise the last one wins."""
    result: dict[str, Any] = {}
    for key, value in (item for layer in layers for item in layer.items()):
        if isinstance(value, dict) and isinstance(result.get(key), dict):
            value = merged(result[key], value)
        elif isinstance(value, list) and isinstance(result.get(key), list):
            value = result[key] + value
        result[key] = value
    return result
