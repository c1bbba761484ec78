"""`gt why` and `gt feed`."""

import select
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import click

from gastown._cli.calling import call
from gastown._cli.options import rig_argument, rig_option
from gastown._cli.shown import note_dialogs
from gastown._core.console.durations import format_duration, parse_duration
from gastown._core.console.output import Line, json_option, print_json, say_lines, screen_width
from gastown._views.feed import day_of, event_line
from gastown._views.history import story_lines
from gastown._views.outcomes import summary_lines
from gastown.api._areas.history import EventInfo, ReadFeed, TellStory

_USUAL_LIMIT = 50
_POLL = 0.5
_PIPE_WIDTH = 400


@click.command()
@click.argument("subject", metavar="POLECAT|TASK")
@rig_option
@json_option
def why(subject: str, rig_name: str | None, as_json: bool) -> None:
    """Tell the story of a polecat or a task, also once the polecat is gone.

    It shows what was seen, which rule applied, what was done, the agent's last screen, and where
    the work is now.

    \b
      gt why ash
      gt why gt-k7m2xq4
    """
    story = call(TellStory(subject, rig_name))
    if as_json:
        print_json(story)
    else:
        say_lines(story_lines(story, screen_width()))
    if asker := story["asker"]:
        note_dialogs({asker["spawn_id"]: asker["dialog"]})


@click.command()
@rig_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing new events, until Ctrl-C.")
@click.option("--since", metavar="DURATION", help="What this long a time came to, task by task.")
@click.option("--polecat", help="Only this polecat's events.")
@click.option("--task", help="Only this task's events.")
@click.option("--kind", multiple=True, help="Only kinds that start like this. Repeatable.")
@click.option("--all", "routine", is_flag=True, help="Routine steps too, as --json has.")
@click.option("-n", "--limit", type=click.IntRange(0), help="The last N; by default 50. 0: all.")
@json_option
def feed(
    rig_name: str | None,
    follow: bool,
    since: str | None,
    polecat: str | None,
    task: str | None,
    kind: Sequence[str],
    routine: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """Show what happened, oldest first.

    With --since it shows the outcome instead: what needs you, and a line for each task. The events
    then follow only if you ask for them, with --all, -n or a filter. --json always gives the
    events; with -f, it prints one a line instead of one list.

    \b
      gt feed --since 8h
      gt feed -f --kind task --kind alert
    """
    span = None if since is None else parse_duration(since)
    start = None if span is None else time.time() - span
    wants_events = span is None or any((as_json, routine, kind, polecat, task, limit is not None))
    if limit is None:
        limit = _USUAL_LIMIT if span is None else 0
    request = partial(ReadFeed, rig_name, polecat, task, list(kind), start, routine or as_json)
    found = call(request(limit=limit, summarize=span is not None and not as_json))
    events, printer = found["events"], _Printer(as_json)
    if span is not None and found["summary"]:
        say_lines([*summary_lines(found["summary"], format_duration(span), screen_width()), []])
    if as_json and not follow:
        print_json(events)
    elif not wants_events:
        say_lines([[("`gt why TASK` tells one task's story, and --all lists every step.", "dim")]])
    elif events or follow:
        printer.show(events)
    else:
        say_lines([[("No events.", "")]])
    if follow:
        with suppress(KeyboardInterrupt):
            _follow(request, events[-1]["id"] if events else 0, printer)


class _Printer:
    """Prints events, with a heading wherever the day changes."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._day = ""

    def show(self, events: Sequence[EventInfo]) -> None:
        lines: list[Line] = []
        width = screen_width() if sys.stdout.isatty() else _PIPE_WIDTH  # So that grep sees it all.
        for event in events:
            if self._as_json:
                print_json(event)
                continue
            if self._day != (day := day_of(event)):
                self._day = day
                lines.append([(day, "bold")])
            lines.append(event_line(event, width))
        say_lines(lines)


def _follow(request: Callable[..., ReadFeed], last_id: int, printer: _Printer) -> None:
    """Print new events until the reader of the output has gone, as `| head` does."""
    output = select.poll()
    output.register(sys.stdout, select.POLLERR)
    while not any(flags & select.POLLERR for _, flags in output.poll(0)):
        time.sleep(_POLL)
        events = call(request(after=last_id))["events"]
        printer.show(events)
        last_id = events[-1]["id"] if events else last_id
