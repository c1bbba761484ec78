"""`gt sling`."""

from pathlib import Path
from typing import Any

import click

from gastown._cli.calling import call
from gastown._cli.options import (
    TakesSentences,
    agent_option,
    attach_option,
    no_boot_option,
    one_rig_name,
    one_text,
    priority_option,
    rig_option,
    stdin_option,
    target_option,
)
from gastown._core.console.output import filled, json_option, report, warn
from gastown._core.console.text import read_saved
from gastown._views.tasks import sling_outcome
from gastown.api import GtError
from gastown.api._areas.issues import SlingIssue
from gastown.api._areas.tasks import Sling, SlingResult


@click.command(cls=TakesSentences)
@click.argument("words", nargs=-1, metavar="TEXT|TASK_ID [RIG]")
@rig_option
@click.option("--file", type=click.Path(path_type=Path), help="Read the task from a file.")
@stdin_option
@click.option("--issue", metavar="NUMBER_OR_URL", help="Take the task from an issue on the forge.")
@click.option("--name", help="The polecat's name.")
@agent_option
@target_option
@click.option("--base", metavar="REV", help="Start from this commit instead of the target.")
@click.option("--include-dirty", is_flag=True, help="Start from your uncommitted changes.")
@click.option(
    "--after",
    multiple=True,
    metavar="TASK",
    help="Start once that task has merged or is answered, on its target. Can be repeated.",
)
@click.option(
    "--follow", metavar="TASK", help="Continue that task: wait for it, and be told its story."
)
@priority_option
@attach_option
@no_boot_option
@click.option("--no-merge", is_flag=True, help="Hold the result for `gt mq approve`.")
@click.option("--no-wait", is_flag=True, help="Return once the task is queued.")
@json_option
def sling(
    words: tuple[str, ...],
    rig_name: str | None,
    file: Path | None,
    stdin: bool,
    issue: str | None,
    no_boot: bool,
    no_wait: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Give a task to a new polecat, and start the daemons that watch it.

    In a git checkout that has no town or rig yet, this makes them. With a task's id, it starts
    that task again.

    \b
      gt sling "Fix the flaky login test"
      gt sling --file task.md shop --agent codex
      gt sling --issue 42
      gt sling "Backport the fix" --target release/2
      gt sling "Fix this layout" --attach screenshot.png --priority 0
    """
    if issue is not None and (file or stdin or len(" ".join(words).split()) > 1):
        raise GtError("the task was given in more than one way", "With --issue, give no text.")
    given, *rest = (None, *words) if file or stdin or issue is not None or not words else words
    if len(rest) > 1:
        raise GtError("cannot sling: there are too many arguments", "Put the task in quotes.")
    rig_name = one_rig_name(rest[0] if rest else None, rig_name)
    text = one_text("the task", given, read_saved(file) if file else None, stdin=stdin)
    options |= {"boot": not no_boot, "wait": not no_wait}
    request: Sling | SlingIssue
    if issue is None:
        request = Sling(text, rig_name, may_be_id=given is not None, **options)
    else:
        request = SlingIssue(issue, rig_name, **options)
    report_sling(call(request, as_json=as_json), as_json, no_wait=no_wait)


def report_sling(result: SlingResult, as_json: bool, *, no_wait: bool = False) -> None:
    for warning in result["warnings"]:
        warn(warning)
    report(as_json, result["slung"], filled(sling_outcome(result, no_wait=no_wait)))
