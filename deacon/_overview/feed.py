"""Finds stored events."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, or_, select

from gastown._core.console.durations import rfc3339
from gastown._core.store.session import Db
from gastown._core.store.tables.ledger import Event
from gastown.api._areas.history import EventInfo

# Steps that always come with another event that says more.
_ROUTINE = (
    *("spawning", "spawned", "launched", "removing", "stopped", "completed", "wisp_closed"),
    *("alert_resolved", "merge_noted", "request_queued", "request_processing", "request_merged"),
    *("escalation_taken", "branch_deleted", "mail_outdated"),
)


@dataclass(frozen=True)
class EventFilter:
    rig: str | None = None
    polecat: str | None = None
    task: str | None = None
    kinds: Sequence[str] = ()
    """Each matches the kinds that start with it."""
    since: float | None = None
    routine: bool = False
    actor: str | None = None


def find_events(db: Db, wanted: EventFilter, *, after: int = 0, limit: int = 0) -> list[Event]:
    """List the matching events, oldest first. With a limit, list only the latest ones."""
    query = select(Event).where(col(Event.id) > after)
    for column, value in (
        (Event.rig, wanted.rig),
        (Event.polecat, wanted.polecat),
        (Event.task_id, wanted.task),
        (Event.actor, wanted.actor),
    ):
        query = query.where(column == value) if value else query
    if wanted.since is not None:
        query = query.where(Event.at >= wanted.since)
    if wanted.kinds:
        starts = (col(Event.kind).startswith(kind, autoescape=True) for kind in wanted.kinds)
        query = query.where(or_(*starts))
    elif not wanted.routine:
        first_seen_working = (Event.kind == "working") & (
            col(Event.details)["was"].as_string() == "spawning"
        )
        query = query.where(col(Event.kind).not_in(_ROUTINE), ~first_seen_working)
    return list(reversed(db.exec(query.order_by(col(Event.id).desc()).limit(limit or None)).all()))


def event_json(event: Event) -> EventInfo:
    return EventInfo(
        id=event.id or 0,
        time=rfc3339(event.at),
        kind=event.kind,
        actor=event.actor,
        rig=event.rig,
        polecat=event.polecat,
        issue=event.task_id,
        reason=event.reason,
        details=event.details,
    )
