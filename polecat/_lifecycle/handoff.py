"""A polecat's task passes to a fresh agent in the same sandbox."""

from contextlib import suppress

from sqlalchemy.orm import aliased
from sqlmodel import String, bindparam, col, select

from gastown._core.console.text import plural
from gastown._core.errors import Conflict, GtError
from gastown._core.ledger import mail_store
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import parse
from gastown._core.settings.schema import Settings
from gastown._core.store.prepared import Exists
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.ledger import Mail
from gastown._core.store.tables.polecats import LIVE, Phase, Polecat, Task
from gastown._core.system.git import snapshot_tree
from gastown._core.town import Town
from polecat._lifecycle.launch import Launch, plan_launch
from polecat._state.polecats import sandbox_of
from polecat._state.story import Kind, entry, tell

_OWNER = aliased(Polecat)
_MAILBOXES = (
    select(col(_OWNER.rig) + "/" + _OWNER.name)
    .where(col(_OWNER.phase).in_(LIVE), _OWNER.rig == bindparam("rig"))
    .union_all(select(bindparam("rig", type_=String) + "/witness"))
)
_HANDOFF_MAIL = (
    select(Mail, Polecat)
    .join(Polecat, col(Polecat.id) == Mail.sender_spawn)
    # Mailbox by mailbox, so that the index keeps handled mail out of the search.
    .where(col(Mail.recipient).in_(_MAILBOXES))
    .where(Mail.status == mail_store.OPEN, col(Mail.subject).icontains("handoff"))
    .order_by(col(Mail.id))
)
_ANY_HANDOFF_MAIL = Exists(_HANDOFF_MAIL)


def request_handoff(town: Town, polecat: Polecat, note: str, settings: Settings) -> Polecat:
    """Record a handoff. Whoever next holds the polecat's lock starts the new agent."""
    mark = _hash_of_files(town, polecat)
    with writing(town) as db:
        polecat = db.need(Polecat, polecat.id)
        _plan(db, polecat, note, mark, settings)
    return polecat


def take_handoff_mail(town: Town, rig: str, settings: Settings) -> None:
    """Act on each HANDOFF that a polecat has mailed to its Witness or to itself."""
    if not _ANY_HANDOFF_MAIL(town, rig=rig):
        return
    with reading(town) as db:
        asked = _handoff_mail(db, rig)
    for mail, polecat in asked:
        mark = _hash_of_files(town, polecat)
        note = "\n\n".join(filter(None, (parse(mail.subject, "").argument, mail.body)))
        with writing(town) as db:
            mail, polecat = db.need(Mail, mail.id), db.need(Polecat, polecat.id)
            if mail.status != mail_store.OPEN:
                continue
            mail.read, mail.notify, mail.status = True, False, mail_store.HANDLED
            try:
                _plan(db, polecat, note, mark, settings)
            except GtError as refusal:
                mail.status = mail_store.SET_ASIDE
                record(db, "handoff_refused", refusal.message, polecat)
                if polecat.phase == Phase.RUNNING:
                    send(db, polecat.address, "Your handoff was refused", str(refusal))


def _handoff_mail(db: Db, rig: str) -> list[tuple[Mail, Polecat]]:
    return [
        (mail, polecat)
        for mail, polecat in db.exec(_HANDOFF_MAIL, params={"rig": rig})
        if mail.recipient in (polecat.address, f"{polecat.rig}/witness")
        and parse(mail.subject, "").kind == "HANDOFF"
    ]


def _hash_of_files(town: Town, polecat: Polecat) -> str:
    """Return a hash of the sandbox's files, committed or not, to tell whether the work has moved.

    An empty commit does not change it. For a broken sandbox it is the previous hash.
    """
    with suppress(GtError, OSError):
        return snapshot_tree(sandbox_of(town, polecat))
    return polecat.handoff_mark


def _plan(db: Db, polecat: Polecat, note: str, mark: str, settings: Settings) -> None:
    """Plan the new agent's launch, unless too many handoffs in a row have changed nothing."""
    if polecat.phase != Phase.RUNNING:
        raise Conflict(f"cannot hand off: {polecat.address} is {polecat.phase}", "Stop working.")
    in_a_row = polecat.handoffs if mark == polecat.handoff_mark else 0
    if in_a_row >= settings.witness.max_handoffs:
        raise Conflict(
            f"cannot hand off: {plural(in_a_row, 'handoff')} in a row left the work as it was",
            'Carry on with the task, or ask for help with `gt escalate "what is wrong"`.',
        )
    polecat.handoffs, polecat.handoff_mark = in_a_row + 1, mark
    handed = "An earlier agent handed this task to you. `git log` and `git status` show its work."
    plan_launch(db, polecat, Launch.HANDOFF, f"{handed} Its note:\n\n{note}" if note else handed)
    if note:
        tell(db.need(Task, polecat.task_id), entry(Kind.HANDOFF, polecat.name, note))
    record(db, "handoff", note or "no note", polecat)
