"""What the person said about a task, from all the places where they can say it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sqlmodel import col, select

from gastown._core.caller import Author
from gastown._core.console.quoting import without_agents_words
from gastown._core.errors import GtError
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.ledger import Mail
from gastown._core.store.tables.polecats import Nudge, Polecat, Task, TaskNote
from gastown._core.town import Town
from polecat._agents.turns import Turn, read_turns
from polecat._lifecycle.nudges import Status
from polecat._state.order import tasks_before
from polecat._state.remarks import transcripts_of
from polecat._state.requests import requests_of
from polecat._state.story import agents_accounts
from polecat._state.tasks import followed
from witness._verify.intent.authorship import without_echoes
from witness._verify.intent.background import background_of
from witness._verify.intent.phrases import normalised
from witness._verify.intent.transcripts import own_words

Said = tuple[float, str]
"""The time of a remark, and its text."""


def turns_for_task(town: Town, task_id: str) -> list[str]:
    """List what the person said about a task, oldest first.

    The list is empty if the original request is not known in their own words.
    """
    with reading(town) as db:
        task = db.need(Task, task_id)
        earlier = followed(db, task)
        accounts = list(_accounts(db, [task, *earlier, *tasks_before(db, task)]))
        polecats = db.exec(select(Polecat).where(Polecat.task_id == task_id)).all()
        nudges = db.exec(
            select(Nudge).where(Nudge.task_id == task_id, Nudge.author == Author.PERSON)
        )
        later = [
            (nudge.created_at, nudge.text) for nudge in nudges if nudge.status != Status.REFUSED
        ]
        notes = db.exec(
            select(TaskNote).where(TaskNote.task_id == task_id, TaskNote.author == Author.PERSON)
        )
        later += [(note.created_at, note.text) for note in notes]
        later += [said for polecat in polecats for said in _mailed(db, polecat)]
    if task.text_author == Author.PERSON:
        request = [*background_of(town, task, earlier), task.text]
    else:
        request = _said_to_slinging_agent(task)
    # Compared with later remarks alone, all of the work would look unasked for.
    if not request:
        return []
    later += [said for polecat in polecats for said in _typed(town, polecat)]
    later.sort(key=lambda said: said[0])
    turns = [without_agents_words(text) for text in request]
    for at, text in dict.fromkeys(later):
        turns.append(_without_accounts(text, [said for by, said in accounts if by <= at], turns))
    return [turn for turn in turns if turn.strip()]


def _accounts(db: Db, tasks: Sequence[Task]) -> Iterator[Said]:
    """Yield the summaries and answers. After a fresh start, only the requests have them."""
    for task in tasks:
        yield from ((each["at"], each["text"]) for each in agents_accounts(task))
        yield from ((each.created_at, each.summary) for each in requests_of(db, task.id))


def _without_accounts(text: str, accounts: Sequence[str], before: Sequence[str]) -> str:
    """Remove what the person has pasted from the summaries that agents had given by then.

    A later summary must not count, or an agent could strike a remark out by repeating it.
    """
    own, agent_said = without_agents_words(text).strip(), normalised(" ".join(accounts))
    if not agent_said:
        return own
    return without_echoes(own, agent_said, normalised(" ".join(before)))


def _said_to_slinging_agent(task: Task) -> list[str]:
    turns = _persons_turns([Path(task.transcript)] if task.transcript else [])
    return [turn.text for turn in turns if (turn.at or 0) <= (task.edited_at or task.created_at)]


def _mailed(db: Db, polecat: Polecat) -> Iterator[Said]:
    query = select(Mail).where(
        Mail.recipient == polecat.address,
        Mail.author == Author.PERSON,
        col(Mail.id) > polecat.mail_floor,
    )
    for mail in db.exec(query):
        if polecat.removed_at is None or mail.sent_at <= polecat.removed_at:
            # A reply's subject repeats the agent's words, so it is left out.
            subject = "" if mail.reply_to else mail.subject
            yield mail.sent_at, f"{subject}\n\n{mail.body}".strip()


def _typed(town: Town, polecat: Polecat) -> list[Said]:
    files = transcripts_of(town, polecat)
    return [(turn.at or polecat.created_at, turn.text) for turn in _persons_turns(files)]


def _persons_turns(transcripts: Sequence[Path]) -> list[Turn]:
    conversation = []
    for file in transcripts:
        with suppress(GtError):  # Agent CLIs delete their old transcripts.
            conversation += read_turns(file)
    return [turn for turn in own_words(conversation) if turn.text]
