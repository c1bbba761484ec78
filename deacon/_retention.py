"""Deletes old history and packs the rigs, so that a town stays as quick as a new one."""

from sqlmodel import col, delete, or_, select

from gastown._core.ledger.mail_store import OPEN
from gastown._core.rigs.lookup import all_rigs
from gastown._core.rigs.packing import pack_if_due
from gastown._core.store.session import writing
from gastown._core.store.tables.ledger import Alert, Event, Mail
from gastown._core.store.tables.polecats import ENDED, LIVE, Nudge, Polecat, Task, TaskNote, Wisp
from gastown._core.town import Town
from polecat._sandbox.attachments import expire_attachments
from polecat._tries.remove import clear_spent_tries


def pack_rigs(town: Town) -> None:
    for rig in all_rigs(town):
        if not (town.is_frozen(rig.name) or rig.parked):
            pack_if_due(town.repo(rig.name))


def clear_tries(town: Town) -> None:
    for rig in all_rigs(town):
        if not town.is_frozen(rig.name):
            clear_spent_tries(town, rig.name)


def expire_history(town: Town, before: float) -> None:
    """Delete what is older than `before`.

    Unread mail, open alerts and whatever belongs to an unfinished task all stay. Mail to a
    polecat that was removed before it read it does not.
    """
    unfinished = select(Task.id).where(col(Task.status).not_in(ENDED))
    address = col(Polecat.rig) + "/" + Polecat.name
    reader = select(Polecat.id).where(
        col(Polecat.phase).in_(LIVE), address == Mail.recipient, col(Mail.id) > Polecat.mail_floor
    )
    has_lost_its_reader = col(Mail.recipient).in_(select(address)) & ~reader.exists()
    handled = or_(col(Mail.read), col(Mail.status) != OPEN, has_lost_its_reader)
    settled = or_(col(Event.task_id).is_(None), col(Event.task_id).not_in(unfinished))
    with writing(town) as db:
        expire_attachments(db, before)
        db.exec(delete(Mail).where(col(Mail.sent_at) < before, handled))
        db.exec(delete(Event).where(col(Event.at) < before, settled))
        db.exec(delete(Alert).where(col(Alert.resolved_at) < before))
        db.exec(delete(Wisp).where(col(Wisp.closed_at) < before))
        old_nudges = delete(Nudge).where(col(Nudge.created_at) < before)
        db.exec(old_nudges.where(col(Nudge.task_id).not_in(unfinished)))
        old_notes = delete(TaskNote).where(col(TaskNote.created_at) < before)
        db.exec(old_notes.where(col(TaskNote.task_id).not_in(unfinished)))
