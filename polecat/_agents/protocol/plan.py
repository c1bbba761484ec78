"""What gt tells the process that talks to a protocol agent."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from polecat._agents.clis import state_files
from polecat._agents.clis.allowed_commands import GIT_COMMANDS, GT_COMMANDS
from polecat._agents.clis.base import Setup
from polecat._agents.protocol.builtin import BUILT_IN, ProtocolCli

_FILE = "protocol.json"


@dataclass(frozen=True)
class Plan:
    name: str
    argv: list[str]
    folder: str = ""
    """Where it works, with links resolved."""
    town: str = ""
    witness: str = ""
    """Whom to wake when a turn ends or a dialog opens."""
    cli: str = ""
    """Its name in `BUILT_IN`, if it has one."""
    model: str = ""
    """To be chosen through the protocol."""
    model_name: str = ""
    """What its tokens are put down to, if the agent names no model."""
    commands: list[str] = field(default_factory=list)
    """Allowed without a dialog, by their first words."""
    readable: list[str] = field(default_factory=list)
    """What it may read besides its working folder."""
    bypass: bool = False
    no_tools: bool = False
    prompt: str = ""
    transcript: str = ""
    session: str = ""
    """The agent's id of the conversation to carry on."""
    must_resume: bool = False
    """The prompt makes no sense in a new conversation."""

    def save(self, folder: Path) -> None:
        state_files.save(folder, _FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        return cls(**state_files.load(folder, _FILE))


def cli_of(setup: Setup) -> ProtocolCli:
    return BUILT_IN.get(setup.options.cli) or ProtocolCli()


def plan_for(name: str, setup: Setup) -> Plan:
    options, cli = setup.options, cli_of(setup)
    speak = shlex.split(options.acp)[1:] if options.acp else cli.args
    model = setup.default(cli.model_flag, options.model) if cli.model_flag and options.model else []
    mode = setup.default(*cli.mode, *cli.mode_rivals) if cli.mode else []
    return Plan(
        name,
        [options.program, *speak, *mode, *model, *setup.args],
        cli=options.cli,
        model="" if cli.model_flag else options.model,
        model_name=options.model,
        commands=[*GT_COMMANDS, *GIT_COMMANDS, *setup.commands],
        bypass=options.bypass_permissions,
    )


def added_environment(setup: Setup, env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in cli_of(setup).env.items() if name not in env}
