"""What the lower pane shows of the chosen row."""

from enum import StrEnum

from gastown._core.console.output import Line
from gastown._core.console.quoting import agents_words
from gastown._tui.tables import Row
from gastown._views.dialogs import dialog_lines
from gastown._views.history import story_lines
from gastown._views.polecats import address_of
from gastown._views.review.page import review_lines
from gastown.api import Conflict, NotFound
from gastown.api._areas.dashboard import EndedTask
from gastown.api._areas.history import TellStory
from gastown.api._areas.nudges import Peek
from gastown.api._areas.queue import ShowRequest
from gastown.api._client import Client

_MOST_LINES, _SCREEN_LINES = 1000, 200


class Mode(StrEnum):
    USUAL = "usual"
    WHY = "why"


def shows_screen(row: Row, mode: Mode) -> bool:
    return mode == Mode.USUAL and row.polecat is not None and row.key == row.polecat["spawn_id"]


def details_of(client: Client, row: Row, mode: Mode, width: int) -> list[Line]:
    if mode == Mode.WHY and row.task_id:
        return list(story_lines(client.call(TellStory(row.task_id)), width))
    if row.polecat and shows_screen(row, mode):
        lines: list[Line] = [[(text, "")] for text in _screen(client, row.key).split("\n")]
        if dialog := row.polecat["dialog"]:  # The screen may cut it, or not show it at all.
            lines += [[], *dialog_lines(address_of(row.polecat), dialog, width)]
        return lines
    if row.request and row.key == row.request["id"]:
        lines = review_lines(client.call(ShowRequest(row.key)), width)[1:]  # The pane has a title.
        more: Line = [(f"{len(lines) - _MOST_LINES} more lines: press d", "dim")]
        return [*lines[:_MOST_LINES], more] if len(lines) > _MOST_LINES else lines
    if row.ended and row.key == row.ended["id"]:
        return _ended_lines(row.ended, width)
    told = row.request or row.ended
    return _plain_lines(row.text) + _words_lines(told["summary"] if told else "", width)


def _screen(client: Client, spawn_id: str) -> str:
    try:
        return client.call(Peek(spawn_id, lines=_SCREEN_LINES))["screen"]
    except (Conflict, NotFound):
        return "It has no session now."


def _ended_lines(task: EndedTask, width: int) -> list[Line]:
    words = _words_lines(task["summary"], width, is_answer=task["status"] == "answered")
    asked = [[("The task:", "bold")], *_plain_lines(task["text"])]
    return [[(f"{task['status']}: {task['reason']}".removesuffix(": "), "")], *words, [], *asked]


def _words_lines(summary: str, width: int, *, is_answer: bool = False) -> list[Line]:
    words = agents_words(summary, is_answer=is_answer, width=width, most_rows=_MOST_LINES)
    return [[], *([(row, "")] for row in words.split("\n"))] if words else []


def _plain_lines(text: str) -> list[Line]:
    rows = text.strip().split("\n")[:_MOST_LINES]
    return [[(row, "cyan" if row.startswith("$ gt ") else "")] for row in rows]
