"""Runs the comparator: a fresh, isolated process that reads a change and proposes findings."""

import json
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gastown._core.console.durations import roughly
from gastown._core.console.text import last_lines, one_line
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.files import shipped
from gastown._core.system.user_commands import run_command
from polecat._agents.interface import Tokens
from polecat._agents.outages import ModelFailed, outage_of, outage_of_reply
from polecat._agents.replies import Answer, json_in
from witness._verify.change.line_kinds import lines_of
from witness._verify.report import Check
from witness._verify.shown.related import EXCERPTS


def _object(**properties: Any) -> dict[str, Any]:
    # OpenAI's strict mode takes only closed objects in which every property is required.
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_EVIDENCE = [
    _object(file=_TEXT, line=_NUMBER, text=_TEXT),
    _object(file=_TEXT, line=_NUMBER),
    _object(changed=_TEXT, within=_TEXT),
    *(_object(**{kind: _TEXT}) for kind in ("output", "changed", "unchanged", "absent")),
    _object(absent=_TEXT, text=_TEXT),
]
_FINDING = _object(
    check={"type": "string", "enum": [check.value for check in Check]},
    description=_TEXT,
    turn=_NUMBER,
    quote=_TEXT,
    evidence={"type": "array", "items": {"anyOf": _EVIDENCE}},
)
_SCHEMA = _object(findings={"type": "array", "items": _FINDING})
# A model counts lines badly. A command gets them plain, since it may parse the files.
_NUMBERED = "In `files` and `related`, each line comes after its number and `| `."


@dataclass(frozen=True)
class Proposals:
    findings: list[object]
    tokens: Tokens | None


@dataclass(frozen=True)
class Comparator:
    """A comparator to run. `name` is an agent CLI if `is_agent`, and otherwise a command line."""

    name: str
    is_agent: bool
    settings: Settings
    env: Mapping[str, str]

    def propose(self, question: dict[str, Any]) -> Proposals:
        """Ask for findings. Raises ModelFailed if the comparator gives no list of them."""
        answer = self._ask_agent(question) if self.is_agent else self._ask_command(question)
        findings = answer.value.get("findings") if isinstance(answer.value, dict) else None
        if not isinstance(findings, list):
            reply = json.dumps(answer.value, ensure_ascii=False)
            raise ModelFailed(
                f"its reply has no list of findings: {one_line(reply, 300)}",
                outage=outage_of_reply(reply, time.time()),
                tokens=answer.tokens,
            )
        return Proposals(findings, answer.tokens)

    def _ask_agent(self, question: dict[str, Any]) -> Answer:
        from polecat._agents.headless import ask_isolated

        prompt = shipped("prompts/comparator.md").read_text(encoding="utf-8")
        numbered = {
            key: {path: _numbered(text) for path, text in question[key].items()}
            for key in ("files", "related")
        }
        return ask_isolated(
            self.name,
            self.settings,
            system=f"{prompt}\n{_NUMBERED}",
            prompt=json.dumps(question | numbered, ensure_ascii=False, indent=1),
            schema=_SCHEMA,
            env=self.env,
            timeout=self.settings.verify.timeout,
        )

    def _ask_command(self, question: dict[str, Any]) -> Answer:
        limit = self.settings.verify.timeout
        with tempfile.TemporaryDirectory(prefix="gt-verify-", ignore_cleanup_errors=True) as empty:
            outcome = run_command(
                self.name,
                cwd=Path(empty),
                timeout=limit,
                env={**self.env, "PWD": empty},
                stdin=json.dumps(question, ensure_ascii=False) + "\n",
                separate_errors=True,
            )
        if not outcome.ok:
            outage = outage_of(outcome, time.time())
            ending = f"exited with status {outcome.code}"
            if outcome.timed_out:
                ending = f"timed out after {roughly(limit)}"
            said = f": {outage.words}" if outage.words else ""
            raise ModelFailed(f"it {ending}{said}", outage=outage)
        try:
            reply = json_in(outcome.output)
        except ValueError:
            text = outcome.output.strip() or last_lines(outcome.errors, 2)
            raise ModelFailed(
                f"its reply is not JSON: '{one_line(text, 300)}'",
                outage=outage_of_reply(text, time.time()),
            ) from None
        return Answer(reply, _tokens_in(reply))


def _numbered(text: str) -> str:
    if text.startswith(EXCERPTS):
        return text
    return "\n".join(f"{n}| {line}" for n, line in enumerate(lines_of(text), 1))


def _tokens_in(reply: object) -> Tokens | None:
    """Read what a command says that it spent. A count that makes no sense is left out."""
    given = reply.get("tokens") if isinstance(reply, dict) else None
    if not isinstance(given, dict):
        return None
    counts = [given.get(name) for name in ("input", "output", "cache_read", "cache_write")]
    sound = [n if type(n) is int and 0 <= n < 1 << 40 else None for n in counts]
    if all(n is None for n in sound):
        return None
    model = one_line(str(given.get("model") or ""), 100)
    return Tokens.of([n or 0 for n in sound], {}).used_by(model)


def choose_comparator(
    command: str, agent: str, settings: Settings, env: Mapping[str, str]
) -> Comparator:
    if command:
        return Comparator(command, False, settings, env)
    from polecat._agents.registry import choose_agent, cli_options

    name = choose_agent(settings.verify.agent or agent, settings, env)
    if not cli_options(name, settings):
        raise GtError(f"the agent '{one_line(name)}' is a plain command")
    return Comparator(name, True, settings, env)


def anchored(command: str, folder: Path, trusted: Callable[[str], bool] = bool) -> str:
    """Make a command's leading relative paths absolute, since it will run in an empty folder."""

    def absolute(word: re.Match[str]) -> str:
        path = word[0]
        is_file = path[0] != "/" and re.search("[./]", path) and (folder / path).is_file()
        return shlex.quote(str(folder / path)) if is_file and trusted(path) else path

    plain = re.match(r"(?:\s*[\w./=-]{1,200}(?=[\s;|]|$))*", command)
    end = plain.end() if plain else 0
    return re.sub(r"\S+", absolute, command[:end]) + command[end:]
