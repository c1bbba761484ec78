"""Settings for the commands that also work with no town."""

from gastown._errors import GtError
from gastown._settings.load import load_settings
from gastown._settings.schema import Settings
from gastown._town import locate_town


def settings_here() -> Settings:
    """Those of the rig that the working directory belongs to, else the town's, else defaults."""
    try:
        town = locate_town()
    except GtError:  # A Go Gas Town has no settings of ours.
        return Settings()
    if not town.exists():
        return Settings()
    from gastown._rigs import rig_here

    rig = rig_here(town)
    return load_settings(town, rig.name if rig else None)
