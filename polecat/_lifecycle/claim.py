"""Gives a queued task a free slot, a name and a spawn id, all in one transaction."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import String, bindparam, col, func, select

from gastown._core.ledger.events import record
from gastown._core.ledger.mail_store import last_mail_id
from gastown._core.rigs.slots import free_slot
from gastown._core.rigs.targets.lost import alert_prefix
from gastown._core.rigs.targets.source import is_gone
from gastown._core.store.prepared import Exists, Prepared
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.ledger import Alert
from gastown._core.store.tables.polecats import LIVE, Phase, Polecat, Task, TaskStatus, WatchRecord
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.clock import boot_id
from gastown._core.system.files import private_dir, take_lock
from gastown._core.town import Town
from polecat._agents.interface import Tokens
from polecat._lifecycle.choice import agent_to_start, held_by_limits
from polecat._state.names import free_name
from polecat._state.order import MUST_WAIT
from polecat._state.polecats import lock_of
from polecat._state.rework import author_of_rework, names_kept_for_rework
from polecat._state.tasks import set_status

# Built once, since each patrol and each spawn asks. A sandbox whose removal is stuck runs nothing,
# and must not hold up the queue.
_RUNNING = select(func.count()).where(
    col(Polecat.phase).in_(LIVE), Polecat.rig == bindparam("rig"), Polecat.removal_failures == 0
)
_TAKEN = select(Polecat.id).where(Polecat.task_id == Task.id, Polecat.phase != Phase.REMOVED)
_TARGET_LOST = select(Alert.id).where(
    Alert.key == bindparam("lost", type_=String) + Task.target, col(Alert.resolved_at).is_(None)
)
_READY = (
    select(Task.id)
    .where(Task.status == TaskStatus.QUEUED, Task.rig == bindparam("rig"), ~_TAKEN.exists())
    .where(~MUST_WAIT, ~_TARGET_LOST.exists())
    .order_by(col(Task.priority), col(Task.created_at))
    .limit(bindparam("room"))
)
_IS_QUEUED = Task.status == TaskStatus.QUEUED, Task.rig == bindparam("rig")
_ANY_QUEUED = Exists(select(Task.id).where(*_IS_QUEUED))
_WANTED_NAMES = Prepared(select(Task.wanted_name).distinct().where(*_IS_QUEUED))
_LIVE_NAMES = Prepared(
    select(Polecat.name).where(col(Polecat.phase).in_(LIVE), Polecat.rig == bindparam("rig"))
)
_EARLIER_TOKENS = select(Polecat.tokens).where(Polecat.task_id == bindparam("task"))


@dataclass(frozen=True)
class Claim:
    polecat: Polecat
    task: Task
    lock: int
    """While it is held, the Witness knows that the spawner lives."""
    queued_at: float


def startable_tasks(db: Db, rig: Rig, max_running: int) -> Sequence[str]:
    """The ids of the queued tasks that there is room for now, by priority and then by age."""
    if rig.parked or db.town.is_frozen(rig.name) or (rig.local and is_gone(rig)):
        return []
    if db.town.restored_file.exists():
        return []
    room = max_running - db.exec(_RUNNING, params={"rig": rig.name}).one()
    if room <= 0:
        return []
    held = held_by_limits(db, rig.name)
    params = {"rig": rig.name, "room": room + len(held), "lost": alert_prefix(rig.name)}
    return [task_id for task_id in db.exec(_READY, params=params) if task_id not in held][:room]


def count_startable(town: Town, rig: str, max_running: int) -> int:
    if not _ANY_QUEUED(town, rig=rig):
        return 0
    with reading(town) as db:
        return len(startable_tasks(db, db.need(Rig, rig), max_running))


def claim(db: Db, task: Task, branch_prefix: str) -> Claim:
    """Record a new polecat for the task, mark the task running, and take the polecat's lock."""
    spawn_id = os.urandom(8).hex()
    name = _name_for(db, task)
    earlier = db.exec(_EARLIER_TOKENS, params={"task": task.id})
    agent, why_another = agent_to_start(db, task)
    polecat = Polecat(
        id=spawn_id,
        rig=task.rig,
        name=name,
        task_id=task.id,
        agent=agent,
        stands_in_for=task.agent if why_another else None,
        branch=f"{branch_prefix}{name}/{task.id}-{spawn_id[:4]}",
        slot=free_slot(db),
        mail_floor=last_mail_id(db.raw),
        earlier_tokens=sum(Tokens(**tokens).total for tokens in earlier),
    )
    queued_at = task.updated_at
    task.attempts += 1
    task.wanted_name = None
    set_status(db, task, TaskStatus.RUNNING, f"attempt {task.attempts}, by {polecat.address}")
    db.add(polecat)
    db.add(WatchRecord(spawn_id=spawn_id, boot=boot_id(), seen_at=time.monotonic()))
    record(db, "spawning", f"a slot was free for attempt {task.attempts}", polecat)
    if why_another:
        record(db, "fallback", why_another, polecat)
    private_dir(db.town.state / "spawns")
    lock = take_lock(lock_of(db.town, polecat), wait=1, what=f"the polecat {polecat.address}")
    return Claim(polecat, task, lock, queued_at)


def wanted_names(db: Db, rig: str) -> set[str | None]:
    """Return the polecat names that queued tasks have asked for."""
    return _WANTED_NAMES.values(db, rig=rig)


def _name_for(db: Db, task: Task) -> str:
    live = _LIVE_NAMES.values(db, rig=task.rig)

    def is_taken(name: str) -> bool:
        places = db.town.sandbox(task.rig, name), db.town.polecat_repo(task.rig, name)
        return name in live or any(map(os.path.lexists, places))

    if task.wanted_name and not is_taken(task.wanted_name):
        return task.wanted_name
    promised = wanted_names(db, task.rig)
    # The same name gives the same path, which the agent needs to resume its conversation.
    author = author_of_rework(db, task)
    if author and author.name not in promised and not is_taken(author.name):
        return author.name
    promised |= names_kept_for_rework(db, task.rig)
    spawns_so_far = db.raw.execute("SELECT max(rowid) FROM polecat").fetchone()[0] or 0
    return free_name(lambda name: name in promised or is_taken(name), spawns_so_far)
