"""Settings under `agents.<name>`."""

import re
import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gastown._core.settings.types import AnyCase, Count, Section, Text, Words

_Cli = Literal["", "claude", "codex", "gemini", "opencode", "copilot", "qwen"]


def _splittable(value: str) -> str:
    shlex.split(value)
    return value


def _first_words(commands: tuple[str, ...]) -> tuple[str, ...]:
    for command in commands:
        if re.search(r"[*;&|<>$`()\n]", command) or not any(shlex.split(command)):
            raise ValueError(
                f"'{command}' is not the start of one command. Write it like npm run lint, "
                "with no pattern: any arguments may follow."
            )
    return commands


class AgentSettings(Section):
    command: Text = Field(
        "", description="Any command line as an agent. It may use `{prompt}` and `{prompt_file}`."
    )
    acp: Annotated[Text, AfterValidator(_splittable)] = Field(
        "", description="A command line that speaks the Agent Client Protocol."
    )
    cli: Annotated[_Cli, AnyCase] = Field(
        "", description="Makes this name a second set-up of a CLI that gt knows."
    )
    program: Text = Field("", description="The CLI's path, if it is not on PATH under its name.")
    model: Text = Field("", description="The model. A plain command ignores it.")
    args: Annotated[Text, AfterValidator(_splittable)] = Field(
        "", description="More arguments for the CLI, quoted as in a shell."
    )
    allow: Annotated[Words, AfterValidator(_first_words)] = Field(
        (), description="More commands that it may run without asking, by their first words."
    )
    bypass_permissions: bool = Field(
        False, description="Turn off the CLI's own permission checks and sandbox."
    )
    context_window: Count = Field(
        0, description="The model's context window in tokens. 0: what the CLI says or implies."
    )
