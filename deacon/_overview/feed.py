"""Finds stored events, and sums up what a stretch of them came to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, or_, select

from gastown._core.console.durations import rfc3339
from gastown._core.daemon.identity import daemon_at
from gastown._core.store.session import Db
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.polecats import Task, TaskStatus
from gastown.api._areas.history import EventInfo, Recovery, Summary
from polecat._state.tasks import task_json

# Steps that always come with another event that says more.
_ROUTINE = (
    *("spawning", "spawned", "launched", "removing", "stopped", "completed", "wisp_closed"),
    *("alert_resolved", "merge_noted", "request_queued", "request_processing", "request_merged"),
    *("escalation_taken", "branch_deleted", "mail_outdated"),
)
_RECOVERIES = {
    "restart": "restarted after its agent ended or hung",
    "resume": "resumed after tmux ended",
    "salvaged": "unsaved work salvaged",
    "loop_restarted": "a loop was restarted",
}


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


def summarize(db: Db, events: Sequence[Event]) -> Summary:
    """Say what landed, what failed and what was recovered. Include the routine events."""

    def tasks(*kinds: str) -> list[Task]:
        ids = dict.fromkeys(event.task_id for event in events if event.kind in kinds)
        return [task for task_id in ids if task_id and (task := db.get(Task, task_id))]

    set_aside = (TaskStatus.FAILED, TaskStatus.BLOCKED)
    failed = [task for task in tasks("task_failed", "task_blocked") if task.status in set_aside]
    return Summary(
        landed=[task_json(task) for task in tasks("task_merged")],
        failed=[task_json(task) for task in failed],
        recovered=_recoveries(events),
    )


def _recoveries(events: Sequence[Event]) -> list[Recovery]:
    found: dict[str, Counter[str]] = {}
    for event in events:
        if words := _recovery(event):
            found.setdefault(event.task_id or event.rig or "town", Counter())[words] += 1
    return [Recovery(about=about, times=dict(times)) for about, times in found.items()]


def _recovery(event: Event) -> str:
    """Describe the recovery that an event records. Return "" if it records none."""
    if event.kind == "working" and event.details.get("was") in ("stalled", "unresponsive"):
        return "moved again after a stall"
    if event.kind == "task_queued" and "ended_attempt" in event.details:
        return "handed to a new polecat"
    if event.kind == "daemon_restarted" and (daemon := daemon_at(event.details["daemon"])):
        return f"{daemon.title} was restarted"
    return _RECOVERIES.get(event.kind, "")
