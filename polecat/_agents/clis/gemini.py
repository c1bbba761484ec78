"""Gemini CLI: a policy file for permissions, an extension for hooks, and its title for state."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gastown._core.system.environment import python_module
from gastown._core.system.files import write_atomically
from gastown._core.tmux.pane import Pane
from polecat._agents.clis.allowed_commands import GIT_COMMANDS, GT_COMMANDS
from polecat._agents.clis.base import SIGNAL, Cli, Headless, Question, Setup, home_folder
from polecat._agents.clis.permissions.checkout import bring_local_files
from polecat._agents.clis.permissions.gemini import (
    carry_approvals,
    despite_narrowing,
    is_trusted,
    policy_for,
)
from polecat._agents.clis.transcripts import events as ev
from polecat._agents.clis.transcripts.digest import written_at
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts
from polecat._agents.clis.transcripts.limits import reset_time
from polecat._agents.interface import Activity, Launch, Start, Tokens

_HOOK_VARIABLE = "GT_AGENT_HOOK"
_HOOKS = ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "Notification")
_UNFINISHED = ("scheduled", "validating", "awaiting_approval", "executing")
_INJECTED = ("<session_context>", "<hook_context>", "System: ")
_WRAPPING = re.compile(
    r"(?m)^(?:</?untrusted_context>|Output: |(?:Process Group|Exit Code).*)"
    r"|\s*<hook_context>(?s:.*)"
)
_REFERENCED = "--- Content from referenced files ---"
# One tool stays, so that the request has no empty list of them. It sees only the empty folder.
_NO_TOOLS = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = "list_directory"
decision = "allow"
priority = 999
"""
_ISOLATED = {
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
}


