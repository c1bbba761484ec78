"""Permission dialogs that only a key can answer.

The screen says that one is open, but wraps and cuts what it asks. The transcript has the exact
calls, but not which one is asked about. So a dialog is known when exactly one call fits the screen.
"""

import hashlib
import mmap
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from polecat._agents.clis.dialogs.wording import describe
from polecat._agents.clis.transcripts.digest import Parser, parse_line
from polecat._agents.clis.transcripts.events import Called
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts
from polecat._agents.interface import Dialog

ESCAPE = "\x1b"


class Menu(NamedTuple):
    """A permission dialog as the screen shows it."""

    fits: Callable[[Called], bool]
    """Whether it may be about this call. In doubt it is true, so that no rival is overlooked."""
    allow_key: str
    """It allows once, wherever the pointer is."""


def identify(
    menu: Menu, calls: Sequence[Called], launched: float, answered: Container[str]
) -> Dialog | None:
    """Return the dialog, unless the calls that fit differ or it has already had its key."""
    fitting = [
        Dialog(_id_of(call, launched), describe(call.name, call.arguments))
        for call in calls
        if menu.fits(call)
    ]
    if len({dialog.text for dialog in fitting}) > 1:
        return None
    return next((dialog for dialog in fitting if dialog.id not in answered), None)


def _id_of(call: Called, launched: float) -> str:
    return hashlib.sha256(ascii((launched, call.id, call.arguments)).encode()).hexdigest()[:8]


def unfinished_calls(found: Transcripts, record: LaunchRecord, parse: Parser) -> Iterator[Called]:
    """Read the calls that have no result yet, subagents' too. A digest has only their labels."""
    for path, digest in found.digests.items():
        if digest.running and digest.offset > record.offsets.get(path, 0):
            with (
                suppress(OSError, ValueError),
                open(path, "rb") as file,
                mmap.mmap(file.fileno(), digest.offset, access=mmap.ACCESS_READ) as rows,
            ):
                yield from filter(None, [_call(rows, each, parse) for each in digest.running])


def _call(rows: mmap.mmap, call_id: str, parse: Parser) -> Called | None:
    end = len(rows)
    while (at := rows.rfind(call_id.encode(), 0, end)) >= 0:
        end = rows.rfind(b"\n", 0, at) + 1
        for event in parse_line(rows[end : rows.find(b"\n", at)], parse)[1]:
            if isinstance(event, Called) and event.id == call_id:
                return event
    return None
