"""Codex: everything by arguments, state from its rollout file, and `codex queue` while busy."""

import json
import re
import shlex
import time
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from gastown._core.errors import NoAnswer
from gastown._core.system.environment import minimal
from gastown._core.system.run import run
from gastown._core.tmux.pane import Pane
from polecat._agents.clis.allowed_commands import GT_COMMANDS
from polecat._agents.clis.base import SIGNAL, Cli, Headless, Question, Setup, home_folder
from polecat._agents.clis.hooks import changing_signals
from polecat._agents.clis.permissions.caches import cache_folders
from polecat._agents.clis.permissions.codex import (
    git_folders,
    prepare_sandbox,
    server_choices,
    toml,
    write_rules,
)
from polecat._agents.clis.permissions.codex_hooks import hook_choices
from polecat._agents.clis.screen import above_box
from polecat._agents.clis.transcripts import events as ev
from polecat._agents.clis.transcripts.digest import LONGEST_ROW, Digest, written_at
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts
from polecat._agents.clis.transcripts.limits import reset_time
from polecat._agents.interface import Activity, Delivery, Launch, Start, Tokens

_BYPASS = "--dangerously-bypass-approvals-and-sandbox"
# Codex adds its event as a last argument, which the shell takes and drops.
_WAKE = ["/bin/sh", "-c", shlex.join(SIGNAL)]
_LONGEST_ARGUMENT = 20_000
_CLOCK_SLACK = 2.0
_NO_FEATURES = (
    "hooks plugins apps memories shell_tool view_image multi_agent goals image_generation"
)
_SPENT = re.compile(r"usage_limit|spend_limit")
_NOT_LOGGED_IN = re.compile(r"unauthorized|Missing environment variable", re.IGNORECASE)


