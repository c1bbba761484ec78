"""Completes swarms, and reports tasks that wait for a task that was given up."""

import re
import time

from sqlmodel import bindparam, col, select

from gastown._core.caller import MAYOR
from gastown._core.console.text import one_line, plural
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import AlertSpec, any_open, open_alerts, raise_alert, resolve_alert
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import Message, compose
from gastown._core.ledger.mail_store import MailRow
from gastown._core.store.prepared import Exists
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import GIVEN_UP, Task, TaskStatus
from gastown._core.store.tables.queue import Swarm
from gastown._core.town import Town
from polecat._state.order import BEFORE, WAITS
from polecat._state.swarms import Outcome, Tally, tally

_STRANDED = WAITS.where(Task.rig == bindparam("rig"), col(BEFORE.status).in_(GIVEN_UP))
_RUNNING = select(Task.id).where(Task.swarm_id == Swarm.id, Task.status == TaskStatus.RUNNING)
_NONE_RUNNING = select(Swarm).where(
    col(Swarm.completed_at).is_(None), Swarm.rig == bindparam("rig"), ~_RUNNING.exists()
)
_ANY_STRANDED, _ANY_WITH_NONE_RUNNING = Exists(_STRANDED), Exists(_NONE_RUNNING)


def swarm_started(db: Db, letter: MailRow, message: Message) -> None:
    """Handle a SWARM_START mail. One written by hand groups existing tasks into a new swarm."""
    rig = letter.recipient.partition("/")[0]
    swarm_id = message.field("SwarmID") or message.field("Swarm") or message.argument
    if not swarm_id:
        raise GtError("it has no SwarmID")
    if db.get(Swarm, swarm_id):
        return
    named = re.findall(r"[\w-]+", (message.field("Beads") or message.field("Issues")).lower())
    query = select(Task).where(col(Task.id).in_(named), Task.rig == rig)
    tasks = [task for task in db.exec(query) if not task.swarm_id]
    if not tasks:
        raise GtError(f"its Beads name no task of {rig} that is not in a swarm already")
    db.add(Swarm(id=swarm_id, rig=rig, name=swarm_id))
    for task in tasks:
        task.swarm_id = swarm_id
    reason = f"{swarm_id} has {plural(len(tasks), 'task')}"
    record(db, "swarm_started", reason, rig=rig, swarm=swarm_id)


def count_down(town: Town, rig: str) -> None:
    """Mark each swarm whose tasks have all ended as complete, and tell the Mayor."""
    if not _ANY_WITH_NONE_RUNNING(town, rig=rig):
        return
    with reading(town) as db:
        if not _finished(db, rig):
            return
    with writing(town) as db:
        for done in _finished(db, rig):
            swarm = done.swarm
            swarm.completed_at = time.time()
            fields = {
                "SwarmID": swarm.id,
                "Name": swarm.name,
                "Total": len(done.members),
                **{o.title(): str(len(done.having(o))) for o in Outcome if o != Outcome.OPEN},
            }
            send(db, MAYOR, f"SWARM_COMPLETE: {swarm.id}", compose(fields, done.listing()))
            record(db, "swarm_complete", f"{swarm.name}: {done.summary()}", rig=rig, swarm=swarm.id)


def report_stranded(town: Town, rig: str) -> None:
    """Keep an alert open for each wait for a task that was given up.

    The waiting task stays queued, so that it still starts if the other one is retried.
    """
    if not (_ANY_STRANDED(town, rig=rig) or any_open(town, "task:%:after%")):
        return
    with reading(town) as db:
        if _stranded(db, rig).keys() == _reported(db, rig):
            return
    with writing(town) as db:
        stranded = _stranded(db, rig)
        for key in _reported(db, rig) - stranded.keys():
            resolve_alert(db, key)
        for task, before in stranded.values():
            raise_alert(db, stranded_alert(task, before), task)


def stranded_alert(task: Task, before: Task) -> AlertSpec:
    subject = f"Task {task.id} cannot start: {before.id}, which it comes after, is {before.status}"
    may_retry = before.status != TaskStatus.REVERTED
    text = (
        f"{one_line(task.text, 200)}\n\n"
        + f"Retry {before.id} and this task follows it. " * may_retry
        + f"`gt task retry {task.id}` starts it regardless, and"
        f" `gt task cancel {task.id}` drops it."
    )
    command = f"gt task retry {before.id if may_retry else task.id}"
    return AlertSpec(f"task:{task.id}:after:{before.id}", subject, text, command)


def _finished(db: Db, rig: str) -> list[Tally]:
    tallies = [tally(db, swarm) for swarm in db.exec(_NONE_RUNNING, params={"rig": rig}).all()]
    return [each for each in tallies if each.completed == len(each.members)]


def _stranded(db: Db, rig: str) -> dict[str, tuple[Task, Task]]:
    found = db.exec(_STRANDED, params={"rig": rig})
    return {stranded_alert(task, before).key: (task, before) for task, before in found}


def _reported(db: Db, rig: str) -> set[str]:
    keys = (alert.key for alert in open_alerts(db) if alert.rig == rig)
    return {key for key in keys if re.fullmatch("task:[^:]*:after.*", key)}
