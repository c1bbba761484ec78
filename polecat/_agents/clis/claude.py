"""Claude Code: hooks through `--settings`, and a transcript under an id that gt chooses."""

import json
import os
import re
import shlex
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gastown._core.system.clock import poll
from gastown._core.system.files import write_atomically
from polecat._agents.clis.allowed_commands import GIT_COMMANDS, GT_COMMANDS
from polecat._agents.clis.base import SIGNAL, Cli, Headless, Question, Setup, home_folder
from polecat._agents.clis.dialogs.claude import with_permission_hook
from polecat._agents.clis.permissions.claude import (
    BYPASS,
    has_default_mode,
    merged,
    permission_settings,
)
from polecat._agents.clis.permissions.claude_approvals import Approvals
from polecat._agents.clis.transcripts import events as ev
from polecat._agents.clis.transcripts.digest import Digest, written_at
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts
from polecat._agents.clis.transcripts.limits import reset_time
from polecat._agents.interface import Activity, Launch, Start, Tokens, total_of

_HOOKS = (
    "SessionStart UserPromptSubmit PostToolUse PostToolUseFailure Stop StopFailure Notification"
)
_PASTED = re.compile(r"</?pasted_content[^>\n]*>")
_WRAPPER = re.compile(
    r"\s*<(?:(?:local-)?command-|bash-|system-reminder|task-notification|ide_)|Stop hook feedback:"
)
_IN_BACKGROUND = re.compile(r"Command (?:running in|.{0,60} moved to the) background")
_ISOLATED = (
    "--safe-mode --restricted --strict-mcp-config --disable-slash-commands "
    "--no-session-persistence --permission-mode dontAsk"
)
# Agents inherit their access to the keychain from whatever started tmux.
_NO_KEYCHAIN = (
    " If you are logged in there, agents cannot reach the keychain, as when launchd or ssh started"
    " the town. Run `gt down --all`, then `gt up`, in a terminal on the Mac's desktop. Over ssh,"
    " export what `claude setup-token` prints as CLAUDE_CODE_OAUTH_TOKEN, then run"
    " `gt task cancel TASK` and `gt task retry TASK`."
)


