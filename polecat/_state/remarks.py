"""Gathers what a polecat and the person said to each other, for its task's story."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sqlmodel import col, or_, select

from gastown._core.caller import MAYOR, Author
from gastown._core.errors import GtError
from gastown._core.ledger.mail_format import parse
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.ledger import Mail
from gastown._core.store.tables.polecats import Nudge, Polecat, StoryEntry
from gastown._core.town import Town
from polecat._agents.clis.transcripts.questions import asks_something
from polecat._agents.turns import Turn, polecat_transcripts, read_turns
from polecat._state.polecats import state_dirs_of
from polecat._state.story import Kind, entry, speaker

_LONGEST_QUESTION = 1200
_REMINDER = re.compile(r"(?s)<system-reminder>.*?</system-reminder>")


def stored_remarks(db: Db, polecat: Polecat) -> list[StoryEntry]:
    """Return a live polecat's questions, and the Mayor's mail and nudges to it."""
    nudges = select(Nudge).where(
        Nudge.spawn_id == polecat.id, Nudge.sender == MAYOR, Nudge.author != Author.GT
    )
    said = [entry(Kind.MESSAGE, speaker(n.author), n.text, n.created_at) for n in db.exec(nudges)]
    return [*_mailed(db, polecat), *said]


def all_remarks(town: Town, polecat: Polecat) -> list[StoryEntry]:
    """Add what was typed in its session, and each question in prose that got a reply."""
    with reading(town) as db:
        remarks = stored_remarks(db, polecat)
    turns: list[Turn] = []
    with suppress(GtError, OSError, TypeError):  # A damaged file must not stop a removal.
        for file in transcripts_of(town, polecat):
            turns += read_turns(file)
    # A conversation that was resumed begins with an earlier polecat's turns.
    turns = [turn for turn in turns if (turn.at or 0) >= polecat.created_at]
    remarks += [
        entry(Kind.MESSAGE, speaker(Author.PERSON), _REMINDER.sub("", turn.text), turn.at)
        for turn in turns
        if turn.by_person
    ]
    return [*remarks, *_asked_in_prose(polecat, turns, remarks)]


def transcripts_of(town: Town, polecat: Polecat) -> list[Path]:
    """Return those of all its agents. Two set-ups of one CLI may both find the same file."""
    folders = state_dirs_of(town, polecat)
    return list(dict.fromkeys(file for each in folders for file in polecat_transcripts(each)))


def _mailed(db: Db, polecat: Polecat) -> Iterator[StoryEntry]:
    concerns_it = or_(Mail.sender_spawn == polecat.id, Mail.recipient == polecat.address)
    query = select(Mail).where(col(Mail.id) > polecat.mail_floor, concerns_it)
    for mail in db.exec(query.where(Mail.author != Author.GT)):
        message = parse(mail.subject, mail.body)
        whole = f"{mail.subject}\n\n{mail.body}"
        if mail.sender == MAYOR:
            kind, text = (Kind.ANSWER, mail.body) if mail.reply_to else (Kind.MESSAGE, whole)
            yield entry(kind, speaker(mail.author), text, mail.sent_at)
        elif mail.recipient != polecat.address and message.kind == "HELP":
            # `gt escalate` puts the whole question under its fields, and its start in the subject.
            is_whole = message.text and message.fields.keys() <= {"issue", "severity"}
            is_whole = is_whole and message.text.split()[:1] == message.argument.split()[:1]
            yield entry(
                Kind.QUESTION, polecat.name, message.text if is_whole else whole, mail.sent_at
            )
        elif mail.recipient == MAYOR and not message.field("Answer-To"):
            yield entry(Kind.MESSAGE, polecat.name, whole, mail.sent_at)


def _asked_in_prose(
    polecat: Polecat, turns: Sequence[Turn], remarks: Sequence[StoryEntry]
) -> Iterator[StoryEntry]:
    spoken = [
        entry(Kind.QUESTION, polecat.name, turn.text[-_LONGEST_QUESTION:], turn.at)
        for turn in turns
        if not turn.by_person and asks_something(turn.text)
    ]
    latest = None
    for each in sorted([*spoken, *remarks], key=lambda each: each["at"]):
        if latest and each["by"] != polecat.name:
            yield latest
        latest = each if each in spoken else None
