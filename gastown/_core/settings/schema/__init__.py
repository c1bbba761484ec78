"""Every setting, by section."""

from collections.abc import Iterable

from pydantic import Field
from pydantic.fields import FieldInfo

from gastown._core.settings.schema.agents import AgentSettings
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.settings.schema.refinery import RefinerySettings
from gastown._core.settings.schema.salvage import SalvageSettings
from gastown._core.settings.schema.supervision import (
    DeaconSettings,
    NotifySettings,
    PolecatSettings,
    WitnessSettings,
)
from gastown._core.settings.schema.verify import VerifySettings
from gastown._core.settings.types import Section


class Settings(Section):
    witness: WitnessSettings = Field(default_factory=WitnessSettings.model_construct)
    deacon: DeaconSettings = Field(default_factory=DeaconSettings.model_construct)
    polecat: PolecatSettings = Field(default_factory=PolecatSettings.model_construct)
    refinery: RefinerySettings = Field(default_factory=RefinerySettings.model_construct)
    forge: ForgeSettings = Field(default_factory=ForgeSettings.model_construct)
    verify: VerifySettings = Field(default_factory=VerifySettings.model_construct)
    salvage: SalvageSettings = Field(default_factory=SalvageSettings.model_construct)
    notify: NotifySettings = Field(default_factory=NotifySettings.model_construct)
    agents: dict[str, AgentSettings] = Field(default_factory=dict)


def known_keys(agent_names: Iterable[str] = ("<name>",)) -> dict[str, FieldInfo]:
    """Return each setting's dotted key with its field, including the keys of these agents."""
    sections: dict[str, type[Section]] = {
        name: field.annotation
        for name, field in Settings.model_fields.items()
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section)
    }
    sections |= {f"agents.{name}": AgentSettings for name in agent_names}
    return {
        f"{prefix}.{name}": field
        for prefix, section in sections.items()
        for name, field in section.model_fields.items()
    }
