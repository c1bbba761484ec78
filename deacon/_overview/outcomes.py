"""Sums up what a stretch of time came to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import col, select

from deacon._overview.attention import AttentionItem
from deacon._overview.feed import EventFilter, event_json, find_events
from gastown._core.daemon.identity import daemon_at
from gastown._core.store.session import Db
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.polecats import ENDED, Task
from gastown._core.store.tables.queue import RequestStatus
from gastown.api._areas.history import Recovery, Summary, TaskOutcome
from polecat._state.requests import marks_of, requests_of
from polecat._state.tasks import task_json

_NEWS = (
    *("request_merged", "loop_ended", "swarm_complete", "schedule_skipped", "salvage_expired"),
    *("frozen", "thawed", "database_restored", "rig_removed"),
)
_RECOVERIES = {
    "restart": "restarted after its agent ended or hung",
    "resume": "resumed after tmux ended",
    "salvaged": "unsaved work salvaged",
    "loop_restarted": "a loop was restarted",
}


def summarize(db: Db, wanted: EventFilter, needs: Sequence[AttentionItem]) -> Summary:
    """`needs` is all that waits for the person now."""
    events = find_events(db, replace(wanted, kinds=(), routine=True))
    outcomes = [_outcome(db, task, needs) for task in _tasks(db, wanted, events)]
    placed = {need["key"] for outcome in outcomes for need in outcome["needs"]}
    others = [] if wanted.task or wanted.polecat else [n for n in needs if n.key not in placed]
    return Summary(
        tasks=outcomes,
        needs=[need.as_json() for need in others],
        recovered=_recoveries(events),
        news=[event_json(event) for event in _news(events)],
    )


def _tasks(db: Db, wanted: EventFilter, events: Sequence[Event]) -> list[Task]:
    """Events would not do: an agent may work all night with none, and a restore loses some."""
    query = select(Task).order_by("created_at")
    if wanted.task or wanted.polecat:
        ids = {event.task_id for event in events} | {wanted.task}
        return list(db.exec(query.where(col(Task.id).in_(ids))))
    is_recent = col(Task.updated_at) >= (wanted.since or 0)
    query = query.where(is_recent | col(Task.status).not_in(ENDED))
    return list(db.exec(query.where(Task.rig == wanted.rig) if wanted.rig else query))


def _outcome(db: Db, task: Task, needs: Sequence[AttentionItem]) -> TaskOutcome:
    requests = requests_of(db, task.id)
    keys = (f"task:{task.id}:", *(f"request:{request.id}:" for request in requests))
    is_held = any(request.needs_person for request in requests)
    merged = (request for request in requests if request.status == RequestStatus.MERGED)
    return TaskOutcome(
        task=task_json(task),
        state="held" if is_held else task.status,
        marks=[mark for request in merged for mark in marks_of(request)],
        needs=[need.as_json() for need in needs if need.key.startswith(keys)],
    )


def _news(events: Sequence[Event]) -> list[Event]:
    """Of news that came several times, such as a skipped run, keep only the latest."""
    news = (event for event in events if event.kind in _NEWS and not event.task_id)
    latest = {(event.kind, event.rig, event.reason): event for event in news}
    return sorted(latest.values(), key=lambda event: event.id or 0)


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
