"""Mail inside a wider transaction: gt's own messages, and a daemon reading its mailbox."""

from collections.abc import Callable, Mapping

from gastown._errors import GtError
from gastown._events import acting_as, record
from gastown._mail import post
from gastown._mail.digest import help_first
from gastown._mail.protocol import Message, parse
from gastown._store.session import Db, lend_connection, writing
from gastown._store.tables.ledger import Mail
from gastown._text import one_line, storable
from gastown._town import Town

Handler = Callable[[Db, post.Letter, Message], None]
"""Only records what is to be done, and raises GtError for a message that makes no sense."""

_MOST_PER_PATROL = 500


def send(
    db: Db,
    recipient: str,
    subject: str,
    body: str = "",
    *,
    sender: post.Sender | None = None,
    priority: int = post.NORMAL_PRIORITY,
    reply_to: int | None = None,
) -> int:
    """It is stored with the rest of the transaction or not at all, so it goes exactly once."""
    db.to_wake.add(post.reader_of(recipient))
    return post.post(
        db.raw,
        sender or post.Sender(acting_as()),
        recipient,
        storable(subject),
        storable(body),
        priority=priority,
        reply_to=reply_to,
    )


def handle_mail(town: Town, mailbox: str, handlers: Mapping[str, Handler]) -> None:
    """Handle each unread message once. One of a kind with no handler stays in the inbox."""
    with lend_connection(town) as connection:
        letters = sorted(post.inbox(connection, mailbox, unread=True), key=help_first)
    if not letters:
        return
    with writing(town) as db:
        if len(letters) > _MOST_PER_PATROL:
            db.to_wake.add(mailbox)
        for letter in letters[:_MOST_PER_PATROL]:
            row = db.get(Mail, letter.id)
            if row and not row.read:
                row.read = True
                row.status = _handle(db, letter, handlers)


def _handle(db: Db, letter: post.Letter, handlers: Mapping[str, Handler]) -> str:
    message = parse(letter.subject, letter.body)
    if message.kind not in handlers:
        return post.OPEN
    try:
        with db.begin_nested():
            handlers[message.kind](db, letter, message)
    except (GtError, ValueError, LookupError) as error:
        rig, slash, _ = letter.recipient.partition("/")
        about = f"{post.mail_id(letter.id)} ({one_line(letter.subject)})"
        record(db, "mail_set_aside", f"{about}: {error}", rig=rig if slash else None)
        return post.SET_ASIDE
    return post.HANDLED