class Gemini(Cli):
    name = "gemini"
    versions = re.compile("")  # Its transcript names none.
    prompt_mark = re.compile(r"│? [>*] ")
    hint = re.compile(r"Type your message or @path/to/file$")
    limit_menu = re.compile(r"^Usage limit reached .*^● \d\. (?:Keep trying|Switch)", re.M | re.S)
    chatter = re.compile(
        r"^.*(?:Executing Hook|Thinking\.\.\.|taking a bit longer|Trying to reach|Queued ).*"
        r"|[\u2800-\u28ff]|\(esc to cancel.*|\? for shortcuts",
        re.M,
    )
    compacting = re.compile(r"^[\u2800-\u28ff] Compressing chat history", re.M)
    compacts_at = 0.5
    context_window = 1 << 20
    login = "Run `gemini` and log in, then `gt handoff` in the sandbox to start the agent afresh."

    def home(self, env: Mapping[str, str]) -> Path:
        return Path(env.get("GEMINI_CLI_HOME") or home_folder(env)) / ".gemini"

    def launch(self, start: Start, setup: Setup, session: str, resume: bool) -> Launch:
        state_dir = start.place.state_dir
        with suppress(OSError):  # Without hooks, messages wait until the agent is idle.
            _install_extension(self.home(start.env))
        carry_approvals(start, self.home(start.env))
        placed = bring_local_files(start.checkout, start.place.sandbox, ".gemini/settings.json")
        hook = state_dir / "hook.sh"
        write_atomically(hook, f"exec {shlex.join([*SIGNAL, str(state_dir)])}\n")
        commands = (*GT_COMMANDS, *GIT_COMMANDS)
        argv = self._command(setup, start.place.sandbox, state_dir, start.env, commands)
        if resume:
            # Given with `-i`, the prompt would go out before the conversation has been loaded.
            prompt = state_dir / "first-prompt.txt"
            write_atomically(prompt, start.prompt)
            typist = python_module("polecat._agents.clis.first_prompt")
            typist += [str(start.place.town_root), str(prompt)]
            script = f'{shlex.join(typist)} </dev/null >/dev/null 2>&1 & exec "$@"'
            argv = ["/bin/sh", "-c", script, "sh", *argv, "--resume", session]
        else:
            argv += ["--session-id", session, f"--prompt-interactive={self.literal(start.prompt)}"]
        env = {_HOOK_VARIABLE: str(hook)}
        # `--skip-trust` comes too late for the project's settings to be read.
        if is_trusted(start.checkout, self.home(start.env)):
            env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        return Launch(argv, env, placed)

    def _command(
        self,
        setup: Setup,
        folder: Path,
        scratch: Path,
        env: Mapping[str, str],
        commands: Sequence[str],
    ) -> list[str]:
        policy, commands = scratch / "gemini-policy.toml", (*commands, *setup.commands)
        kept = despite_narrowing(commands, self.home(env), folder / ".gemini")
        write_atomically(policy, policy_for(commands) + kept)
        mode = "yolo" if setup.options.bypass_permissions else "auto_edit"
        argv = [setup.options.program, *setup.args, *setup.model, "--skip-trust"]
        argv += setup.default("--approval-mode", mode, "--yolo", "-y")
        # Naming a policy would otherwise drop the person's own.
        return [*argv, "--policy", str(self.home(env) / "policies"), "--policy", str(policy)]

    def discover(self, record: LaunchRecord, found: Transcripts) -> None:
        known = {main.removesuffix(".jsonl")[-8:] for main in found.mains()}
        for session in record.sessions:
            if session[:8] not in known:
                paths = Path(record.home).glob(f"tmp/*/chats/session-*-{session[:8]}.jsonl")
                found.add(path for path in paths if self.session_of(path) == session)
            for chats in {os.path.dirname(main) for main in found.mains()}:
                if os.access(folder := f"{chats}/{session}", os.F_OK):
                    found.add(sorted(Path(folder).glob("*.jsonl")), side=True)

    def session_of(self, transcript: Path) -> str:
        with suppress(OSError, ValueError, KeyError, TypeError), transcript.open("rb") as file:
            return str(json.loads(file.readline(1 << 16))["sessionId"])
        return ""

    def callers_transcript(self, env: Mapping[str, str]) -> Path | None:
        return None  # Its shell is not told which session it belongs to.

    def events(self, row: ev.Row) -> Iterator[ev.Event]:
        if "content" not in row:
            return
        texts = ev.texts_of(row["content"])
        if row["type"] == "gemini" and isinstance(row["content"], list) and "model" not in row:
            return  # A compaction writes the replies that it keeps again, in this form.
        if row["type"] == "gemini":
            yield from _reply(row, "".join(texts))
        elif row["type"] == "error" and "API Error" in (text := "\n".join(texts)):
            yield _failure(text, written_at(row))
        elif row["type"] == "user" and "</state_snapshot>" in "".join(texts):
            yield ev.Compacted()
        elif row["type"] == "user":
            typed = "".join(text for text in texts if not text.lstrip().startswith(_INJECTED))
            if typed := typed.partition(_REFERENCED)[0].strip():
                yield ev.Heard(typed)

    def shows_idle(self, pane: Pane, screen: str) -> bool:
        return "Working" not in pane.title and "(esc to cancel, " not in screen

    def literal(self, text: str) -> str:
        """Escape the text, or Gemini CLI would read the file that `@word` names and add a space."""
        return re.sub(r"(?<!\\)@", r"\\@", text)

    def question(self, setup: Setup, asked: Question) -> Headless:
        system, policy = asked.scratch / "system.md", asked.scratch / "policy.toml"
        system.write_text(asked.system_with_schema, encoding="utf-8")
        policy.write_text(_NO_TOOLS)
        (asked.folder / ".gemini").mkdir()
        (asked.folder / ".gemini" / "settings.json").write_text(json.dumps(_ISOLATED))
        # Nothing turns its memory file off, so it gets a home with only the login and settings.
        home = asked.scratch / "home" / ".gemini"
        home.mkdir(parents=True)
        for file in self.home(asked.env).glob("*"):
            if file.is_file() and file.suffix != ".md" and file.name != "projects.json":
                (home / file.name).symlink_to(file)
        argv = [setup.options.program, *setup.model, "--output-format", "json"]
        argv += ["--allowed-mcp-server-names", "none", "--policy", str(policy)]
        env = {"GEMINI_SYSTEM_MD": str(system), "GEMINI_CLI_HOME": str(home.parent)}
        return Headless(argv, env | {"GEMINI_CLI_TRUST_WORKSPACE": "true"})

    def worker(self, setup: Setup, folder: Path, scratch: Path, env: Mapping[str, str]) -> Headless:
        return Headless(
            [*self._command(setup, folder, scratch, env, ()), "--output-format", "json"]
        )

    def final_message(self, output: str) -> str:
        result = json.loads(output[output.rfind("\n{\n") + 1 :])  # An error follows a trace.
        if "response" in result:
            return str(result["response"])
        error = result["error"]  # Its message alone may not show that it is a 429.
        return (
            f"{error['message']} (code {error['code']})"
            if "code" in error
            else str(error["message"])
        )

    def tokens_used(self, output: str) -> Tokens:
        total = Tokens()
        models = json.loads(output[output.rfind("\n{\n") + 1 :])["stats"]["models"]
        for name, model in models.items():
            usage, cached = model["tokens"], ev.count(model["tokens"], "cached")
            written = ev.count(usage, "candidates") + ev.count(usage, "thoughts")
            fresh = max(0, ev.count(usage, "prompt") - cached)
            total += Tokens(fresh, written, cached).used_by(name)
        return total


