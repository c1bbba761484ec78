"""Settings for what salvage keeps, and for how long."""

from pydantic import Field

from gastown._settings.kinds import Duration, Section, Size, Words


class SalvageSettings(Section):
    retention: Duration = Field(30 * 86400.0, description="How long a salvage is kept.")
    rebuildable: Words = Field(
        (
            "node_modules",
            ".venv",
            "__pycache__",
            ".pytest_cache",
            ".mypy_cache",
            ".ruff_cache",
            ".tox",
        ),
        description="Names of ignored files and folders that salvage leaves out.",
    )
    max_ignored_size: Size = Field(
        1 << 30, description="An ignored file or folder larger than this is left out, and named."
    )
