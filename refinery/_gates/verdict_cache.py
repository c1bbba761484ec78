"""Remembers the verifier's answers, so that retrying one change cannot win it a luckier verdict."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gastown._core.system.files import private_dir, write_atomically
from gastown._core.system.git import git

_VERSION = 1


@dataclass(frozen=True)
class Answer:
    verdict: str
    text: str
    report: dict[str, Any]


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def change_id(where: Path, base: str, head: str) -> str:
    """Identify a change by its diff, so that rewording, squashing or rebasing keeps the id."""
    patch = git(where, "diff-tree", "-r", "-p", "--binary", "--no-renames", base, head)
    # Unlike `git patch-id`, this keeps whitespace, which has a meaning in Python and YAML.
    return fingerprint(re.sub(r"(?m)^(index \w+\.\.\w+|@@ [-+\d, ]+ @@)", "", patch))


def recall(folder: Path, key: str) -> Answer | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads((folder / f"{key}.json").read_bytes())
        if stored["version"] == _VERSION:
            return Answer(*(stored["answer"][name] for name in ("verdict", "text", "report")))
    return None


def remember(folder: Path, key: str, answer: Answer) -> None:
    stored = {"version": _VERSION, "answer": vars(answer)}
    write_atomically(private_dir(folder) / f"{key}.json", json.dumps(stored))
