"""A script that passes for Claude Code, for tests that need an adapter but no real CLI."""

import json

_USAGE = {"input_tokens": 1000, "output_tokens": 200}
_REPLY = {"type": "assistant", "message": {"id": "%s", "content": "Hello.", "usage": _USAGE}}
_HEARD = {"type": "user", "message": {"content": "[gt] Go."}}
_SCRIPT = f"""#!/bin/sh
[ "$1" = --version ] && exit
until [ "$1" = --session-id ] || [ "$1" = --resume ]; do shift; done
printf '%s\\n' "$4" > ~/prompt
echo "$1 $2" >> ~/launches
[ "$1" = --resume ] && [ -e ~/refuse ] && echo "No conversation found" && exit 1
mkdir -p ~/.claude/projects/p
printf '{json.dumps(_HEARD)}\\n{json.dumps(_REPLY)}\\n' $$ >> ~/.claude/projects/p/$2.jsonl
exec sleep 100000
"""


def install_claude(town):
    """Each launch spends 1,200 tokens. It will not resume if the file `~/refuse` exists."""
    program = town.folder / "tools" / "claude"
    program.write_text(_SCRIPT)
    program.chmod(0o755)


def launches(town):
    """The flag and the conversation's id of each launch so far."""
    file = town.home / "launches"
    return [tuple(line.split()) for line in file.read_text().splitlines()] if file.exists() else []
