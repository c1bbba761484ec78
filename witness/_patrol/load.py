"""Loads a rig's polecats, each with what the Witness stored about it at the last patrol."""

from collections.abc import Collection
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Text, select, type_coerce
from sqlmodel import col

from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import LIVE, Polecat, WatchRecord
from witness._rules.model import WatchState

_WATCH_STATE = TypeAdapter(WatchState)


class Stored(NamedTuple):
    """A row of `WatchRecord`, which costs far less to load than the model."""

    version: int
    boot: str
    seen_at: float
    state: str
    concern: str | None
    memory: str
    """Still JSON, so that it is parsed only once."""


_WATCH = WatchRecord.metadata.tables["watch"]
_COLUMNS = [*(_WATCH.c[name] for name in Stored._fields[:-1]), type_coerce(_WATCH.c.memory, Text)]


def load_polecats(db: Db, rig: str, only: Collection[str] | None) -> list[tuple[Polecat, Stored]]:
    """Return the rig's live polecats, or those whose ids are in `only`, in order of name."""
    # Filtering by phase uses an index, so removed polecats cost nothing however many there are.
    chosen = col(Polecat.phase).in_(LIVE) if only is None else col(Polecat.id).in_(only)
    query = select(Polecat, *_COLUMNS).where(
        _WATCH.c.spawn_id == Polecat.id, col(Polecat.rig) == rig, chosen
    )
    rows = [(polecat, Stored(*watch)) for polecat, *watch in db.exec(query)]  # type: ignore[call-overload]
    # ORDER BY would make SQLite copy every stored screen into its sorter.
    return sorted(rows, key=lambda pair: pair[0].name)


def parse_watch_state(stored: str) -> WatchState:
    """Build a `WatchState` from its stored JSON, ignoring fields that another release added."""
    return _WATCH_STATE.validate_json(stored)


def dump_watch_state(state: WatchState) -> str:
    """Return the JSON that is stored for a `WatchState`."""
    return _WATCH_STATE.dump_json(state).decode()
