"""Runs `notify.command` once for each message to the Mayor."""

import json

from sqlmodel import select, text

from gastown._daemon.work import Workers
from gastown._errors import GtError
from gastown._events import record
from gastown._mail.post import MAYOR, Letter, find_letter
from gastown._mail.protocol import parse
from gastown._settings.load import last_good_settings
from gastown._shell import run_command
from gastown._store.session import reading, writing
from gastown._store.tables.ledger import Mail
from gastown._store.tables.rigs import Rig
from gastown._text import one_line
from gastown._town import Town

_NEXT = select(Mail).where(text("notify"), Mail.recipient == MAYOR).order_by(text("id")).limit(1)


def notify_soon(town: Town, workers: Workers) -> None:
    """Any daemon may do it, so that the news of a dead Deacon gets out too."""
    with reading(town) as db:
        waiting = db.exec(_NEXT).first()
    if waiting:
        workers.start("notify", lambda: notify_all(town))


def notify_all(town: Town) -> None:
    while True:
        # Claimed first: a crash may lose one notice, whose mail stays, but repeats none.
        with writing(town) as db:
            if not (row := db.exec(_NEXT).first()):
                return
            row.notify = False
            letter = find_letter(db.raw, str(row.id))
            named = parse(row.subject, row.body).field("Rig") or row.sender.partition("/")[0]
            rig = db.get(Rig, named)
        if failure := _notify(town, letter, rig.name if rig else None):
            with writing(town) as db:
                record(db, "notify_failed", f"notify.command {failure}")


def _notify(town: Town, letter: Letter, rig: str | None) -> str:
    """What went wrong, if anything."""
    notify = last_good_settings(town, rig)[0].notify
    if not notify.command:
        return ""
    notice = letter.as_json() | {"rig": rig, "text": f"{letter.subject}\n{letter.body}".strip()}
    try:
        outcome = run_command(
            notify.command, cwd=town.root, timeout=notify.timeout, stdin=json.dumps(notice) + "\n"
        )
    except GtError as error:
        return error.message
    if outcome.timed_out:
        return "timed out"
    return f"exited {outcome.code}: {one_line(outcome.output, 200)}" if outcome.code else ""
