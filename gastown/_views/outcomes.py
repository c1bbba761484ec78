"""What a stretch of time came to: what needs the person, and then a line for each task."""

import textwrap
from collections.abc import Iterator

from gastown._core.console.output import Line
from gastown._core.console.quoting import agents_words, title_of
from gastown._core.console.text import plural
from gastown._views.feed import time_of
from gastown._views.formatting import fit, severity_style, whole_rows
from gastown.api._areas.history import EventInfo, Recovery, Summary, TaskOutcome
from gastown.api._areas.status import AttentionInfo

# Tasks are counted and listed in this order.
_STYLES = {
    **dict.fromkeys(("merged", "answered"), "green"),
    **dict.fromkeys(("failed", "blocked"), "red"),
    "held": "yellow",
    **dict.fromkeys(("reverted", "cancelled"), "dim"),
    **dict.fromkeys(("submitted", "running", "queued"), "cyan"),
}
_INDENT = "    "
_ROWS_OF_A_CAUSE, _ROWS_OF_AN_ANSWER = 3, 6


def summary_lines(summary: Summary, span: str, width: int) -> Iterator[Line]:
    tasks = sorted(summary["tasks"], key=lambda each: list(_STYLES).index(each["state"]))
    states = [each["state"] for each in tasks]
    counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
    headline = f"In the last {span}: {counts or 'no task'}"
    yield from ([(row, "bold")] for row in textwrap.wrap(headline, width))

    def lines_of(outcomes: list[TaskOutcome]) -> list[list[Line]]:
        several_rigs = len({each["task"]["rig"] for each in tasks}) > 1
        return [list(_task_lines(each, width, with_rig=several_rigs)) for each in outcomes]

    needs = [list(_need_lines(need, width)) for need in summary["needs"]]
    sections = {
        "Needs you": lines_of([each for each in tasks if each["needs"]]) + needs,
        "Tasks": lines_of([each for each in tasks if not each["needs"]]),
        "Recovered": [[_recovery_line(each, width)] for each in summary["recovered"]],
        "Also": [[_news_line(event, width)] for event in summary["news"]],
    }
    for title, entries in sections.items():
        if entries:
            yield from ([], [(f"{title} ({len(entries)})", "bold")])
            yield from (line for entry in entries for line in entry)
        if title == "Needs you" and "held" in states:
            yield [("  To read the held changes first: ", "dim"), ("gt review", "cyan")]


def _task_lines(outcome: TaskOutcome, width: int, *, with_rig: bool) -> Iterator[Line]:
    task, state = outcome["task"], outcome["state"]
    head = [(f"  {task['id']}  ", ""), (f"{state:9} ", _STYLES[state])]
    title = f"{task['rig']}: " * with_rig + title_of(task["text"], width)
    yield [*head, (fit(title, width - sum(len(text) for text, _ in head)), "")]
    if outcome["marks"]:
        yield from _cause_lines(", ".join(outcome["marks"]), width, "yellow")
    if state == "answered":
        room, rest = width - len(_INDENT), f"gt task show {task['id']}"
        answer = agents_words(
            task["summary"], is_answer=True, width=room, most_rows=_ROWS_OF_AN_ANSWER, rest=rest
        )
        yield from ([(_INDENT + row, "")] for row in answer.splitlines())
    elif task["summary"].strip() and state not in ("queued", "running"):  # Else it is out of date.
        yield [(_INDENT + fit(f"The agent: {task['summary']}", width - len(_INDENT)), "dim")]
    if state in ("failed", "blocked") and not outcome["needs"]:
        yield from _cause_lines(task["reason"], width)
    for need in outcome["needs"]:
        yield from _advice_lines(need, width)


def _need_lines(need: AttentionInfo, width: int) -> Iterator[Line]:
    subject = fit(need["subject"], width - 4)
    yield [("  ! ", severity_style(need["severity"])), (subject, "")]
    yield from _advice_lines(need, width, shown=subject)


def _advice_lines(need: AttentionInfo, width: int, shown: str = "") -> Iterator[Line]:
    cause = need["detail"].strip().partition("\n")[0]
    if cause not in shown:
        yield from _cause_lines(cause, width)
    if need["command"]:
        yield [(_INDENT + need["command"], "cyan")]  # It is there to be copied, so it is never cut.


def _cause_lines(text: str, width: int, style: str = "") -> Iterator[Line]:
    room = width - len(_INDENT)
    rows, last = whole_rows(text, room), _ROWS_OF_A_CAUSE - 1
    if len(rows) > _ROWS_OF_A_CAUSE:
        rows[last:] = [fit(" ".join(rows[last:]), room)]
    return ([(_INDENT + row, style)] for row in rows)


def _recovery_line(recovery: Recovery, width: int) -> Line:
    parts = (
        f"{what} ({plural(count, 'time')})" if count > 1 else what
        for what, count in recovery["times"].items()
    )
    lead = f"  {recovery['about']}  "
    return [(lead + fit("; ".join(parts), width - len(lead)), "")]


def _news_line(event: EventInfo, width: int) -> Line:
    what = f"{event['kind'].replace('_', ' ')}: {event['reason']}"
    return [(f"  {time_of(event)[:5]}  ", "dim"), (fit(what, width - 9), "")]
