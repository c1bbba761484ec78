"""Settings for checking a change against what the person asked for."""

from pydantic import Field

from gastown._settings.kinds import Section, Text


class VerifySettings(Section):
    comparator_command: Text = Field(
        "", description="Proposes findings. Unset: the rig's agent, headless."
    )
