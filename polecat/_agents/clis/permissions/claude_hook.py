"""Claude's hook before a shell command. Its own rules cannot tell `find` from `find -delete`.

The person's rules to deny or to ask still come first. Each command runs this, so it imports little.
"""

import glob
import json
import os
import sys
from pathlib import Path
from typing import Any

from polecat._agents.clis.allowed_commands import is_allowed
from polecat._agents.clis.shell_line import simple_commands


def decision(event: dict[str, Any], sandbox: Path, commands: list[str]) -> dict[str, Any]:
    match event:
        case {"tool_input": {"dangerouslyDisableSandbox": True}} | {"permission_mode": "plan"}:
            pass
        case {"tool_input": {"command": str(line)}, "cwd": str(folder)}:
            words = [
                ".",
                *(
                    word
                    for command in simple_commands(line, commands) or ()
                    for word in command[1:]
                ),
            ]
            # Whether a file elsewhere may be read is for Claude to judge.
            leaves = any(_names_a_file_outside(word, folder, sandbox) for word in words)
            if not leaves and is_allowed(line, commands, sandbox):
                allow = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
                return {"hookSpecificOutput": allow}
    return {}


def _names_a_file_outside(word: str, folder: str, sandbox: Path) -> bool:
    pattern = os.path.expanduser(word.partition("=")[2] if word.startswith("-") else word)
    top, files = os.path.realpath(sandbox), glob.iglob(pattern, root_dir=folder)
    return any(not Path(folder, file).resolve().is_relative_to(top) for file in files)


if __name__ == "__main__":
    allowed = json.loads(Path(sys.argv[2]).read_bytes())
    print(json.dumps(decision(json.load(sys.stdin), Path(sys.argv[1]), allowed)))