class Codex(Cli):
    name = "codex"
    versions = re.compile(r"0\.\d{3}\.")
    prompt_mark = re.compile(r"› ")
    hint = re.compile(r"Ask Codex to do anything$")
    chatter = re.compile(r"^[•◦] | ?\((?:\d.*)?$|^.*(?:Reconnecting|└ |↳ |Queued ).*", re.M)
    compacting = re.compile(r"^[•◦] Compacting context \(", re.M)
    subagent_waits = ("wait_agent",)
    hears_mid_turn = False
    login = "Run `codex login`, then `gt handoff` in the sandbox to start the agent afresh."

    def home(self, env: Mapping[str, str]) -> Path:
        return Path(env.get("CODEX_HOME") or home_folder(env) / ".codex")

    def launch(self, start: Start, setup: Setup, session: str, resume: bool) -> Launch:
        place = start.place
        rig = place.sandbox.parent.parent
        own = [command for command in setup.project_commands if str(place.sandbox) in command]
        write_rules(rig, (*GT_COMMANDS, *(c for c in setup.project_commands if c not in own)))
        placed = prepare_sandbox(start, [*own, *setup.options.allow])
        trusted = (f'{toml(str(path))}={{trust_level="trusted"}}' for path in (rig, place.sandbox))
        project = ["-c", f"projects={{{','.join(trusted)}}}"]
        # With the rig's folder as the project, its rules apply to polecats and to nobody else.
        project += _config(project_root_markers=[".repo.git"])
        project += server_choices(start, self.home(start.env))
        argv = [setup.options.program, *(["resume"] if resume else []), "--no-daemon", *project]
        argv += hook_choices(start, self.home(start.env), [setup.options.program, *project])
        argv += _config(notify=_WAKE)
        # A login shell may reset PATH, and lose `gt` with it.
        argv += _config(allow_login_shell=False, check_for_update_on_startup=False)
        argv += _permissions(setup)
        if not (setup.options.bypass_permissions or setup.gives(_BYPASS)):
            argv += setup.default("--ask-for-approval", "on-request", "-a", "--approve-for-me")
            argv += _writable(setup, [*git_folders(place), *cache_folders(start.env, rig)])
        argv += [*setup.model, *setup.args, "--", *([session] if resume else []), start.prompt]
        return Launch(argv, placed=placed)

    def discover(self, record: LaunchRecord, found: Transcripts) -> None:
        """Find the transcripts by their folder and start time, since Codex picks the ids."""
        since = max(record.first_launch, found.searched_at) - _CLOCK_SLACK
        began, searched, complete = time.time(), False, True
        day = date.fromtimestamp(since) - timedelta(days=1)  # Its time zone may not be ours.
        while day <= date.today() + timedelta(days=1):
            folder = Path(record.home, f"sessions/{day:%Y/%m/%d}")
            if _changed_since(folder, since):
                searched = True
                for path in sorted(folder.glob("rollout-*.jsonl")):
                    if str(path) not in found.digests and _changed_since(path, since):
                        complete &= _claim(path, record, found)
            day += timedelta(days=1)
        if searched and complete:
            found.searched_at = began

    def shows_cleared(self, pane: Pane, screen: str) -> bool:
        _, banner, below = above_box(pane, screen).rpartition(">_ OpenAI Codex (v")
        return bool(banner) and "\n› " not in below

    def is_subagent_at_work(self, path: str, digest: Digest, signals: dict[str, Any]) -> bool:
        return digest.state == Activity.THINKING

    def session_of(self, transcript: Path) -> str:
        return transcript.stem[-36:]

    def callers_transcript(self, env: Mapping[str, str]) -> Path | None:
        thread = env.get("CODEX_THREAD_ID", "")
        if not re.fullmatch(r"[\w-]+", thread):
            return None
        return next(self.home(env).glob(f"sessions/*/*/*/rollout-*{thread}.jsonl"), None)

    def events(self, row: ev.Row) -> Iterator[ev.Event]:
        payload = row["payload"]
        kind = payload.get("type", "")
        if row["type"] == "session_meta":
            yield ev.Version(str(payload["cli_version"]))
        elif row["type"] == "turn_context":
            yield ev.Model(str(payload["model"]))
        elif row["type"] == "event_msg":
            yield from _happening(payload, written_at(row))
        elif kind.endswith("_call_output"):
            yield _result(str(payload["call_id"]), payload.get("output"))
        elif kind in ("function_call", "custom_tool_call"):
            yield _call(payload)
        elif kind == "verified_answer":
            for asked in payload["questions"]:
                yield ev.answer_to(asked["question"].partition("\n")[0], asked["answer"])
        elif kind in ("reasoning", "web_search_call"):
            yield ev.Said("")

    def hand_over(
        self, state_dir: Path, record: LaunchRecord, found: Transcripts, text: str
    ) -> Delivery:
        current = found.current(record)
        if not (current and record.program) or len(text) > _LONGEST_ARGUMENT:
            return Delivery.DEFERRED
        thread = self.session_of(Path(current))
        argv = [record.program, "queue", "--thread", thread, f"--message={text}"]
        env = minimal() | {"PATH": record.path, "CODEX_HOME": record.home}
        try:
            if not run(argv, cwd=state_dir, env=env, timeout=30).ok:
                return Delivery.DEFERRED
        except NoAnswer:
            return Delivery.UNCONFIRMED
        with changing_signals(state_dir) as state:
            digest = found.digest(record)
            state["queued"] = [*_unheard(state, digest), [digest.prompts, text]]
        return Delivery.QUEUED

    def unread(self, signals: dict[str, Any], digest: Digest) -> list[str]:
        return [text for _, text in _unheard(signals, digest)]

    def question(self, setup: Setup, asked: Question) -> Headless:
        instructions = asked.scratch / "instructions.md"
        instructions.write_text(asked.system_with_schema, encoding="utf-8")
        argv = [setup.options.program, "exec", *setup.model, "--ephemeral", "--ignore-rules"]
        argv += ["--skip-git-repo-check", "--sandbox", "read-only", "--json"]
        argv += _config(
            model_instructions_file=str(instructions),
            developer_instructions="",
            project_doc_max_bytes=0,
            approval_policy="never",
            web_search="disabled",
            notify=[],
        )
        # Not `--ignore-user-config`: that file also says which provider to use.
        off = [f"features.{name}" for name in _NO_FEATURES.split()] + [
            "skills.include_instructions"
        ]
        off += [f"mcp_servers.{name}.enabled" for name in _mcp_servers(self.home(asked.env))]
        return Headless([*argv, *_config(**dict.fromkeys(off, False)), "-"])

    def worker(self, setup: Setup, folder: Path, scratch: Path, env: Mapping[str, str]) -> Headless:
        argv = [setup.options.program, "exec", "--skip-git-repo-check", *_permissions(setup)]
        argv += _writable(setup, cache_folders(env, folder))
        if not setup.gives("--approve-for-me"):
            argv += _config(approval_policy="never")
        argv += [] if setup.gives("--json") else ["--json"]
        # `exec` has no such flag.
        args = re.sub(r"(?:^| )(?:-a|--ask-for-approval)[ =]\S+", "", setup.options.args)
        argv += [*_config(allow_login_shell=False), *setup.model, *shlex.split(args), "-"]
        return Headless(argv)

    def final_message(self, output: str) -> str:
        said = ""
        for event in _printed_events(output):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                    said = str(text)
                case {"type": "error", "message": text} | {"error": {"message": text}}:
                    said = str(text)
        return said

    def tokens_used(self, output: str) -> Tokens:
        usage = [event["usage"] for event in _printed_events(output) if "usage" in event][-1]
        read = ev.count(usage, "cached_input_tokens")
        written = ev.count(usage, "cache_write_input_tokens")
        fresh = max(0, ev.count(usage, "input_tokens") - read - written)
        return Tokens(fresh, ev.count(usage, "output_tokens"), read, written)


