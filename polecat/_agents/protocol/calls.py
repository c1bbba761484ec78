"""A tool call, put together from the updates that each tell a part of it."""

import difflib
import json
import re
import shlex
import uuid
from dataclasses import dataclass, field
from typing import Any

SUBAGENT = "subagent"
"""The name, in a transcript, of a call that lasts for as long as a subagent works."""

_PATH_KEYS = ("file_path", "filePath", "filepath", "fileName", "absolute_path", "path")
_MORE_PATH_KEYS = ("source", "destination", "new_path", "newPath", "movePath")
_FOLDER_KEYS = ("workdir", "cwd", "directory", "dir_path")
_LONGEST_DIALOG = 100_000
# Copilot and Qwen Code number each run of a command, which would make each result look new.
_RUN_NUMBER = re.compile(r"(?m)(?<=^<)shellId: \w+ |\nProcess Group PGID: \d+$")


@dataclass
class Call:
    fields: dict[str, Any] = field(default_factory=dict)
    """As the protocol names them."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    """Our own, since an agent may use one id twice."""
    is_noted: bool = False
    allowed_command: str = ""
    """What the person has allowed it. OpenCode asks twice for a command that names a far folder."""

    def update(self, fields: dict[str, Any]) -> None:
        """OpenCode's requests for permission lose the call's folder, and call a reading "other"."""
        kept = {key: self.given[key] for key in ("workdir",) if key in self.given}
        is_reading = self.kind == "read" and fields.get("kind") == "other"
        self.fields |= fields
        if kept:
            self.fields["rawInput"] = kept | self.given
        if is_reading and "parentDir" in self.given:
            self.fields |= {"kind": "read", "locations": []}

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind", "other"))

    @property
    def name(self) -> str:
        """Copilot and Qwen Code report a subagent's own calls, so its silence can be judged too."""
        match self.fields:
            case {"_meta": {"toolName": "agent"}} | {"rawInput": {"agent_type": _, "prompt": _}}:
                return SUBAGENT
        return self.kind

    @property
    def title(self) -> str:
        return str(self.fields.get("title", ""))

    @property
    def status(self) -> str:
        return str(self.fields.get("status", "pending"))

    @property
    def given(self) -> dict[str, Any]:
        given = self.fields.get("rawInput")
        return given if isinstance(given, dict) else {"input": given} if given else {}

    @property
    def command(self) -> str:
        """Never taken from the title, which need not be what runs."""
        command = self.given.get("command") or self.given.get("cmd") or ""
        return shlex.join(map(str, command)) if isinstance(command, list) else str(command)

    @property
    def folder(self) -> str:
        return next((str(self.given[key]) for key in _FOLDER_KEYS if self.given.get(key)), "")

    @property
    def paths(self) -> list[str]:
        named = [part["path"] for part in (*self.fields.get("locations", []), *self._parts("diff"))]
        given = [self.given.get(key) for key in (*_PATH_KEYS, *_MORE_PATH_KEYS)]
        return list(dict.fromkeys(p for p in (*named, *given) if p and isinstance(p, str)))

    @property
    def arguments(self) -> dict[str, Any]:
        """What it was given, with the command or the file under the name that a digest knows."""
        arguments = dict(self.given) or {"title": self.title}
        if self.command:
            return arguments | {"command": self.command}
        return arguments | {"file_path": next(iter(self.paths), self.title)}

    @property
    def output(self) -> str:
        texts = [part["content"].get("text", "") for part in self._parts("content")]
        raw = self.fields.get("rawOutput") or ""
        match raw:
            case {"content": str(words)}:  # Copilot's, for a file that it has read or edited.
                raw = words
            case {"type": "shell_result", "output": str(printed), "error": None}:
                return printed  # Qwen Code's text adds "Error: (none)", which reads as a failure.
        text = _RUN_NUMBER.sub("", "\n".join(texts))
        return text or (raw if isinstance(raw, str) else json.dumps(raw))

    @property
    def media(self) -> list[Any]:
        return [part["content"] for part in self._parts("content")]

    @property
    def has_failed(self) -> bool:
        """Some agents call a command completed whatever its exit status."""
        match self.fields.get("rawOutput"):
            case {"metadata": {"exit": int(code)}} | {"exitCode": int(code)} if code:
                return True
            case {"contents": [*_, {"exitCode": int(code)}]} if code:
                return True
        return self.status == "failed"

    def description(self) -> str:
        """The exact command or edit, for a person to allow or deny."""
        if self.command and (self.kind == "execute" or "directories" in self.given):
            text = self.command + (f"\n(in {self.folder})" if self.folder else "")
        elif diffs := self._parts("diff"):
            text = "\n".join(_as_diff(part) for part in diffs)
        else:
            given = json.dumps(self.given, indent=1, ensure_ascii=False) if self.given else ""
            others = [path for path in self.paths if path not in given + self.title]
            text = "\n".join(filter(None, [self.title or self.kind, *others, given]))
        if (excess := len(text) - _LONGEST_DIALOG) > 0:
            return f"{text[:_LONGEST_DIALOG]}\n[{excess} more characters are not shown]"
        return text

    def _parts(self, kind: str) -> list[dict[str, Any]]:
        return [part for part in self.fields.get("content", []) if part.get("type") == kind]


def _as_diff(part: dict[str, Any]) -> str:
    old, new = (part.get(key, "").splitlines() for key in ("oldText", "newText"))
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    return "\n".join([f"Edit {part['path']}", *lines])
