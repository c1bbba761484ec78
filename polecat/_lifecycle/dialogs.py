"""Gives the person's answer to the dialog that they meant, and records it."""

from contextlib import suppress

from sqlmodel import col, select

from gastown._core.console.text import one_line, printable
from gastown._core.errors import Conflict, GtError
from gastown._core.ledger.events import record
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.ledger import Alert
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import locked, write_atomically
from gastown._core.tmux.client import look_again
from gastown._core.town import Town
from polecat._agents.interface import Activity, Answer, Delivery, Dialog, Reading
from polecat._agents.registry import load_agent
from polecat._lifecycle.nudges import REMINDER_TOPIC, deliver_nudges, queue_nudge, withdraw_nudges
from polecat._state.polecats import pane_of, workplace_of

_LONGEST_MESSAGE = 8000
_SHOWN = "dialog-shown"


def note_shown(town: Town, polecat: Polecat, dialog_id: str) -> None:
    with suppress(OSError):  # A report must not fail for this. The answer then needs an id.
        write_atomically(town.spawn_dir(polecat.id) / _SHOWN, dialog_id, durable=False)


def settle_dialog(
    town: Town,
    polecat: Polecat,
    settings: Settings,
    dialog_id: str | None,
    message: str,
    *,
    allow: bool,
) -> Dialog:
    if len(message) > _LONGEST_MESSAGE:
        raise GtError(
            f"cannot answer: the message is over {_LONGEST_MESSAGE} characters",
            "Send it with `gt mail send`.",
        )
    cannot, message = f"cannot answer {polecat.address}", printable(message).strip()
    if town.is_frozen(polecat.rig):
        raise Conflict(f"{cannot}: its rig is frozen", "`gt thaw` releases it.")
    pane = pane_of(town, polecat) if polecat.phase == Phase.RUNNING else None
    if not (pane and (seen := look_again(town, pane))):
        raise Conflict(
            f"{cannot}: its agent is not running",
            f"`gt polecat status {polecat.address}` says what happens next.",
        )
    with reading(town) as db:
        place = workplace_of(town, db.need(Rig, polecat.rig), polecat)
    agent = load_agent(polecat.agent, settings)
    dialog = _meant(town, polecat, agent.read(place, *seen), dialog_id, allow=allow)
    words = _words(dialog, message, allow=allow)
    is_reason = dialog.takes_reason and not allow
    reason = f"[gt from {town.caller.address}] {words}" if is_reason else ""
    # A denial may end the turn. With the keyboard held, the reminder of that can only be queued,
    # and is withdrawn before it gets in ahead of the person's words.
    keyboard = town.spawn_dir(polecat.id) / "keyboard"
    with locked(keyboard, wait=120, what=f"the keyboard of {polecat.address}"):
        agent.answer(place, pane, Answer(dialog.id, allow, reason))
        note_shown(town, polecat, dialog.id)
        with writing(town) as db:
            told = dialog.text + (f'\nWith the message "{message}"' if message else "")
            record(db, "allowed" if allow else "denied", told, polecat, dialog=dialog.id)
            nudge = queue_nudge(db, polecat, words, town.caller.sender) if words else None
            if nudge and is_reason:
                nudge.status = Delivery.DELIVERED
            elif nudge:
                withdraw_nudges(db, polecat, REMINDER_TOPIC)
            db.to_wake.add(f"{polecat.rig}/witness")
    if nudge and not is_reason:
        deliver_nudges(town, polecat, settings, own=nudge.id)
    return dialog


def _words(dialog: Dialog, message: str, *, allow: bool) -> str:
    """Some CLIs end the turn at a denial, and would try the same again if only told to carry on."""
    if allow:
        return message
    advice = message or "Carry on without it, or ask with `gt escalate` if you cannot."
    return f"I denied `{one_line(dialog.text, 200)}`. {advice}"


def _meant(
    town: Town, polecat: Polecat, now: Reading, dialog_id: str | None, *, allow: bool
) -> Dialog:
    """Return the open dialog if it is the one that the person has seen, or else raise."""
    address = polecat.address
    if not (dialog := now.dialog):
        if now.activity == Activity.DIALOG:
            raise Conflict(
                f"cannot answer {address}: its dialog is not a permission that gt can identify",
                f"Answer it with `gt polecat attach {address}`.",
            )
        raise Conflict(
            f"cannot answer {address}: it has no dialog open",
            f"`gt why {address}` shows what became of the last one.",
        )
    if dialog_id == dialog.id or (dialog_id is None and _was_shown(town, polecat, dialog)):
        return dialog
    cause = "you have not been shown its dialog"
    if dialog_id is not None:
        cause = f"the dialog '{one_line(dialog_id)}' is not the one that is open"
    quoted = "\n".join(f"  {line}" for line in printable(dialog.text).split("\n"))
    command = f"gt answer {address} {'allow' if allow else 'deny'} --dialog {dialog.id}"
    raise Conflict(
        f"cannot answer {address}: {cause}", f"It now asks:\n{quoted}\nIf you mean that: {command}"
    )


def _was_shown(town: Town, polecat: Polecat, dialog: Dialog) -> bool:
    """Mail may go unread, so it counts only if it has told of no other dialog of this polecat's."""
    with suppress(FileNotFoundError):
        return (town.spawn_dir(polecat.id) / _SHOWN).read_text() == dialog.id
    prefix = f"watch:dialog:{polecat.id}:"
    with reading(town) as db:
        mailed = set(db.exec(select(Alert.key).where(col(Alert.key).startswith(prefix))))
    return mailed == {prefix + dialog.id}
