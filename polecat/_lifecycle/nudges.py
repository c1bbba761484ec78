"""Stores each nudge and then types it, so that it arrives once or its sender is told."""

from collections.abc import Container, Sequence
from enum import StrEnum

from sqlmodel import col, select

from gastown._core.caller import MAYOR, Author, Sender
from gastown._core.console.text import one_line, printable
from gastown._core.errors import Conflict, GtError, NoAnswer
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.settings.schema import Settings
from gastown._core.store.prepared import Exists
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import Nudge, Phase, Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import locked
from gastown._core.town import Town
from polecat._agents.interface import Delivery
from polecat._agents.registry import load_agent
from polecat._state.polecats import pane_of, process_of, workplace_of
from polecat._state.questions import clear_question

LONGEST_NUDGE = 100_000
CONFLICT_TOPIC = "conflict"
REMINDER_TOPIC = "remind"


class Status(StrEnum):
    """The statuses that a nudge can have besides those of `Delivery`."""

    WAITING = "waiting"
    SENDING = "sending"
    WITHDRAWN = "withdrawn"
    REFUSED = "refused"


_IS_UNSETTLED = col(Nudge.status).in_((Status.WAITING, Status.SENDING))
_WAITING = select(Nudge.spawn_id, Nudge.created_at).where(_IS_UNSETTLED).order_by(col(Nudge.id))
_ANY_WAITING = Exists(_WAITING)


def queue_nudge(db: Db, polecat: Polecat, text: str, sender: Sender, topic: str = "") -> Nudge:
    """Store a nudge. It replaces any that still waits with the same `topic`."""
    if topic:
        withdraw_nudges(db, polecat, topic)
    nudge = Nudge(
        spawn_id=polecat.id,
        task_id=polecat.task_id,
        sender=sender.address,
        author=sender.author,
        status=Status.WAITING,
        topic=topic,
        text=text,
    )
    db.add(nudge)
    return nudge


def withdraw_nudges(db: Db, polecat: Polecat, topic: str) -> None:
    for nudge in _unsettled(db, polecat):
        if nudge.topic == topic and nudge.status == Status.WAITING:
            nudge.status = Status.WITHDRAWN


def drop_nudges(db: Db, polecat: Polecat, unread: Container[str]) -> None:
    """Give up the nudges that never arrived, and tell their senders.

    `unread` has the texts that the agent had been handed but had not read.
    """
    held = select(Nudge).where(Nudge.spawn_id == polecat.id, Nudge.status == Delivery.QUEUED)
    for nudge in [*_unsettled(db, polecat), *(n for n in db.exec(held) if _tagged(n) in unread)]:
        _settle(db, polecat, nudge, Status.REFUSED, "the polecat was removed first")


def waiting_since(town: Town) -> dict[str, float]:
    """Return the time of the latest waiting nudge of each polecat that has one, by spawn id."""
    if not _ANY_WAITING(town):
        return {}
    with reading(town) as db:
        return dict(db.exec(_WAITING).all())


def nudge_now(
    town: Town,
    polecat: Polecat,
    text: str,
    sender: Sender,
    settings: Settings,
    *,
    to_all: bool = False,
) -> Delivery:
    """Deliver a nudge, or leave it to the Witness and return `QUEUED` if it is unsafe to type now.

    A nudge from the Mayor also answers the polecat's question, unless it goes `to_all`.
    """
    if not text.strip():
        raise GtError("cannot nudge with no text", "Give it as an argument, with -m or --stdin.")
    if len(text.encode()) > LONGEST_NUDGE:
        raise GtError("cannot nudge: the text is over 100 kB", "Send it with `gt mail send`.")
    process = process_of(polecat)
    starting = polecat.phase == Phase.SPAWNING or polecat.pending
    if not (starting or (polecat.phase == Phase.RUNNING and process and process.is_alive())):
        raise Conflict(
            f"cannot nudge {polecat.address}: its agent is not running",
            f"`gt polecat status {polecat.address}` says what happens next.",
        )
    with writing(town) as db:
        nudge = queue_nudge(db, polecat, text, sender)
        if sender.address == MAYOR and not to_all:
            clear_question(db.need(Polecat, polecat.id))
    deliver_nudges(town, polecat, settings, own=nudge.id)
    with writing(town) as db:
        status = db.need(Nudge, nudge.id).status
        if status in (Status.WAITING, Status.SENDING):
            record(db, "nudge_deferred", f"waits for a safe moment: {one_line(text)}", polecat)
            db.to_wake.add(f"{polecat.rig}/witness")
            return Delivery.QUEUED
    if status == Status.REFUSED:
        raise Conflict(f"cannot nudge {polecat.address}", f"`gt why {polecat.address}` says why.")
    return Delivery(status)


