"""Settings under `agents.<name>`."""

from pydantic import Field

from gastown._settings.kinds import Section, Text


class AgentSettings(Section):
    command: Text = Field(
        "", description="Any command line as an agent. It may use `{prompt}` and `{prompt_file}`."
    )
    model: Text = Field("", description="The model, for claude, codex or gemini.")
    args: Text = Field("", description="More arguments for claude, codex or gemini.")
    bypass_permissions: bool = Field(
        False, description="Turn off the CLI's own permission checks and sandbox."
    )
