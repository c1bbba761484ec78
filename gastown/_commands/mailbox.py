"""The mail commands that act on stored messages."""

from collections.abc import Callable, Sequence

import click

from gastown._cli.options import one_text, stdin_option
from gastown._cli.output import fields, json_option, report, say
from gastown._commands.mail import send_and_report
from gastown._durations import local_time
from gastown._environment import Author
from gastown._errors import GtError
from gastown._mail import post
from gastown._mail.protocol import parse
from gastown._store.session import Db, reading, writing
from gastown._store.tables.ledger import Mail
from gastown._store.tables.polecats import Phase, Polecat
from gastown._text import plural
from gastown._town import find_town

_ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")


@click.command()
@click.argument("message_id", metavar="ID")
@json_option
def mail_read(message_id: str, as_json: bool) -> None:
    """Show a message, and mark it read.

    \b
      gt mail read msg-12
    """
    letter = _open(message_id)
    head = [("From", letter.sender), ("To", letter.recipient), ("Subject", letter.subject)]
    text = fields([*head, ("Sent", local_time(letter.sent_at))]) + f"\n\n{letter.body}"
    report(as_json, letter.as_json(), text.rstrip())


@click.command()
@click.argument("message_id", metavar="ID")
@click.argument("text", required=False)
@click.option("-m", "--message", help="The body.")
@click.option("-s", "--subject", help="The subject. By default, `Re:` and the original's.")
@stdin_option
@json_option
def mail_reply(
    message_id: str,
    text: str | None,
    message: str | None,
    subject: str | None,
    stdin: bool,
    as_json: bool,
) -> None:
    """Answer a message. The answer to a polecat's HELP goes to that polecat.

    \b
      gt mail reply msg-12 -m "Use the staging database."
    """
    body = one_text("the reply", text, message, stdin=stdin)
    if not body.strip():
        raise GtError("cannot send an empty reply", "Give the text with -m or --stdin.")
    letter = _open(message_id)
    _refuse_if_asker_is_gone(letter)
    address = parse(letter.subject, letter.body).field("Reply-To") or letter.sender
    subject = subject or f"Re: {letter.subject.removeprefix('Re: ')}"
    send_and_report(address, subject, body, letter.priority, message_id, as_json)


@click.command()
@_ids_argument
def mail_mark_read(ids: Sequence[str]) -> None:
    """Mark messages read without showing them.

    \b
      gt mail mark-read msg-12 msg-13
    """
    _change(ids, "Marked {} read.", lambda _, row: row.sqlmodel_update({"read": True}))


@click.command()
@_ids_argument
def mail_archive(ids: Sequence[str]) -> None:
    """Take messages out of the inbox. `inbox --all` still shows them.

    \b
      gt mail archive msg-12
    """
    archived = {"read": True, "status": post.ARCHIVED}
    _change(ids, "Archived {}.", lambda _, row: row.sqlmodel_update(archived))


@click.command()
@_ids_argument
def mail_delete(ids: Sequence[str]) -> None:
    """Delete messages for good.

    \b
      gt mail delete msg-12
    """
    _change(ids, "Deleted {}.", Db.delete)


def _open(message_id: str) -> post.Letter:
    with writing(find_town()) as db:
        letter = post.find_letter(db.raw, message_id)
        # A daemon acts only on unread mail, so looking at its mail must not take it away.
        if post.reader_of(letter.recipient) == letter.recipient:
            return letter
        post.mark_read(db.raw, [letter.id])
    return letter._replace(read=True)


def _refuse_if_asker_is_gone(letter: post.Letter) -> None:
    """The answer would reach nobody, or a later polecat of the same name."""
    passed_on = letter.reply_to if letter.author == Author.GT else None
    with reading(find_town()) as db:
        asked = db.get(Mail, passed_on or letter.id)
        asker = db.get(Polecat, asked.sender_spawn) if asked and asked.sender_spawn else None
    if asker and asker.phase not in (Phase.SPAWNING, Phase.RUNNING):
        raise GtError(
            f"cannot reply: the polecat {asker.address} that wrote it has ended",
            f"`gt task retry {asker.task_id} -m ANSWER` starts a new one with your answer.",
        )


def _change(ids: Sequence[str], done: str, change: Callable[[Db, Mail], object]) -> None:
    with writing(find_town()) as db:
        numbers = {post.find_letter(db.raw, wanted).id for wanted in ids}
        for number in numbers:
            change(db, db.need(Mail, number))
    say(done.format(plural(len(numbers), "message")))