class Claude(Cli):
    name = "claude"
    versions = re.compile(r"2\.")
    prompt_mark = re.compile(r"❯\s")
    hint = re.compile(r'Try "|Press up to edit|Once fixed, ')
    # The status line starts with a spinner. Whatever the model writes is indented or has a dot.
    chatter = re.compile(r"^[^\s●].*|^ {20}.*|^.*(?:⎿|Retrying in|/effort).*|^●| {3,}│.*", re.M)
    counter = re.compile(r"↓ [\d.]+k? tokens")
    compacting = re.compile(r"^[^\s●❯] Compacting conversation", re.M)
    rate_limited = re.compile(r"^[^\s●❯] (?:429 |Rate limit).* · [Rr]etrying in ", re.M)
    subagent_waits = ("TaskOutput",)
    login = "Run `claude` in a terminal and log in with /login, then nudge the polecat." + (
        _NO_KEYCHAIN if sys.platform == "darwin" else ""
    )

    def home(self, env: Mapping[str, str]) -> Path:
        return Path(env.get("CLAUDE_CONFIG_DIR") or home_folder(env) / ".claude")

    def launch(self, start: Start, setup: Setup, session: str, resume: bool) -> Launch:
        place = start.place
        folder = Path(start.env.get("CLAUDE_CONFIG_DIR") or home_folder(start.env))
        state = folder / ".claude.json"
        approved = Approvals(start.checkout, place.sandbox, state, home_folder(start.env))
        trust(state, place.repo, approved.project_entry())
        hook = {"type": "command", "command": shlex.join([*SIGNAL, str(place.state_dir)])}
        own = {
            "hooks": {name: [{"hooks": [hook]}] for name in _HOOKS.split()},
            # Where the person has turned its sandbox on, gt must still reach the town.
            "sandbox": {"excludedCommands": [f"{command}:*" for command in GT_COMMANDS]},
            # A suggestion in the input box would look like a draft.
            "promptSuggestionEnabled": False,
        }
        commands = (*GT_COMMANDS, *GIT_COMMANDS)
        allowed = permission_settings(setup, commands, place.sandbox, place.state_dir)
        settings = merged(approved.settings(self.home(start.env)), allowed, own)
        file = place.state_dir / "claude-settings.json"
        write_atomically(file, json.dumps(with_permission_hook(settings, hook), indent=2))
        argv = [*_command(setup), "--settings", str(file)]
        argv += ["--resume" if resume else "--session-id", session, "--", start.prompt]
        return Launch(argv)

    def why_it_asks(self, agent: str, setup: Setup, signals: dict[str, Any]) -> str:
        if not has_default_mode(setup) or signals.get("mode", "auto") == "auto":
            return ""
        return (
            "Claude is not in auto mode, which some models and gateways lack. "
            f"agents.{agent.partition(' ')[0]}.allow lets more commands through."
        )

    def discover(self, record: LaunchRecord, found: Transcripts) -> None:
        for session in record.sessions:
            if not any(main.endswith(f"/{session}.jsonl") for main in found.mains()):
                found.add(Path(record.home).glob(f"projects/*/{session}.jsonl"))
        for main in found.mains():
            if os.access(folder := f"{main.removesuffix('.jsonl')}/subagents", os.F_OK):
                found.add(sorted(Path(folder).glob("**/agent-*.jsonl")), side=True)

    def is_subagent_at_work(self, path: str, digest: Digest, signals: dict[str, Any]) -> bool:
        return any(path.endswith(f"/agent-{name}.jsonl") for name in signals.get("subagents", ()))

    def session_of(self, transcript: Path) -> str:
        return transcript.stem

    def callers_transcript(self, env: Mapping[str, str]) -> Path | None:
        session = env.get("CLAUDE_CODE_SESSION_ID", "")
        if not re.fullmatch(r"[\w-]+", session):
            return None
        return next(self.home(env).glob(f"projects/*/{session}.jsonl"), None)

    def events(self, row: ev.Row) -> Iterator[ev.Event]:
        kind = row.get("type")
        if kind == "assistant":
            yield from _reply(row)
        elif kind == "user" and "message" in row:
            yield ev.Version(str(row.get("version", "")))
            yield from _user(row)
        elif kind == "system" and row.get("subtype") == "turn_duration":
            yield ev.Ended()
        elif kind == "system" and row.get("subtype") == "api_error":
            yield ev.Started()  # It is retrying, which is no progress.
        elif kind == "system" and row.get("subtype") == "scheduled_task_fire":
            yield ev.Started()
        elif kind == "system" and row.get("subtype") == "compact_boundary":
            # The request that wrote the summary has no row, so these sizes stand in for its cost.
            sizes = row["compactMetadata"]
            yield ev.Compacted(Tokens(ev.count(sizes, "preTokens"), ev.count(sizes, "postTokens")))
        elif kind == "system" and row.get("subtype") == "stop_hook_summary":
            goes_on = row.get("hookErrors") or row.get("hookAdditionalContext")
            yield ev.Started() if goes_on else ev.Ended()
        elif kind == "attachment" and (queued := row["attachment"])["type"] == "queued_command":
            typed = _is_typed(queued) and queued.get("commandMode", "prompt") == "prompt"
            yield _heard(ev.texts_of(queued["prompt"])) if typed else ev.Started()

    def question(self, setup: Setup, asked: Question) -> Headless:
        argv = [setup.options.program, *setup.model, "-p", *_ISOLATED.split(), "--tools", ""]
        argv += ["--output-format", "json", "--json-schema", json.dumps(asked.schema)]
        return Headless([*argv, f"--system-prompt={asked.system}"])

    def worker(self, setup: Setup, folder: Path, scratch: Path, env: Mapping[str, str]) -> Headless:
        settings = json.dumps(permission_settings(setup, (), folder, scratch))
        argv = [*_command(setup), "-p", "--output-format", "json", "--settings", settings]
        return Headless(argv)

    def final_message(self, output: str) -> str:
        result = _result(output)
        if "structured_output" in result:
            return json.dumps(result["structured_output"])
        return str(result["result"])

    def tokens_used(self, output: str) -> Tokens:
        result = _result(output)
        names = ("input", "output", "cacheReadInput", "cacheCreationInput")
        by_model = (
            Tokens.of([ev.count(usage, f"{name}Tokens") for name in names], {}).used_by(model)
            for model, usage in (result.get("modelUsage") or {}).items()
        )
        return total_of(by_model) or _tokens_in(result["usage"])


def _result(output: str) -> Any:
    result = json.loads(output)
    return result[-1] if isinstance(result, list) else result  # A list, with `verbose` on.


def _command(setup: Setup) -> list[str]:
    mode = setup.default("--permission-mode", "auto", BYPASS)
    mode = [BYPASS] if setup.options.bypass_permissions else mode
    return [setup.options.program, *setup.args, *setup.model, *mode]


