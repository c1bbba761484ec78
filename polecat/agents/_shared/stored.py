"""The small JSON files in an agent's state folder. Cheap to import: every hook pays for it."""

import json
from pathlib import Path
from typing import Any

from gastown._errors import GtError
from gastown._files import write_atomically

_FORMAT = 1


def load(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    if not isinstance(content, dict):
        return {}
    if content.pop("format", _FORMAT) != _FORMAT:
        raise GtError(f"cannot read {path}: a newer gt wrote it", "Upgrade gt.")
    return content


def save(path: Path, content: dict[str, Any], *, durable: bool = False) -> None:
    write_atomically(path, json.dumps({"format": _FORMAT, **content}), durable=durable)
