"""What has been said and done on a task, and how its next agent is told of that.

The story is in the task's own row, so it outlives mail and events and survives a restore.
"""

import textwrap
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum

from gastown._core.caller import Author
from gastown._core.console.text import printable, storable
from gastown._core.store.tables.polecats import StoryEntry, Task

_LONGEST_ENTRY, _MOST_ENTRIES = 20_000, 200


class Kind(StrEnum):
    QUESTION = "question"
    ANSWER = "answer"
    MESSAGE = "message"
    NOTE = "note"
    HANDOFF = "handoff"
    HANDED_IN = "handed_in"
    """Its text is the agent's summary, if it gave one."""
    ANSWERED = "answered"
    SENT_BACK = "sent_back"
    ENDED = "ended"
    SET_UP_FAILED = "set_up_failed"
    STARTED_OVER = "started_over"
    OLD_NOTE = "old_note"
    """All that version 0.1 kept, as one text."""


_LEADS: dict[str, str] = {
    Kind.QUESTION: "{by} asked",
    Kind.ANSWER: "{by} answered",
    Kind.MESSAGE: "{by} said",
    Kind.NOTE: "{by} added this note",
    Kind.HANDOFF: "{by} handed off with this note",
    Kind.HANDED_IN: "{by} handed in work, and summed it up in its own words",
    Kind.ANSWERED: "{by} changed nothing, and answered in its own words",
    Kind.SENT_BACK: "The work of {by} was sent back",
    Kind.ENDED: "An earlier attempt, by {by}, ended",
    Kind.SET_UP_FAILED: "The set-up failed in the sandbox of {by}",
    Kind.STARTED_OVER: "The task was started over",
    Kind.OLD_NOTE: "Earlier",
}
_TO_ACT_ON = (Kind.SENT_BACK, Kind.NOTE, Kind.ENDED, Kind.SET_UP_FAILED, Kind.OLD_NOTE)
_WITH_THE_PERSON = (Kind.QUESTION, Kind.ANSWER, Kind.MESSAGE, Kind.NOTE)


def entry(kind: Kind, by: str, text: str, at: float | None = None) -> StoryEntry:
    """A note and an agent's account are kept whole, since the next agent may need all of them."""
    is_whole = kind in (Kind.NOTE, Kind.HANDED_IN, Kind.ANSWERED)
    text = storable(text.strip() if is_whole else shortened(text))
    return StoryEntry(at=at or time.time(), kind=kind, by=by, text=text)


def shortened(text: str) -> str:
    """Keep both ends of a long text, since a test run has its verdict last."""
    text, half = text.strip(), _LONGEST_ENTRY // 2
    if len(text) <= _LONGEST_ENTRY:
        return text
    return f"{text[:half]}\n[The middle is left out.]\n{text[-half:]}"


def speaker(author: str) -> str:
    return "The person" if author == Author.PERSON else "An agent that acts for the person"


def tell(task: Task, *entries: StoryEntry) -> None:
    """Add to the story. No other code assigns `story` or `note`."""
    task.story = [*task.story, *entries][-_MOST_ENTRIES:]
    task.note = in_words(divided(task.story)[0])


def start_over(task: Task) -> None:
    """Forget the earlier work. What the person said still holds, and the verifier reads it."""
    task.story, task.summary = [e for e in task.story if e["kind"] in _WITH_THE_PERSON], ""
    if task.story:
        tell(task, entry(Kind.STARTED_OVER, "gt", "none of the earlier work is in the sandbox"))
    task.note = ""


def divided(story: Sequence[StoryEntry]) -> tuple[list[StoryEntry], list[StoryEntry]]:
    """Return what is yet to be acted on, and then the rest, each oldest first."""
    turns = (Kind.HANDED_IN, Kind.ANSWERED, Kind.SENT_BACK, Kind.STARTED_OVER)
    start = max((n for n, each in enumerate(story) if each["kind"] in turns), default=0)
    open_now = [each for each in story[start:] if each["kind"] in _TO_ACT_ON]
    return open_now, [each for each in story if each not in open_now]


def agents_accounts(task: Task) -> list[StoryEntry]:
    """Return each entry that has a summary, an answer, or an agent's reason for giving up."""
    kinds = (Kind.HANDED_IN, Kind.ANSWERED, Kind.ENDED)
    return [each for each in task.story if each["kind"] in kinds]


def in_words(entries: Iterable[StoryEntry]) -> str:
    """List entries by time. Their text is indented, so that none can pass for another entry."""
    return "\n".join(
        f"- {_LEADS[each['kind']].format(by=each['by'])}: "
        + textwrap.indent(printable(each["text"]), "  ").lstrip()
        for each in sorted(entries, key=lambda each: each["at"])
        if each["text"]
    )
