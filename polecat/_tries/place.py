"""Where a request is tried, and what is on record about it. The database has no part in that."""

import json
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from gastown._core.caller import RUN_MARKER
from gastown._core.environments.repoint import Repointer
from gastown._core.login import daemon_environment
from gastown._core.settings.schema import Settings
from gastown._core.system.environment import inheritable
from gastown._core.system.files import locked, write_atomically
from gastown._core.town import Town


class Record(TypedDict):
    commit: str
    """The request's commit when the worktree was made."""
    contents: str | None
    """A digest of the worktree as it was handed over. None while it is being made or deleted."""


@dataclass(frozen=True)
class Try:
    town: Town
    rig: str
    request_id: str

    @property
    def path(self) -> Path:
        return self.town.tries(self.rig) / self.request_id

    @property
    def repo(self) -> Path:
        return self.path.with_suffix(".git")

    @property
    def slot_file(self) -> Path:
        return self.path.with_suffix(".slot")

    @property
    def stand_ins(self) -> Path:
        return self.path.with_suffix(".stand-ins")

    @property
    def record_file(self) -> Path:
        """It is written first and deleted last, so nothing that a kill leaves is overlooked."""
        return self.path.with_suffix(".json")

    @property
    def branch(self) -> str:
        return f"try/{self.request_id}"

    @property
    def pin_name(self) -> str:
        """It does not end in the request's id, or the pin would be dropped when that merges."""
        return f"tries/{self.request_id}/start"

    def lock(self, wait: float) -> AbstractContextManager[None]:
        file = self.town.lock_file(f"try/{self.request_id}")
        return locked(file, wait=wait, what=f"the worktree of {self.request_id}")

    def read(self) -> Record | None:
        """Return None if there is no such worktree. With a lost record, it counts as edited."""
        with suppress(FileNotFoundError, ValueError):
            record: Record = json.loads(self.record_file.read_bytes())
            return record
        is_there = self.path.exists() or self.repo.exists() or self.record_file.exists()
        return Record(commit="", contents="") if is_there else None

    def write(self, commit: str, contents: str | None) -> None:
        write_atomically(self.record_file, json.dumps(Record(commit=commit, contents=contents)))

    def callers_environment(self) -> dict[str, str]:
        caller = self.town.caller
        return inheritable(caller.env) if caller.env else daemon_environment(self.town)

    def repointer(self, settings: Settings) -> Repointer:
        env, project = self.callers_environment(), self.town.repo(self.rig)
        setup = settings.polecat.setup_command
        return Repointer(env, project, self.path, self.stand_ins, setup=setup)

    def identity(self) -> dict[str, str]:
        """Return the variables that a set-up or teardown command may rely on."""
        slot = {"GT_SLOT": self.slot_file.read_text()} if self.slot_file.exists() else {}
        # A polecat may have written what they run, so it must not count as the person.
        marker = {RUN_MARKER: f"try-{self.request_id}"}
        return {"GT_TOWN_ROOT": str(self.town.root), "GT_RIG": self.rig} | slot | marker


def tries_of(town: Town, rig: str) -> list[Try]:
    folder = town.tries(rig)
    names = {found.stem for found in (*folder.glob("mr-*.json"), *folder.glob("mr-*.git"))}
    return [Try(town, rig, name) for name in sorted(names)]
