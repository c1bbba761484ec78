"""Copies each changed task, polecat, request and rig to a file, to bring a backup up to date.

A line is one transaction, written just before its commit so that the lines are in order. Nothing
waits for the disk, and a full disk loses lines. So a restore checks what it reads here.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gastown._core.town import Town

TABLES = frozenset(
    ("rig", "daemon", "task", "polecat", "merge_request", "pull_request", "swarm", "schedule")
)
Change = tuple[str, dict[str, Any]]
"""A table's name, and every field of one of its rows."""


def journal_file(town: Town) -> Path:
    return town.database.with_name("changes.jsonl")


def append(town: Town, changes: list[Change]) -> None:
    """The caller holds the database's write lock."""
    with suppress(OSError):  # It must never stand in the way of the change itself.
        descriptor = os.open(journal_file(town), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            # The line break comes first, so that a line that was cut short spoils no other.
            os.write(descriptor, f"\n{json.dumps(changes)}".encode())
        finally:
            os.close(descriptor)


def read_changes(files: Iterable[Path]) -> Iterator[Change]:
    """Yield the changes in order, without those of a line that is damaged."""
    for file in files:
        with suppress(FileNotFoundError), file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):
                    changes = [(table, dict(row)) for table, row in json.loads(line)]
                    yield from (change for change in changes if change[0] in TABLES)
