"""The story of a task or of one polecat, in words."""

from collections.abc import Iterator

from gastown._core.console.output import Line
from gastown._core.console.text import last_lines, printable
from gastown._views.dialogs import dialog_lines
from gastown._views.feed import day_of, kind_cell, time_of
from gastown._views.formatting import fit, whole_rows
from gastown._views.polecats import address_of
from gastown._views.tasks import words_on
from gastown.api._areas.history import Story

_SCREEN_LINES = 15
_INDENT = 27
# An event of these kinds only repeats the one beside it.
_REPETITIVE = ("completed", "merge_noted", "request_merged", "spawning")


def story_lines(story: Story, width: int) -> Iterator[Line]:
    task = story["task"]
    who = f"{story['polecat']}, on " if story["polecat"] else ""
    yield [(f"{who}{task['id']} ({task['status']})", "bold")]
    yield [(fit(task["text"], width), "")]
    day = ""
    for event in (event for event in story["events"] if event["kind"] not in _REPETITIVE):
        if day != (day := day_of(event)):
            yield from ([], [(day, "dim")])
        first, *rest = whole_rows(fit(event["reason"], 600), width - _INDENT) or [""]
        yield [(f"  {time_of(event)} ", "dim"), kind_cell(event), (first, "")]
        yield from ([(" " * _INDENT + row, "")] for row in rest)
    if not story["events"]:
        yield from ([], [("Its events are older than deacon.history_retention.", "dim")])
    if words := words_on(task, width, is_whole=False):
        heading, *rows = words.split("\n")
        yield from ([], [(heading, "bold")], *([(row, "")] for row in rows))
    if story["now"]:
        yield from ([], [("Now", "bold")])
        yield from ([(f"  {row}", "")] for row in whole_rows(story["now"], width - 2))
    if (asker := story["asker"]) and asker["dialog"]:
        yield from ([], *dialog_lines(address_of(asker), asker["dialog"], width))
    if story["last_screen"].strip():
        yield from ([], [("Last screen", "bold")])
        for row in printable(last_lines(story["last_screen"], _SCREEN_LINES)).split("\n"):
            yield [("  | ", "dim"), (row, "")]
    yield from ([], [("Its work", "bold")])
    for place in story["work"]:
        yield [(f"  {place['where']}", "")]
        if place["command"]:
            yield [(f"    {place['command']}", "cyan")]
