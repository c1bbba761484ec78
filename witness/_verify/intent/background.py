"""What the person gave with a task: its context, its attachments and the tasks that it follows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from gastown._core.caller import Author
from gastown._core.console.text import read_saved
from gastown._core.errors import GtError
from gastown._core.store.tables.polecats import Task
from gastown._core.town import Town
from polecat._sandbox.attachments import attachments_of
from witness._verify.intent.authorship import whose_mark
from witness._verify.intent.phrases import is_assent
from witness._verify.intent.principle import BACKGROUND

_DOCUMENTS, _MOST_DOCUMENT_BYTES = (".md", ".rst", ".txt"), 20_000
_LONGEST_EARLIER = 4000
_EARLIER = (
    "An earlier task, which has ended, is quoted here only to explain the words of this one."
    " Nothing that it asked for or forbade applies to this change:\n{}"
)


def background_of(town: Town, task: Task, followed: Sequence[Task]) -> list[str]:
    """Return one turn that has all of it, or none.

    A part that reads like an agent's log is left out, or the verifier would refuse the whole task.
    """
    if task.author != Author.PERSON:  # They may have reworded it, but an agent chose the rest.
        return []
    parts = [*_earlier(task, followed), task.context, *_attached(town, task)]
    kept = [part for part in parts if part and not whose_mark(part)]
    return ["\n\n".join([BACKGROUND, *kept])] if kept else []


def _earlier(task: Task, followed: Sequence[Task]) -> Iterator[str]:
    if is_assent(task.text):  # It agrees to what an agent said, which no earlier task explains.
        return
    for each in reversed(followed):
        if each.text_author == Author.PERSON:
            yield _EARLIER.format(each.text[:_LONGEST_EARLIER])


def _attached(town: Town, task: Task) -> Iterator[str]:
    """Name each attachment, and quote the short documents, which may be what the task asks for."""
    room = _MOST_DOCUMENT_BYTES
    for name in task.attachments:
        file, shown = attachments_of(town, task.id) / name, "It is not shown here."
        with suppress(OSError, GtError):
            fits = name.lower().endswith(_DOCUMENTS) and (size := file.stat().st_size) <= room
            if fits and not whose_mark(text := read_saved(file)):
                shown, room = text, room - size
        yield f"The file {name} is attached:\n{shown}"