def _install_extension(home: Path) -> None:
    """Install gt's hooks as an extension, since no argument can. They act only in a polecat."""
    command = f'[ -z "${_HOOK_VARIABLE}" ] || sh "${_HOOK_VARIABLE}"'
    hook = {"type": "command", "name": "gt", "command": command}
    files = {
        "hooks/hooks.json": {"hooks": {name: [{"hooks": [hook]}] for name in _HOOKS}},
        "gemini-extension.json": {"name": "gastown", "version": "1.0.0"},
    }
    for name, content in files.items():
        file, text = home / "extensions" / "gastown" / name, json.dumps(content, indent=2)
        if not (file.exists() and file.read_text() == text):
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, text)


def _reply(row: ev.Row, text: str) -> Iterator[ev.Event]:
    """Yield the events of a reply. Its whole row is written again whenever a tool call moves on."""
    reply = str(row.get("id", ""))
    yield ev.Said(text, reply)
    for call in row.get("toolCalls") or []:
        yield ev.Called(str(call["id"]), str(call["name"]), call.get("args"))
        if call.get("status") not in _UNFINISHED:
            yield from _result(call)
    if usage := row.get("tokens"):
        cached = ev.count(usage, "cached")
        output = ev.count(usage, "output") + ev.count(usage, "thoughts")
        tokens = Tokens(max(0, ev.count(usage, "input") - cached), output, cached)
        yield ev.Model(str(row.get("model") or ""))
        yield ev.Used(reply, tokens)


def _result(call: ev.Row) -> Iterator[ev.Event]:
    parts = (part.get("functionResponse", {}) for part in call.get("result") or [])
    text = "\n".join(str(value) for part in parts for value in part.get("response", {}).values())
    failed = call.get("status") != "success" or bool(re.search(r"\nExit Code: [1-9]", text))
    output = _WRAPPING.sub("", text).strip()
    media = ev.media_of([part for part in call.get("result") or [] if "inlineData" in part])
    pending = output.startswith("Command moved to background")
    yield ev.Returned(str(call["id"]), output, failed, pending, media)
    if call["name"] == "ask_user" and not failed:
        with suppress(ValueError, LookupError):
            for number, answer in json.loads(text)["answers"].items():
                asked = ev.answer_to(call["args"]["questions"][int(number)]["question"], answer)
                yield replace(asked, id=f"{call['id']} {number}")


def _failure(text: str, at: float) -> ev.Failed:
    if re.search(r"API key|credentials|UNAUTHENTICATED|\b401\b", text):
        return ev.Failed(text, Activity.DIALOG)
    if re.search(r"exhausted your|Usage limit reached", text):
        return ev.Failed(text, Activity.LIMIT, reset_time(text, at))
    return ev.Failed(text)


CLI = Gemini()
