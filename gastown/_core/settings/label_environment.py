"""The environment that `forge.label` was set in, which the tasks of labelled issues get.

It holds keys, so it is in one owner-only file, as a task's is.
"""

import json
from contextlib import suppress
from pathlib import Path

from gastown._core.login import daemon_environment, with_latest_login
from gastown._core.system.environment import inheritable
from gastown._core.system.files import private_dir, write_atomically
from gastown._core.town import Town

LABEL = "forge.label"


def keep_label_environment(town: Town, rig: str | None) -> None:
    private_dir(_file(town, rig).parent)
    write_atomically(_file(town, rig), json.dumps(inheritable(town.caller.env)), mode=0o600)


def forget_label_environment(town: Town, rig: str | None) -> None:
    _file(town, rig).unlink(missing_ok=True)


def label_environment(town: Town, rig: str) -> dict[str, str]:
    """Return the rig's, or else the town's. A label that was written into a file has no keys."""
    for file in (_file(town, rig), _file(town, None)):
        with suppress(FileNotFoundError):
            return with_latest_login(town, json.loads(file.read_bytes()))
    return daemon_environment(town)


def _file(town: Town, rig: str | None) -> Path:
    return town.state / "labels" / (rig or ".town")
