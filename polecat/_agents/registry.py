"""From an agent's name or command line to its adapter."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from gastown._core.console.text import did_you_mean
from gastown._core.errors import GtError, NotFound
from polecat._agents.protocol.builtin import BUILT_IN

if TYPE_CHECKING:
    from gastown._core.settings.schema import Settings
    from gastown._core.settings.schema.agents import AgentSettings
    from polecat._agents.clis.base import Cli, Setup
    from polecat._agents.interface import Agent

# In the order of preference. Each has a module `clis.<name>`, whose `CLI` is its `Cli`.
PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
}
KNOWN = PACKAGES | {name: cli.package for name, cli in BUILT_IN.items()}
"""The npm package of every CLI that gt knows by name, in the terminal or by the protocol."""
AGENT_PROGRAMS = (*KNOWN, "node")
_PROMPT_FLAG = re.compile(r"-[pi]\b|--prompt|--interactive\b")
_NAME_AND_FLAGS = re.compile(r"(\w+)\s+(-[^;&|<>$`{}\n]*)")


def choose_agent(wanted: str, settings: Settings, env: Mapping[str, str]) -> str:
    """Check that an agent can be used, and return the name or command line to store."""
    path = env.get("PATH", "")
    name = wanted.strip() or settings.polecat.agent or _first_installed(settings, path)
    if name not in settings.agents and name.lower() in KNOWN:
        name = name.lower()
    if options := cli_options(name, settings):
        if not shutil.which(options.program, path=path):
            how = f" with `npm install -g {KNOWN[options.cli]}`" if options.cli else ""
            raise NotFound(
                f"cannot use the agent {name}: {options.program} is not installed or not on PATH",
                f"Install it{how}, or choose another with --agent.",
            )
    elif name in settings.agents:
        if not settings.agents[name].command:
            raise GtError(
                f"cannot use the agent {name}: it has no command",
                f"Set one with `gt config set agents.{name}.command COMMAND`.",
            )
    elif not (re.search(r"[\s/]", name) or shutil.which(name, path=path)):
        known = sorted({*KNOWN, *settings.agents})
        raise NotFound(
            f"there is no agent or program called '{name}'",
            f"{did_you_mean(name, known)}Give {', '.join(known)} or a command line.",
        )
    return name


def load_agent(name: str, settings: Settings) -> Agent:
    if found := find_cli(name, settings):
        from polecat._agents.clis.agent import CliAgent

        return CliAgent(name, *found)
    if setup := find_protocol(name, settings):
        from polecat._agents.protocol.agent import ProtocolAgent

        return ProtocolAgent(name, setup)
    from polecat._agents.terminal.plain import PlainAgent

    configured = settings.agents.get(name)
    return PlainAgent(name, configured.command if configured else name)


def find_cli(name: str, settings: Settings) -> tuple[Cli, Setup] | None:
    """Return an agent's CLI adapter and its set-up, or None unless it runs in the terminal."""
    options = cli_options(name, settings)
    if options is None or options.cli not in PACKAGES:
        return None
    return load_cli(options.cli), _setup(options, settings)


def find_protocol(name: str, settings: Settings) -> Setup | None:
    """Return an agent's set-up, or None unless it speaks the Agent Client Protocol."""
    options = cli_options(name, settings)
    return _setup(options, settings) if options and options.cli not in PACKAGES else None


def _setup(options: AgentSettings, settings: Settings) -> Setup:
    from polecat._agents.clis.allowed_commands import project_commands
    from polecat._agents.clis.base import Setup

    return Setup(options, project_commands(settings))


def load_cli(name: str) -> Cli:
    cli: Cli = import_module(f"polecat._agents.clis.{name}").CLI
    return cli


def cli_options(name: str, settings: Settings) -> AgentSettings | None:
    """An agent's settings with `cli` and `program` filled in, or None for a plain command.

    `cli` is empty for an `acp` command that is none of the built-in protocol agents.
    """
    from gastown._core.settings.schema.agents import AgentSettings

    flags = ""
    # As a plain command, "claude --model opus" would start and never be told its task.
    if (found := _NAME_AND_FLAGS.fullmatch(name)) and _is_quoted_well(name):
        name, flags = found.groups()
    options = settings.agents.get(name) or AgentSettings.model_construct()
    cli, program = options.cli or name, options.program
    if options.command or (cli in BUILT_IN and _gives_a_prompt(flags)):
        return None
    if words := shlex.split(options.acp):
        cli, program = cli if cli in BUILT_IN else "", program or words[0]
    elif cli not in KNOWN:
        return None
    return options.model_copy(
        update={
            "cli": cli,
            "program": os.path.expanduser(program or cli),
            "args": f"{options.args} {flags}".strip(),
        }
    )


def _gives_a_prompt(flags: str) -> bool:
    return any(_PROMPT_FLAG.match(word) or " " in word for word in shlex.split(flags))


def _is_quoted_well(line: str) -> bool:
    try:
        shlex.split(line)
    except ValueError:
        return False
    return True


def _first_installed(settings: Settings, path: str) -> str:
    for name in KNOWN:
        options = cli_options(name, settings)
        if options is None or shutil.which(options.program, path=path):
            return name
    raise NotFound(
        "cannot find an agent: none of claude, codex and gemini is on PATH, "
        f"nor any of {', '.join(BUILT_IN)}",
        "Install one, or name any command with --agent or `gt config set polecat.agent COMMAND`.",
    )