def trust(file: Path, repo: Path, choices: dict[str, Any]) -> None:
    """Mark a repository as trusted. Its worktrees inherit that, but a folder above cannot give it.

    A file that cannot be understood is left alone, and Claude's own dialog then says why.
    """
    with suppress(OSError, ValueError, AttributeError, TypeError), _claudes_lock(file):
        state = json.loads(file.read_bytes()) if file.exists() else {}
        project = state.setdefault("projects", {}).setdefault(str(repo), {})
        wanted = choices | {"hasTrustDialogAccepted": True}
        changes = {k: v for k, v in wanted.items() if (project.get(k) or None) != (v or None)}
        if not changes and state.get("hasCompletedOnboarding"):
            return
        project |= changes
        state["hasCompletedOnboarding"] = True
        mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o600
        write_atomically(file, json.dumps(state, indent=2), mode=mode)


@contextmanager
def _claudes_lock(file: Path) -> Iterator[None]:
    """Take the lock under which Claude rewrites that file. It goes stale after 10 s."""
    lock = file.with_name(f"{file.name}.lock")

    def take() -> bool:
        with suppress(FileExistsError):
            lock.mkdir(parents=True)
            return True
        return False

    taken = poll(take, 10)
    try:
        yield
    finally:
        if taken:
            lock.rmdir()


def _reply(row: ev.Row) -> Iterator[ev.Event]:
    message = row["message"]
    text = "\n".join(ev.texts_of(message["content"]))
    if row.get("isApiErrorMessage"):
        yield _failure(row, text)
        return
    if message.get("model") == "<synthetic>":
        return
    yield ev.Said(text)
    for part in message["content"]:
        if isinstance(part, dict) and part.get("type") == "tool_use":
            yield ev.Called(str(part["id"]), str(part["name"]), part.get("input"))
    if usage := message.get("usage"):
        yield ev.Model(str(message.get("model") or ""))
        yield ev.Used(str(message.get("id")), _tokens_in(usage))


def _tokens_in(usage: ev.Row) -> Tokens:
    names = ("input", "output", "cache_read_input", "cache_creation_input")
    return Tokens.of([ev.count(usage, f"{name}_tokens") for name in names], {})


def _failure(row: ev.Row, text: str) -> ev.Failed:
    if row.get("error") == "authentication_failed":
        return ev.Failed(text, Activity.DIALOG)
    resets_at = reset_time(text, written_at(row))
    # A bare 429 is a passing one, and waiting hours for it would be wrong.
    spent = resets_at or re.search(r"hit your|limit reached|out of .*usage", text)
    if row.get("error") == "billing_error" or (row.get("error") == "rate_limit" and spent):
        return ev.Failed(text, Activity.LIMIT, resets_at)
    return ev.Failed(text)


def _user(row: ev.Row) -> Iterator[ev.Event]:
    content = row["message"]["content"]
    parts = content if isinstance(content, list) else []
    results = [part for part in parts if part.get("type") == "tool_result"]
    yield from map(_result_of_call, results)
    yield from _answers(row)
    texts = [text for text in ev.texts_of(content) if not _WRAPPER.match(text)]
    if texts and texts[0].startswith("[Request interrupted by user"):
        yield ev.Ended(interrupted=True)
    elif texts and not results and _is_typed(row):
        yield _heard(texts)
    elif not (results or _is_typed(row) or row.get("isMeta") or row.get("isCompactSummary")):
        yield ev.Started()


def _result_of_call(result: ev.Row) -> ev.Returned:
    content = result.get("content")
    text = "\n".join(ev.texts_of(content)).partition("<system-reminder>")[0].strip()
    failed, pending = bool(result.get("is_error")), bool(_IN_BACKGROUND.match(text))
    return ev.Returned(str(result["tool_use_id"]), text, failed, pending, ev.media_of(content))


def _answers(row: ev.Row) -> Iterator[ev.Answered]:
    """Yield what the person chose in a question's dialog, or typed in refusing a plan or a tool."""
    if row.get("feedbackTyped") and isinstance(row.get("userFeedback"), str):
        yield ev.Answered(row["userFeedback"])
    match row.get("toolUseResult"):
        case {"questions": list(), "answers": dict(answers)}:
            yield from (ev.answer_to(question, answer) for question, answer in answers.items())


def _is_typed(row: ev.Row) -> bool:
    if row.get("isMeta") or row.get("isSidechain") or row.get("isCompactSummary"):
        return False
    return bool((row.get("origin") or {}).get("kind", "human") == "human")


def _heard(texts: list[str]) -> ev.Heard:
    return ev.Heard(_PASTED.sub("", "\n".join(texts)).strip())


CLI = Claude()