def _printed_events(output: str) -> list[ev.Row]:
    """Read the lines of `exec --json`. The middle of a long output is cut, which breaks some."""
    events = []
    for line in output.split("\n"):
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict) and "type" in event:
                events.append(event)
    if not events:
        raise ValueError("it printed no events")
    return events


def _unheard(signals: dict[str, Any], digest: Digest) -> list[Any]:
    """Return the queued messages that have not arrived, each with the prompt count then."""
    return [entry for entry in signals.get("queued", []) if not digest.heard_since(*entry)]


def _config(**values: object) -> list[str]:
    return [word for key, value in values.items() for word in ("-c", f"{key}={toml(value)}")]


def _permissions(setup: Setup) -> list[str]:
    if setup.options.bypass_permissions:
        return [_BYPASS]
    return setup.default("--sandbox", "workspace-write", "-s", _BYPASS, "--approve-for-me")


def _writable(setup: Setup, folders: list[Path]) -> list[str]:
    if (
        setup.options.bypass_permissions
        or setup.gives(_BYPASS)
        or "read-only" in setup.options.args
    ):
        return []
    return [f"--add-dir={folder}" for folder in folders]


def _mcp_servers(home: Path) -> list[str]:
    with suppress(OSError, ValueError), (home / "config.toml").open("rb") as file:
        return list(tomllib.load(file).get("mcp_servers", {}))
    return []


def _changed_since(path: Path, since: float) -> bool:
    with suppress(OSError):
        return path.stat().st_mtime >= since
    return False


def _claim(path: Path, record: LaunchRecord, found: Transcripts) -> bool:
    """Add a transcript if it is this polecat's. Return False while its first row is incomplete."""
    with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
        if not (line := file.readline(LONGEST_ROW)).endswith(b"\n"):
            return False
        meta = json.loads(line)["payload"]
        # An earlier polecat of the same name had the same folder.
        if meta["cwd"] == record.sandbox and written_at(meta) >= record.first_launch:
            found.add([path], side=meta.get("source") != "cli")
    return True


def _call(payload: ev.Row) -> ev.Called:
    name, arguments = str(payload["name"]), payload.get("input")
    with suppress(ValueError):
        arguments = json.loads(payload.get("arguments", ""))
    only_reads = name == "write_stdin" and not (arguments or {}).get("chars")
    return ev.Called(str(payload["call_id"]), name, arguments, continues=only_reads)


def _result(call: str, content: object) -> ev.Returned:
    text, media = "\n".join(ev.texts_of(content)), ev.media_of(content)
    header, found, output = text.partition("\nOutput:\n")
    if not found:
        failed = text.startswith("apply_patch verification failed")
        return ev.Returned(call, text, failed, media=media)
    failed = bool(re.search(r"(?:exited with code|Exit code:) -?[1-9]", header))
    return ev.Returned(call, output, failed, "running with" in header, media)


def _happening(payload: ev.Row, at: float) -> Iterator[ev.Event]:
    match payload:
        case {"type": "task_started"}:
            yield ev.Started()
        case {"type": "task_complete", "error": {"message": str(text)} as error}:
            yield _failure(text, str(error.get("codex_error_info")), at)
        case {"type": "task_complete" | "turn_aborted" as kind}:
            yield ev.Ended(interrupted=kind == "turn_aborted")
        case {"type": "item_completed", "item": {"type": "UserMessage", "content": content}}:
            yield ev.Heard("\n".join(ev.texts_of(content)))
        case {"type": "item_completed", "item": {"type": "AgentMessage", "content": content}}:
            yield ev.Said("\n".join(ev.texts_of(content)))
        case {"type": "user_message", "message": str(text)}:
            yield ev.Heard(text)
        case {"type": "agent_message", "message": str(text)}:
            yield ev.Said(text)
        case {"type": "item_completed", "item": {"type": "ContextCompaction"}}:
            yield ev.Compacted(Tokens())
        case {"type": "token_count", "info": {"last_token_usage": usage} as info}:
            read = ev.count(usage, "cached_input_tokens")
            written = ev.count(usage, "cache_write_input_tokens")
            fresh = max(0, ev.count(usage, "input_tokens") - read - written)
            tokens = Tokens(fresh, ev.count(usage, "output_tokens"), read, written)
            # The same count is repeated whenever the rate limits are reported.
            reply = str(info["total_token_usage"]["total_tokens"])
            if tokens.total:  # After a compaction it is repeated as zero.
                yield ev.Used(reply, tokens, ev.count(info, "model_context_window"))


def _failure(text: str, kind: str, at: float) -> ev.Failed:
    if _SPENT.search(kind):
        return ev.Failed(text, Activity.LIMIT, reset_time(text, at))
    return (
        ev.Failed(text, Activity.DIALOG) if _NOT_LOGGED_IN.search(kind + text) else ev.Failed(text)
    )


CLI = Codex()
