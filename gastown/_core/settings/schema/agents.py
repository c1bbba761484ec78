"""Settings under `agents.<name>`."""

import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gastown._core.settings.types import AnyCase, Count, Section, Text


def _splittable(value: str) -> str:
    shlex.split(value)
    return value


class AgentSettings(Section):
    command: Text = Field(
        "", description="Any command line as an agent. It may use `{prompt}` and `{prompt_file}`."
    )
    acp: Annotated[Text, AfterValidator(_splittable)] = Field(
        "", description="A command line that speaks the Agent Client Protocol."
    )
    cli: Annotated[Literal["", "claude", "codex", "gemini"], AnyCase] = Field(
        "", description="Makes this name a second set-up of claude, codex or gemini."
    )
    program: Text = Field("", description="The CLI's path, if it is not on PATH under its name.")
    model: Text = Field("", description="The model, for claude, codex or gemini.")
    args: Annotated[Text, AfterValidator(_splittable)] = Field(
        "", description="More arguments for claude, codex or gemini, quoted as in a shell."
    )
    bypass_permissions: bool = Field(
        False, description="Turn off the CLI's own permission checks and sandbox."
    )
    context_window: Count = Field(
        0, description="The model's context window in tokens. 0: what the CLI says or implies."
    )
