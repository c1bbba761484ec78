"""The town's list of loops, in `.gt/loops/`. Each loop that has not ended keeps a card there.

A loop's own state is in its repository, and is large. A card has just what the town needs, so that
`gt status` reads little, and `gt down` needs no database.
"""

import json
import os
import shlex
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from gastown._core.console.text import one_line
from gastown._core.ledger.alerts import AlertSpec
from gastown._core.system.files import private_dir, read_whole, write_atomically
from gastown._core.system.processes import ProcessId
from gastown._core.system.removal import remove_tree
from gastown._core.town import Town


@dataclass
class Card:
    """Only whoever holds the loop's lock writes it."""

    key: str
    """The loop's job id. Its `id` is unique only in its repository."""
    rig: str
    id: str
    goal: str
    checkout: str
    lock_file: str
    author: str
    """Who last started it."""
    detached: bool = False
    pid: int | None = None
    pid_started: str = ""
    launched_at: float = 0.0
    quick_restarts: int = 0
    """How often in a row its process died soon after its start, without finishing a step."""
    restarts: int = 0
    """The same, however long each process lived."""
    updated_at: float = 0.0
    round: int = 0
    max_rounds: int = 0
    kept: int = 0
    step: str = ""
    metrics: str = ""
    question: str | None = None
    choices: str = ""
    error: str | None = None
    waits_for: str | None = None
    waits_until: float | None = None

    @property
    def process(self) -> ProcessId | None:
        """The process that runs it, if that is alive."""
        found = ProcessId(self.pid, self.pid_started) if self.pid else None
        return found if found and found.is_alive() else None

    @property
    def is_orphaned(self) -> bool:
        """Whether the loop's own folder has been deleted or moved."""
        return not (self.process or os.path.exists(self.lock_file))

    @property
    def should_run(self) -> bool:
        """Whether the town is to start it whenever it has no process."""
        return self.detached and not (self.question or self.error)

    @property
    def alert_prefix(self) -> str:
        return f"loop:{self.key}:"

    def set_process(self, process: ProcessId | None) -> None:
        self.pid, self.pid_started = process or (None, "")

    def command(self, verb: str, *flags: str) -> str:
        """Return a `gt loop` command for this loop that works from any folder."""
        return " ".join(["cd", shlex.quote(self.checkout), "&& gt loop", verb, self.id, *flags])

    def alert(self) -> AlertSpec | None:
        """Say what the loop needs the person for, if it has asked a question or has failed."""
        give_up = f"`gt loop stop {self.id}` takes it off this list."
        if self.question:
            asked = one_line(self.question.rpartition("\n")[2], 120)
            subject, text = f"Loop {self.id} asks: {asked}", f"{self.question}\n{self.choices}"
            command = self.command("resume", '--answer "ANSWER"')
        elif self.error:
            subject, text = f"Loop {self.id} cannot go on", f"{self.error}\n{give_up}"
            command = self.command("resume")
        else:
            return None
        about = zlib.crc32(f"{self.round} {text}".encode(errors="replace"))
        return AlertSpec(f"{self.alert_prefix}{about:08x}", subject, text, command)


_FIELDS = frozenset(field.name for field in fields(Card))


def folder_of(town: Town, key: str) -> Path:
    return town.state / "loops" / key


def all_cards(town: Town, rig: str | None = None) -> list[Card]:
    try:
        keys = os.listdir(f"{town.state}/loops")
    except OSError:
        return []
    cards = [card for key in keys if (card := read_card(town, key)) and rig in (None, card.rig)]
    return sorted(cards, key=lambda card: (card.rig, card.id))


def read_card(town: Town, key: str) -> Card | None:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        stored = json.loads(read_whole(f"{town.state}/loops/{key}/card.json"))
        return Card(**{name: value for name, value in stored.items() if name in _FIELDS})
    return None


def add_card(town: Town, card: Card) -> None:
    private_dir(town.state / "loops")
    private_dir(folder_of(town, card.key))
    write_card(town, card)


def write_card(town: Town, card: Card) -> None:
    """Replace a card. Raise FileNotFoundError if it has been removed."""
    write_atomically(folder_of(town, card.key) / "card.json", json.dumps(asdict(card)))


def remove_card(town: Town, card: Card) -> None:
    remove_tree(folder_of(town, card.key))
