"""All that one frame of the dashboard, or of a daemon's live view, shows."""

from sqlmodel import col, select

from deacon._overview.feed import EventFilter, event_json, find_events
from deacon._overview.status import overview_of, take_snapshot
from gastown._core.caller import MAYOR, Caller
from gastown._core.daemon.health import health
from gastown._core.daemon.identity import daemon_at
from gastown._core.errors import NotFound
from gastown._core.ledger.mail_store import MailRow, inbox, mail_id
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import ENDED, Task, TaskStatus
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.town import find_town
from gastown._operations.records import daemon_info
from gastown.api._areas.dashboard import (
    Board,
    DaemonBoard,
    EndedTask,
    MailBrief,
    ReadBoard,
    ReadDaemonBoard,
    Vitals,
)
from polecat._state.tasks import task_json
from witness._patrol.cases import Case

_MOST_ROWS = 200
_LONGEST_TEXT = 20_000


def read_board(caller: Caller, request: ReadBoard) -> Board:
    town = find_town(caller)
    snapshot = take_snapshot(town, request.rig, memory=True)
    rig = snapshot.rigs[0].rig.name if request.rig else None
    with reading(town) as db:
        mail = sorted(inbox(db.raw, MAYOR), key=lambda row: -row.id)[:_MOST_ROWS]
        events = find_events(db, EventFilter(rig), limit=_MOST_ROWS)
        ended = _ended_tasks(db, rig)
    swarms = [swarm for view in snapshot.rigs for swarm in view.swarms]
    return Board(
        overview=overview_of(snapshot),
        vitals={case.polecat.id: _vitals(case) for case in snapshot.cases},
        swarm_listings={found.swarm.id: found.listing() for found in swarms},
        ended=ended,
        mail=[_mail_brief(row) for row in mail],
        events=[event_json(event) for event in reversed(events)],
    )


def read_daemon_board(caller: Caller, request: ReadDaemonBoard) -> DaemonBoard:
    town = find_town(caller)
    if not (daemon := daemon_at(request.address)):
        raise NotFound(f"there is no daemon '{request.address}'", "`gt status` shows them.")
    overview = overview_of(take_snapshot(town, daemon.rig))
    with reading(town) as db:
        its_own = EventFilter(actor=daemon.address, routine=True)
        events = find_events(db, its_own, limit=max(1, request.most_events))
    return DaemonBoard(
        daemon=daemon_info(health(town, daemon)),
        patrol_interval=daemon.interval(last_good_settings(town, daemon.rig)[0]),
        overview=overview,
        events=[event_json(event) for event in events],
    )


def _ended_tasks(db: Db, rig: str | None) -> list[EndedTask]:
    query = select(Task).where(col(Task.status).in_((*ENDED, TaskStatus.BLOCKED)))
    query = query.where(Task.rig == rig) if rig else query
    tasks = db.exec(query.order_by(col(Task.updated_at).desc()).limit(_MOST_ROWS)).all()
    requests = select(MergeRequest.task_id, MergeRequest.id).where(
        col(MergeRequest.task_id).in_([task.id for task in tasks])
    )
    latest = dict(db.exec(requests.order_by("created_at")).all())
    ended = [EndedTask(**task_json(task), request=latest.get(task.id)) for task in tasks]
    for task in ended:
        task["text"] = task["text"][:_LONGEST_TEXT]
    return ended


def _vitals(case: Case) -> Vitals:
    seen, verdict = case.seen, case.verdict
    return Vitals(
        alive=seen.alive,
        quiet_for=verdict.record.clock - verdict.record.progress_at,
        next_action_in=verdict.next_in,
        cpu_seconds=seen.cpu_seconds,
        measured_at=case.seen_at,
        memory_bytes=seen.memory,
        task_tokens=seen.task_tokens,
    )


def _mail_brief(row: MailRow) -> MailBrief:
    return MailBrief(
        id=mail_id(row.id),
        sender=row.sender,
        subject=row.subject,
        body=row.body,
        sent_at=row.sent_at,
        read=bool(row.read),
    )
