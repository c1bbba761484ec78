"""What Codex may write to from its own sandbox, and the rules that let a command out of it."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gastown._core.system.files import write_atomically
from polecat._agents.clis.allowed_commands import plain_words
from polecat._agents.clis.permissions.checkout import (
    bring_local_files,
    is_free,
    known_as,
    read_table,
    table,
)
from polecat._agents.interface import Start, Workplace

RULES = ".codex/rules/gt.rules"


def _rule(command: str) -> str:
    # Codex matches a line that has more than plain words only as a whole, as a shell's argument.
    whole = [["bash", "zsh", "sh"], "-c", command]
    return f'prefix_rule(pattern={toml(plain_words(command) or whole)}, decision="allow")\n'


def write_rules(folder: Path, commands: Iterable[str]) -> None:
    """Let commands run outside Codex's sandbox.

    Inside it there is no network, not even loopback, and no tmux, and process ids differ.
    """
    (folder / RULES).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / RULES, "".join(map(_rule, commands)), durable=False)


def prepare_sandbox(start: Start, allow: Sequence[str]) -> list[str]:
    """Add the person's own files, and the rules of one agent, which no other place keeps apart."""
    sandbox = start.place.sandbox
    local = (".codex/config.toml", ".codex/hooks.json", ".codex/rules/*.rules")
    placed = bring_local_files(start.checkout, sandbox, *local)
    is_ours = (sandbox / RULES).is_file() and (sandbox / RULES).resolve() == sandbox / RULES
    if is_ours or (allow and is_free(sandbox, RULES)):
        write_rules(sandbox, allow)
        placed.append(RULES)
    return placed


def server_choices(start: Start, home: Path) -> list[str]:
    """Return the arguments that turn off the project's MCP servers, unless its checkout is trusted.

    Codex would start them at once and unconfined, since it is told to trust the sandbox.
    """
    projects = table(read_table(home / "config.toml"), "projects")
    levels = (table(projects, top).get("trust_level") for top in known_as(start.checkout))
    if next(filter(None, levels), None) == "trusted":
        return []
    servers = table(read_table(start.place.sandbox / ".codex/config.toml"), "mcp_servers")
    off = ",".join(f"{toml(name)}={_turned_off(table(servers, name))}" for name in servers)
    return ["-c", f"mcp_servers={{{off}}}"] if off else []


def _turned_off(server: dict[str, Any]) -> str:
    """Codex does not start if its arguments name a server without saying how to reach it."""
    way = "url" if "url" in server else "command"
    return f"{{enabled=false,{way}={toml(server.get(way, ''))}}}"


def toml(value: object) -> str:
    """Write a value as TOML, in which strings, numbers, booleans and lists look as in JSON."""
    return json.dumps(value, ensure_ascii=False, default=str)


def git_folders(place: Workplace) -> list[Path]:
    """Return the git folders that a commit writes to.

    The hooks and settings stay read-only, since gt runs git in that repository too.
    """
    folders = [place.repo / name for name in ("objects", "refs", "logs", "lfs")]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    with suppress(OSError):
        link = (place.sandbox / ".git").read_text().removeprefix("gitdir:").strip()
        folders.append(place.repo / "worktrees" / Path(link).name)
    return folders
