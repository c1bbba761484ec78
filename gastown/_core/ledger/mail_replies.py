"""Reading a message, and answering it."""

from gastown._core.caller import Author
from gastown._core.errors import Conflict, GtError
from gastown._core.ledger import mail_store
from gastown._core.ledger.mail_format import parse
from gastown._core.store.session import Db
from gastown._core.store.tables.ledger import Mail
from gastown._core.store.tables.polecats import FINAL, Phase, Polecat, Task


def open_mail(db: Db, message_id: str) -> mail_store.MailRow:
    """Return a message and mark it read.

    A daemon's mail stays unread, because a daemon acts only on unread mail.
    """
    mail = mail_store.find_mail(db.raw, message_id)
    if mail_store.reader_of(mail.recipient) == mail.recipient:
        return mail
    mail_store.mark_read(db.raw, [mail.id])
    return mail._replace(read=True)


def reply(db: Db, message_id: str, body: str, subject: str | None = None) -> tuple[str, str]:
    """Answer a message. Return the id of the answer and the mailbox that it went to."""
    if not body.strip():
        raise GtError("cannot send an empty reply", "Give the text with -m or --stdin.")
    mail = open_mail(db, message_id)
    _refuse_if_asker_is_gone(db, mail)
    address = parse(mail.subject, mail.body).field("Reply-To") or mail.sender
    if address.startswith("@"):
        raise GtError(f"cannot reply to the group {address}", "Use `gt mail send`.")
    [mailbox] = mail_store.resolve(db.raw, address)
    db.to_wake.add(mail_store.reader_of(mailbox))
    number = mail_store.post(
        db.raw,
        db.town.caller.sender,
        mailbox,
        subject or f"Re: {mail.subject.removeprefix('Re: ')}",
        body,
        priority=mail.priority,
        reply_to=mail.id,
    )
    return mail_store.mail_id(number), mailbox


def _refuse_if_asker_is_gone(db: Db, mail: mail_store.MailRow) -> None:
    """Refuse to answer a polecat that has ended.

    The answer would reach nobody, or a later polecat of the same name.
    """
    passed_on = mail.reply_to if mail.author == Author.GT else None
    asked = db.get(Mail, passed_on or mail.id)
    asker = db.get(Polecat, asked.sender_spawn) if asked and asked.sender_spawn else None
    if asker and asker.phase not in (Phase.SPAWNING, Phase.RUNNING):
        task = db.need(Task, asker.task_id)
        follow = f'`gt sling "TEXT" --follow {task.id}` starts a task that is told what it said.'
        retry = f"`gt task retry {task.id} -m ANSWER` starts a new one with your answer."
        raise Conflict(
            f"cannot reply: the polecat {asker.address} that wrote it has ended",
            follow if task.status in FINAL else retry,
        )
