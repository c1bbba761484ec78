"""Reading a message, and answering it."""

from gastown._environment import Author
from gastown._errors import GtError
from gastown._mail import post
from gastown._mail.protocol import parse
from gastown._store.session import Db
from gastown._store.tables.ledger import Mail
from gastown._store.tables.polecats import Phase, Polecat


def open_letter(db: Db, message_id: str) -> post.Letter:
    """Marks it read, unless it is a daemon's: they act only on unread mail."""
    letter = post.find_letter(db.raw, message_id)
    if post.reader_of(letter.recipient) == letter.recipient:
        return letter
    post.mark_read(db.raw, [letter.id])
    return letter._replace(read=True)


def reply(db: Db, message_id: str, body: str, subject: str | None = None) -> tuple[str, str]:
    """Returns the id of the answer, and the mailbox that it went to."""
    if not body.strip():
        raise GtError("cannot send an empty reply", "Give the text with -m or --stdin.")
    letter = open_letter(db, message_id)
    _refuse_if_asker_is_gone(db, letter)
    address = parse(letter.subject, letter.body).field("Reply-To") or letter.sender
    if address.startswith("@"):
        raise GtError(f"cannot reply to the group {address}", "Use `gt mail send`.")
    [mailbox] = post.resolve(db.raw, address)
    db.to_wake.add(post.reader_of(mailbox))
    number = post.post(
        db.raw,
        post.this_sender(),
        mailbox,
        subject or f"Re: {letter.subject.removeprefix('Re: ')}",
        body,
        priority=letter.priority,
        reply_to=letter.id,
    )
    return post.mail_id(number), mailbox


def _refuse_if_asker_is_gone(db: Db, letter: post.Letter) -> None:
    """The answer would reach nobody, or a later polecat of the same name."""
    passed_on = letter.reply_to if letter.author == Author.GT else None
    asked = db.get(Mail, passed_on or letter.id)
    asker = db.get(Polecat, asked.sender_spawn) if asked and asked.sender_spawn else None
    if asker and asker.phase not in (Phase.SPAWNING, Phase.RUNNING):
        raise GtError(
            f"cannot reply: the polecat {asker.address} that wrote it has ended",
            f"`gt task retry {asker.task_id} -m ANSWER` starts a new one with your answer.",
        )
