"""`gt wait`."""

from collections.abc import Sequence
from textwrap import indent

import click

from gastown._cli.calling import call
from gastown._core.console.durations import format_duration, parse_duration
from gastown._core.console.output import json_option, report, screen_width, warn
from gastown._core.console.quoting import title_of
from gastown._core.console.text import one_line
from gastown._views.tasks import words_on
from gastown.api._areas.waiting import Wait
from gastown.api._records import MemberInfo


@click.command()
@click.argument("awaited", nargs=-1, required=True, metavar="TASK|SWARM...")
@click.option("--timeout", metavar="DURATION", help="Give up after this long. The work goes on.")
@json_option
def wait(awaited: Sequence[str], timeout: str | None, as_json: bool) -> int:
    """Wait until tasks or swarms have ended, or can go no further without you.

    It exits 0 if each task merged or was answered, and 1 if any failed, was cancelled or reverted,
    is held for you or ran out of time. It prints each agent's summary or answer.

    \b
      gt wait gt-k7m2xq4 && git log -1
      gt wait release --timeout 2h
    """
    limit = None if timeout is None else parse_duration(timeout)
    result = call(Wait(list(awaited), limit))
    waited = result["waited"]
    lines = [_line(task, result["explanations"][task["id"]]) for task in waited["tasks"]]
    report(as_json, waited, "\n".join(lines))
    if waited["timed_out"] and limit is not None:
        warn(f"gt: gave up waiting after {format_duration(limit)}\nThe work goes on: `gt status`.")
    elif not waited["succeeded"]:
        warn("Not all of it merged. `gt status` shows what needs you.")
    return 0 if waited["succeeded"] else 1


def _line(task: MemberInfo, explanation: str) -> str:
    state = task["status"] if task["outcome"] == "open" else task["outcome"]
    words = words_on(task, screen_width() - 2, is_whole=task["status"] == "answered")
    below = indent("\n".join(filter(None, (one_line(explanation, 200), words))), "  ")
    return f"{task['id']}  {state:9}  {title_of(task['text'], 56)}\n{below}".rstrip()
