"""Carries what the person told Claude Code about their checkout over to a sandbox of it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from polecat._agents.clis.permissions.checkout import known_as, read_table, table
from polecat._agents.clis.permissions.claude import merged, path_pattern

_LOCAL = ".claude/settings.local.json"
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_SERVER_CHOICES = ("enableAllProjectMcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers")
_PATH_RULE = re.compile(r"(Read|Edit|Write)\((.*)\)", re.DOTALL)


class Approvals:
    def __init__(self, checkout: Path | None, sandbox: Path, state_file: Path, home: Path):
        self._checkout, self._sandbox, self._home = checkout, sandbox, home
        projects = table(read_table(state_file), "projects")
        self._entry = next((table(projects, n) for n in known_as(checkout) if n in projects), {})
        self._local = read_table(checkout / _LOCAL) if checkout else {}

    def project_entry(self) -> dict[str, Any]:
        """What Claude keeps for each repository in `~/.claude.json`."""
        imports = self._entry.get("hasClaudeMdExternalIncludesApproved") is True
        return {
            "hasClaudeMdExternalIncludesApproved": imports,
            "hasClaudeMdExternalIncludesWarningShown": True,
            "disabledMcpServers": _texts(self._entry, "disabledMcpServers"),
            "mcpServers": table(self._entry, "mcpServers"),
        }

    def settings(self, config_dir: Path) -> dict[str, Any]:
        """The person's rules, and an answer for each MCP server, so that Claude asks about none."""
        kept = {key: table(self._local, key) for key in ("sandbox", "enabledPlugins")}
        return {"permissions": self._permissions(), **kept, **self._servers(config_dir)}

    def _permissions(self) -> dict[str, Any]:
        if not (checkout := self._checkout):
            return {}
        given = table(self._local, "permissions")
        rules = {
            kind: [new for old in _texts(given, kind) for new in self._moved(old, kind, checkout)]
            for kind in ("allow", "ask", "deny")
        }
        names = (self._expanded(name) for name in _texts(given, "additionalDirectories"))
        folders = ((checkout / name).resolve() for name in names)
        outside = [str(folder) for folder in folders if not folder.is_relative_to(checkout)]
        return rules | {"additionalDirectories": outside}

    def _moved(self, rule: str, kind: str, checkout: Path) -> Iterator[str]:
        """Yield a rule as it holds in the sandbox. One that forbids also holds where it did."""
        old, new = str(checkout), str(self._sandbox)
        if found := _PATH_RULE.fullmatch(rule):
            tool, path = found.groups()
            old, new = path_pattern(checkout), path_pattern(self._sandbox)
            if path.startswith("~/"):
                rule = f"{tool}({path_pattern(self._home)}{path[1:]})"
            elif re.match("/(?!/)", path):  # It starts at the project's top.
                rule = f"{tool}({old}{path})"
        moved = re.sub(rf"(?<![\w/]){re.escape(old)}(?![\w.-])", lambda _: new, rule)
        yield from dict.fromkeys([moved] if kind == "allow" else [moved, rule])

    def _expanded(self, name: str) -> str:
        return re.sub("^~(?=/|$)", lambda _: str(self._home), name)

    def _servers(self, config_dir: Path) -> dict[str, list[str]]:
        files = [config_dir / "settings.json", self._sandbox / ".claude/settings.json"]
        files += [self._sandbox / _LOCAL, *(Path(f, "managed-settings.json") for f in _MANAGED)]
        layers = [self._entry, *map(read_table, files), self._local]
        chosen = merged(*({k: each[k] for k in _SERVER_CHOICES if k in each} for each in layers))
        servers = list(table(read_table(self._sandbox / ".mcp.json"), "mcpServers"))
        takes_all = chosen.get("enableAllProjectMcpServers") is True
        named, refused = (_texts(chosen, key) for key in _SERVER_CHOICES[1:])
        enabled = [name for name in (servers if takes_all else named) if name not in refused]
        disabled = [name for name in dict.fromkeys(refused + servers) if name not in enabled]
        return {"enabledMcpjsonServers": enabled, "disabledMcpjsonServers": disabled}


def _texts(settings: dict[str, Any], key: str) -> list[str]:
    found = settings.get(key)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []
