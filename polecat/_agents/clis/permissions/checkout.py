"""Reads the person's settings for a CLI, and brings those that git does not to a sandbox."""

import json
import os
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from gastown._core.environments.checkouts import is_tracked


def read_table(file: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged, in which case it approves nothing."""
    with suppress(OSError, ValueError):
        text = file.read_text(encoding="utf-8")
        content = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text)
        return content if isinstance(content, dict) else {}
    return {}


def table(outer: dict[str, Any], key: str) -> dict[str, Any]:
    inner = outer.get(key)
    return inner if isinstance(inner, dict) else {}


def known_as(checkout: Path | None) -> list[str]:
    """The paths under which a CLI may file a checkout. A worktree also goes by its main one."""
    if checkout is None:
        return []
    with suppress(OSError, ValueError, IndexError):
        link = (checkout / ".git").read_text().removeprefix("gitdir:").strip()
        return [str(checkout), str((checkout / link).resolve().parents[2])]
    return [str(checkout)]


def bring_local_files(checkout: Path | None, sandbox: Path, *patterns: str) -> list[str]:
    """Copy the files that the person keeps out of git, such as their own rules. Return their names.

    A file that the sandbox has already stays as it is.
    """
    if checkout is None:
        return []
    found = (file for pattern in patterns for file in checkout.glob(pattern) if file.is_file())
    names = [str(file.relative_to(checkout)) for file in found if not is_tracked(checkout, file)]
    for name in names:
        if is_free(sandbox, name):
            (sandbox / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(checkout / name, sandbox / name)
    return names


def is_free(sandbox: Path, name: Path | str) -> bool:
    """Whether nothing has this name in the sandbox, and no symlink or file is on the way to it."""
    target = sandbox.resolve() / name
    blocked = any(folder.is_file() for folder in target.parents)
    return not (blocked or os.path.lexists(target)) and target.resolve() == target
