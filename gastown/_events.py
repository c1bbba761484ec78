"""Every action is stored as an event, with its reason."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from gastown._mail.post import this_sender
from gastown._store.session import Db
from gastown._store.tables.ledger import Event
from gastown._store.tables.polecats import Polecat, Task
from gastown._text import one_line, storable

_log = logging.getLogger("gt")
_daemon_address: str | None = None


def act_as(address: str) -> None:
    """Sign this process's events and mail with a daemon's address."""
    global _daemon_address
    _daemon_address = address


@contextmanager
def standing_in_for(address: str) -> Iterator[None]:
    """Sign as that daemon, while a command does its work."""
    global _daemon_address
    before, _daemon_address = _daemon_address, address
    try:
        yield
    finally:
        _daemon_address = before


def acting_as() -> str:
    return _daemon_address or this_sender().address


def record(
    db: Db,
    kind: str,
    reason: str,
    about: Polecat | Task | None = None,
    *,
    rig: str | None = None,
    **details: object,
) -> None:
    event = Event(kind=kind, actor=acting_as(), rig=rig, reason=storable(reason), details=details)
    if isinstance(about, Polecat):
        event.rig, event.task_id = about.rig, about.task_id
        event.polecat, event.spawn_id = about.name, about.id
    elif about:
        event.rig, event.task_id = about.rig, about.id
    db.add(event)
    _log.info("%s %s: %s", kind, event.polecat or event.task_id or "-", one_line(reason, 300))
