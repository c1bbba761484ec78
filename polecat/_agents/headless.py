"""Runs an agent CLI once, with no terminal: for an isolated question, or for one step of work."""

import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gastown._core.console.durations import roughly
from gastown._core.console.text import last_lines, one_line
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.user_commands import Outcome, run_command
from polecat._agents.clis.base import Cli, Question, Setup, own_session
from polecat._agents.interface import Tokens
from polecat._agents.outages import ModelFailed, outage_of, outage_of_reply
from polecat._agents.protocol.unattended import ProtocolRuns
from polecat._agents.registry import choose_agent, find_cli, find_protocol
from polecat._agents.replies import Answer, json_in
from polecat._agents.terminal.plain import with_variables


@dataclass(frozen=True)
class WorkerOutcome(Outcome):
    """Its `output` is the final message. If it failed, `outage_of` says whether to wait."""

    tokens: Tokens | None = None


def ask_isolated(
    agent: str,
    settings: Settings,
    *,
    system: str,
    prompt: str,
    schema: dict[str, Any],
    env: Mapping[str, str],
    timeout: float,
) -> Answer:
    """Get a JSON answer from a fresh agent in an empty folder, with no tools, memory or hooks.

    Raises ModelFailed if the agent gives none.
    """
    name = choose_agent(agent, settings, env)
    if (found := _find(name, settings)) is None:
        raise GtError(
            f"cannot ask {name}: it is a plain command, which gt cannot isolate",
            "Choose an agent such as claude with --agent, or set verify.comparator_command.",
        )
    cli, setup = found
    with tempfile.TemporaryDirectory(prefix="gt-ask-") as scratch:
        folder = Path(scratch, "gt-question")
        folder.mkdir()
        plan = cli.question(setup, Question(system, schema, folder, Path(scratch), env))
        outcome = run_command(
            plan.argv,
            cwd=folder,
            env={**env, **own_session(env), **plan.env},
            stdin=_as_text(prompt),
            timeout=timeout,
            separate_errors=True,
        )
    message, tokens = _final_message(cli, outcome), _tokens_used(cli, setup, outcome)
    if not outcome.ok:
        # Standard error is a log, which may tell of errors that the CLI got over.
        said = replace(outcome, output=message, errors="" if message else outcome.errors)
        outage = outage_of(said, time.time())
        why, hint = outage.words, f"Check that `{cli.name}` runs and is logged in."
        if outcome.timed_out:
            why = f"no answer in {roughly(timeout)}" + (f": {why}" if outage.passes else "")
        hint = "Try again." if outage.passes or outcome.timed_out else hint
        raise ModelFailed(f"cannot ask {name}: {why}", hint, outage=outage, tokens=tokens)
    try:
        return Answer(json_in(message), tokens)
    except ValueError:
        raise ModelFailed(
            f"cannot use {name}'s answer: it is not JSON: {one_line(message, 200)}",
            outage=outage_of_reply(message, time.time()),
            tokens=tokens,
        ) from None


def run_worker(
    agent: str,
    settings: Settings,
    *,
    cwd: Path,
    prompt: str,
    env: Mapping[str, str],
    timeout: float,
    job_id: str | None = None,
) -> WorkerOutcome:
    """One unattended step that may edit files in `cwd`."""
    name = choose_agent(agent, settings, env)
    found = _find(name, settings)
    with tempfile.TemporaryDirectory(prefix="gt-step-") as scratch:
        command: str | list[str]
        extra: Mapping[str, str]
        if found:
            plan = found[0].worker(found[1], cwd, Path(scratch), env)
            command, extra = plan.argv, own_session(env) | dict(plan.env)
        else:
            command, extra = _plain_step(name, settings, prompt, Path(scratch))
        outcome = run_command(
            command,
            cwd=cwd,
            env={**env, **extra},
            stdin=_as_text(prompt) if found else prompt,
            timeout=timeout,
            separate_errors=True,
            job_id=job_id,
        )
    if not found:
        return WorkerOutcome(**vars(outcome))
    said = replace(outcome, output=_final_message(found[0], outcome))
    return WorkerOutcome(**vars(said), tokens=_tokens_used(*found, outcome))


def _find(name: str, settings: Settings) -> tuple[Cli | ProtocolRuns, Setup] | None:
    if setup := find_protocol(name, settings):
        return ProtocolRuns(name), setup
    return find_cli(name, settings)


def _plain_step(
    name: str, settings: Settings, prompt: str, scratch: Path
) -> tuple[str, Mapping[str, str]]:
    configured = settings.agents.get(name)
    file = scratch / "prompt.txt"
    file.write_text(prompt, encoding="utf-8")
    command = configured.command if configured else name
    env = {"GT_PROMPT": prompt} if "{prompt}" in command else {}
    return with_variables(command), env | {"GT_PROMPT_FILE": str(file)}


def _as_text(prompt: str) -> str:
    """Keep a prompt with a leading `/` or `!` from being taken for one of the CLI's commands."""
    return f"[gt] {prompt}" if prompt.lstrip().startswith(("/", "!")) else prompt


def _final_message(cli: Cli | ProtocolRuns, outcome: Outcome) -> str:
    with suppress(ValueError, LookupError, TypeError):
        said = outcome.output if outcome.ok else outcome.output or last_lines(outcome.errors, 10)
        return cli.final_message(said)
    return outcome.output.strip()


def _tokens_used(cli: Cli | ProtocolRuns, setup: Setup, outcome: Outcome) -> Tokens | None:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        tokens = cli.tokens_used(outcome.output)
        return tokens if tokens.models else tokens.used_by(setup.options.model)
    return None
