"""All that it takes to judge a request: what was asked, the agent's words, the gates, the diff."""

from collections.abc import Iterator

from gastown._core.console.columns import wrapped
from gastown._core.console.output import Line
from gastown._core.console.quoting import agents_words, title_of
from gastown._core.console.text import printable
from gastown._views.formatting import fit, whole_rows
from gastown._views.request import has_more_to_say
from gastown._views.review.diff import diff_lines
from gastown.api._areas.queue import ShownRequest

_GATE_STYLES = {"passed": "green", "failed": "red", "held": "yellow", "advised": "yellow"}
_LABEL_WIDTH = 8


def review_lines(shown: ShownRequest, width: int) -> list[Line]:
    request = shown["request"]
    lines = list(heading_lines(shown, width))
    if (asked := (shown["task_text"] or "").strip()) and not _is_title(shown, width):
        lines += [[], [("The task:", "bold")], *_indented(asked, width)]
    if words := agents_words(request["summary"], width=width):
        heading, *rows = words.split("\n")
        lines += [[], [(heading, "bold")], *([(row, "")] for row in rows)]
    lines += [[]] if request["gates"] else []
    for gate in request["gates"]:
        found, style = f"{gate['status']}: {gate['summary']}", _GATE_STYLES.get(gate["status"], "")
        lines += _labelled(gate["gate"].title(), found, style, width)
        lines += _indented(gate["detail"], width) if has_more_to_say(gate) else []
    return [*lines, [], *diff_lines(request["diff"] or "There is no diff to show.")]


def heading_lines(shown: ShownRequest, width: int) -> Iterator[Line]:
    """Say which request this is, where it would land, and why it has not."""
    request = shown["request"]
    yield [(f"{request['id']}  {_title(shown, width)}", "bold")]
    where = f"{request['commit'][:9]} onto {request['target']} in {request['rig']}"
    task = f", for {request['issue']}" if request["issue"] else ""
    yield from _labelled("Commit", where + task, "", width)
    style = "yellow" if request["status"] == "held" else ""
    yield from _labelled(request["status"].title(), request["reason"], style, width)


def _title(shown: ShownRequest, width: int) -> str:
    request = shown["request"]
    room = width - len(request["id"]) - 2
    return fit(title_of(shown["task_text"] or request["branch"], room), room)


def _is_title(shown: ShownRequest, width: int) -> bool:
    return (shown["task_text"] or "").strip().rstrip(".") == _title(shown, width)


def _labelled(label: str, text: str, style: str, width: int) -> Iterator[Line]:
    label = f"{label} ".ljust(_LABEL_WIDTH)
    for number, row in enumerate(whole_rows(text, width - len(label)) or [""]):
        yield [(" " * len(label) if number else label, "dim"), (row, style)]


def _indented(text: str, width: int) -> Iterator[Line]:
    for line in printable(text).expandtabs(4).splitlines():
        indent = " " * (2 + min(len(line) - len(line.lstrip()), width // 2))
        yield from ([(indent + row, "")] for row in wrapped(line, width - len(indent)) or [""])
