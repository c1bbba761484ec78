"""Tells an agent, once, that its target has moved into conflict with its commits."""

import shlex
from collections.abc import Container, Sequence

from sqlmodel import select

from gastown._core.caller import Sender
from gastown._core.console.text import storable
from gastown._core.ledger.events import record
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import Nudge, Phase, Polecat, WatchRecord
from gastown._core.system.git_folders import git_folders
from gastown._core.town import Town
from polecat._agents.registry import cli_options
from polecat._lifecycle.nudges import CONFLICT_TOPIC, Status, queue_nudge, withdraw_nudges
from polecat._state.polecats import sandbox_of
from witness._collisions.find import Branch, Finding
from witness._rules.model import State

_MOST_NAMED = 20
_UNDER_WAY = ("MERGE_HEAD", "rebase-merge", "rebase-apply")


def update_messages(
    town: Town, rig: str, settings: Settings, behind: Sequence[Finding], latest: Container[Branch]
) -> bool:
    """Tell those in `behind` that have not heard, and withdraw what waits for any other.

    Return True if one of them cannot be told yet.
    """
    if settings.witness.observe_only:
        return False
    ids = {found.branch.spawn_id for found in behind}
    with reading(town) as db:
        owed = [found for found in behind if _is_owed(db, found, settings)]
        due = [found for found in owed if found.branch in latest and _may_hear(db, found)]
        outdated = [polecat for polecat in _yet_to_hear(db, rig) if polecat.id not in ids]
    if due or outdated:
        with writing(town) as db:
            for polecat in outdated:
                withdraw_nudges(db, polecat, CONFLICT_TOPIC)
            due = [found for found in due if _may_hear(db, found)]
            for found in due:
                _tell(db, found, settings)
    return len(due) < len(owed)


def _is_owed(db: Db, found: Finding, settings: Settings) -> bool:
    if not found.is_news:
        return False
    polecat = db.need(Polecat, found.branch.spawn_id)
    told = select(Nudge.id).where(
        Nudge.spawn_id == polecat.id,
        Nudge.topic == CONFLICT_TOPIC,
        Nudge.status != Status.WITHDRAWN,
    )
    return bool(cli_options(polecat.agent, settings)) and db.exec(told).first() is None


def _may_hear(db: Db, found: Finding) -> bool:
    """A message would start a turn in an agent that waits for an answer, a limit or its budget."""
    polecat = db.need(Polecat, found.branch.spawn_id)
    watched = db.get(WatchRecord, polecat.id)
    is_at_work = polecat.phase == Phase.RUNNING and watched and watched.state == State.WORKING
    if not is_at_work or polecat.held or polecat.waiting_for or db.town.is_frozen(polecat.rig):
        return False
    return not _is_merging(db, polecat)


def _yet_to_hear(db: Db, rig: str) -> Sequence[Polecat]:
    waiting = Nudge.status == Status.WAITING, Nudge.topic == CONFLICT_TOPIC
    query = select(Polecat).where(*waiting, Polecat.id == Nudge.spawn_id, Polecat.rig == rig)
    return db.exec(query).all()


def _tell(db: Db, found: Finding, settings: Settings) -> None:
    """Queue the message. A patrol delivers it when that is safe."""
    polecat, target = db.need(Polecat, found.branch.spawn_id), found.branch.target
    more = len(found.conflicts) - _MOST_NAMED
    names = ", ".join(found.conflicts[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
    verb = "rebase" if settings.refinery.strategy == "rebase" else "merge"
    text = (
        f"The branch {target} has moved, and now conflicts with your commits in {names}."
        " Unless you have done so since: commit, run"
        f" `git {verb} {shlex.quote(f'origin/{target}')}` and resolve the conflicts, keeping what"
        " both sides meant. Then carry on with your task."
    )
    queue_nudge(db, polecat, storable(text), Sender(db.town.caller.address), CONFLICT_TOPIC)
    record(db, "conflict_ahead", f"{target} now conflicts with its commits in {names}", polecat)
    db.to_wake.add(f"{polecat.rig}/witness")


def _is_merging(db: Db, polecat: Polecat) -> bool:
    """Its branch moves only once it has resolved the conflict, which it knows of already."""
    try:
        own = git_folders(sandbox_of(db.town, polecat)).own
    except OSError:
        return False
    return any((own / name).exists() for name in _UNDER_WAY)
