"""The Witness's side of the merge queue."""

from gastown._events import record
from gastown._mail.office import Handler
from gastown._mail.post import Letter
from gastown._mail.protocol import Message
from gastown._store.session import Db
from gastown._store.tables.polecats import Task


def _merged(db: Db, letter: Letter, message: Message) -> None:
    task = db.get(Task, message.field("Issue"))
    reason = f"{letter.sender} says that the work of {message.argument} has merged"
    record(db, "merge_noted", reason, task, rig=letter.recipient.partition("/")[0])


HANDLERS: dict[str, Handler] = {"MERGED": _merged}