def deliver_nudges(town: Town, polecat: Polecat, settings: Settings, own: int | None = None) -> int:
    """Send the waiting nudges in order, for as long as it is safe. Return how many were sent.

    `own` is the id of the caller's nudge. Its refusal is raised instead of being mailed.
    """
    sent = 0
    keyboard = town.spawn_dir(polecat.id) / "keyboard"
    with locked(keyboard, wait=120, what=f"the keyboard of {polecat.address}"):
        while taken := _take_next(town, polecat, own):
            nudge, rig = taken
            outcome, refusal = _type(town, rig, polecat, nudge, settings)
            with writing(town) as db:
                nudge = db.need(Nudge, nudge.id)
                if outcome == Delivery.DEFERRED:
                    nudge.status = Status.WAITING
                    break
                cause = refusal.message if refusal else ""
                _settle(db, polecat, nudge, outcome, cause, tell=nudge.id != own)
            if refusal and nudge.id == own:
                raise refusal
            sent += 1
    return sent


def _take_next(town: Town, polecat: Polecat, own: int | None) -> tuple[Nudge, Rig] | None:
    """Mark the next nudge that may be typed as being sent, and return it."""
    with reading(town) as db:
        if not _unsettled(db, polecat):
            return None
    with writing(town) as db:
        polecat, rig = db.need(Polecat, polecat.id), db.need(Rig, polecat.rig)
        if polecat.phase != Phase.RUNNING or polecat.pending or town.is_frozen(rig.name):
            return None
        for nudge in _unsettled(db, polecat):
            if own and (nudge.id or 0) > own:
                break  # Its own sender is next in line for the keyboard.
            if nudge.status == Status.SENDING:
                _settle(db, polecat, nudge, Delivery.UNCONFIRMED, "its sender died while typing")
            elif not (polecat.held and nudge.author == Author.GT):
                nudge.status = Status.SENDING
                return nudge, rig
    return None


def _type(
    town: Town, rig: Rig, polecat: Polecat, nudge: Nudge, settings: Settings
) -> tuple[str, GtError | None]:
    try:
        pane = pane_of(town, polecat)
    except NoAnswer:
        pane = None
    if not pane or pane.dead:
        return Delivery.DEFERRED, None
    try:
        agent = load_agent(polecat.agent, settings)
        return agent.deliver(workplace_of(town, rig, polecat), pane, _tagged(nudge)), None
    except NoAnswer:
        return Delivery.UNCONFIRMED, None
    except GtError as refusal:
        return Status.REFUSED, refusal


def _tagged(nudge: Nudge) -> str:
    """Put the sender's tag before the text.

    It also keeps a leading "!" or "/" from being a command.
    """
    tag = "[gt]" if nudge.author == Author.GT else f"[gt from {nudge.sender}]"
    return f"{tag} {printable(nudge.text).strip()}"


def _settle(
    db: Db, polecat: Polecat, nudge: Nudge, status: str, cause: str, *, tell: bool = True
) -> None:
    """Record how a nudge ended. With `tell`, mail its sender if it may not have arrived."""
    nudge.status = status
    why = f"{cause}: " if cause else ""
    record(db, f"nudge_{status}", f"{why}{one_line(nudge.text, 200)}", polecat, sender=nudge.sender)
    if tell and nudge.author != Author.GT and status in (Delivery.UNCONFIRMED, Status.REFUSED):
        subject = f"Your nudge to {polecat.address} was {status}"
        send(db, nudge.sender, subject, f"{why}{nudge.text}")


def _unsettled(db: Db, polecat: Polecat) -> Sequence[Nudge]:
    return db.exec(
        select(Nudge).where(Nudge.spawn_id == polecat.id, _IS_UNSETTLED).order_by("id")
    ).all()
