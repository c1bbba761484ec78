"""`gt loop init`, `run`, `resume`, `stop`, `status` and `report`."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from gastown._cli.calling import call
from gastown._cli.conversation import Conversation
from gastown._core.console.output import json_option, report, say, warn
from gastown._views.loops import (
    NO_LOOP,
    detached_text,
    loop_report_text,
    loop_status_text,
    loop_summary,
    loop_table,
    offer_text,
)
from gastown.api._areas.loops import (
    MOST_APPROACHES,
    PROGRESS,
    TEMPLATES,
    InitLoop,
    ListLoops,
    LoopDetails,
    LoopStatus,
    ResumeLoop,
    RunLoop,
    SaveLesson,
    SaveLessons,
    ShowLoop,
    StopLoop,
)
from gastown.api._client import Client

_Command = TypeVar("_Command", bound=Callable[..., Any])
_DETACH = "Run in the background, where the town keeps it alive."
_SUBMIT = "At the end, queue the branch for merging."
_file_argument = click.argument("file", required=False, type=click.Path())
_comparator_option = click.option(
    "--comparator-command", default="", metavar="COMMAND", help="Proposes the verifier's findings."
)


def _agent_options(command: _Command) -> _Command:
    by_command = "Runs for each step, with its prompt on stdin. It ends with `STATUS: DONE`."
    click.option("--agent-command", default="", metavar="COMMAND", help=by_command)(command)
    return click.option("--agent", default="", help="The agent that works.")(command)


@click.command()
@_file_argument
@click.option("--template", type=click.Choice(TEMPLATES), help="Start from this one.")
@click.option("--goal", default="", help="The goal, in your own words.")
@click.option("--modify", default="", metavar="PATTERNS", help="The files that may change.")
@click.option("--run", default="", metavar="COMMAND", help="What each round runs.")
@click.option(
    "--brainstorm",
    type=click.IntRange(1, MOST_APPROACHES),
    help="Choose among this many approaches.",
)
@click.option("--milestones", is_flag=True, help=f"Draft {PROGRESS} instead of a loop file.")
@_agent_options
@click.option("--yes", "-y", is_flag=True, help="Take every suggested answer, and approve.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def loop_init(**options: Any) -> None:
    """Write a loop file by answering a few questions.

    \b
    gt loop init
    gt loop init --template dev --yes
    """
    request = InitLoop(**options)
    path = Client(listener=Conversation()).call(request)
    if request.milestones:
        say(f"Wrote {path}. Edit it as you like, and commit it.")
    else:
        say(f"Wrote {path}. Start it: gt loop run {path}")


@click.command()
@_file_argument
@click.option("--task", metavar="TEXT", help="Do one small task, with no loop file.")
@_agent_options
@_comparator_option
@click.option("--base", metavar="REV", help="Start from this commit instead of HEAD.")
@click.option("--include-dirty", is_flag=True, help="Start with your uncommitted changes.")
@click.option("--yes", "-y", is_flag=True, help="Approve the definition, and nothing else.")
@click.option("--detach", is_flag=True, help=_DETACH)
@click.option("--submit", is_flag=True, help=_SUBMIT)
@json_option
def loop_run(as_json: bool, **options: Any) -> int:
    """Improve a change round by round, on a branch of its own, keeping only what is proven.

    Exits 0 if the exit was met, and 1 if the budget is spent or a question has paused it. With
    --detach, it exits 0 once the loop has started.

    \b
    gt loop run loop.yaml --yes
    gt loop run --yes --detach --submit
    gt loop run --task "Fix the typo in the README's title"
    """
    return _run(RunLoop(**options), as_json)


@click.command()
@click.argument("name", required=False)
@click.option("--answer", metavar="TEXT", help="Answer the question that paused it.")
@click.option("--iterations", type=click.IntRange(1), help="Allow this many more rounds.")
@_agent_options
@_comparator_option
@click.option("--yes", "-y", is_flag=True, help="Approve the definition, and nothing else.")
@click.option("--detach/--no-detach", default=None, help=f"{_DETACH} Default: as before.")
@click.option("--submit/--no-submit", default=None, help=f"{_SUBMIT} Default: as before.")
@json_option
def loop_resume(as_json: bool, **options: Any) -> int:
    """Go on with a loop that was paused or killed. Without NAME, the latest.

    \b
    gt loop resume
    gt loop resume faster-parser --answer "refine keep the error messages"
    """
    return _run(ResumeLoop(**options), as_json)


@click.command()
@click.argument("name", required=False)
@json_option
def loop_stop(name: str | None, as_json: bool) -> None:
    """End a loop's process and take it out of `gt status`. Without NAME, one that runs.

    What it kept stays on its branch, and `gt loop resume` can still go on with it.

    \b
    gt loop stop faster-parser
    """
    details = call(StopLoop(name))
    report(as_json, details["loop"], loop_summary(details))


@click.command()
@click.argument("name", required=False)
@click.option("--all", "every", is_flag=True, help="List every loop of this repository.")
@json_option
def loop_status(name: str | None, every: bool, as_json: bool) -> None:
    """Show where a loop is, and what it waits for. Without NAME, the latest.

    \b
    gt loop status --all
    """
    if every:
        loops = call(ListLoops())
        report(as_json, loops, loop_table(loops))
    elif details := call(LoopStatus(name)):
        report(as_json, details["loop"], loop_status_text(details))
    else:
        report(as_json, None, NO_LOOP)


@click.command()
@click.argument("name", required=False)
@click.option("--save-lessons", is_flag=True, help="Confirm the lessons that it offers.")
@json_option
def loop_report(name: str | None, save_lessons: bool, as_json: bool) -> None:
    """Show a loop's journal, with every judgment and verdict, and its result.

    \b
    gt loop report faster-parser
    """
    details = call(SaveLessons(name) if save_lessons else ShowLoop(name))
    report(as_json, {**details["loop"], "journal": details["journal"]}, loop_report_text(details))


def _run(request: RunLoop | ResumeLoop, as_json: bool) -> int:
    """Run a loop, print how it ended, and return the exit status."""
    conversation = Conversation()
    with _signals_interrupt():
        details = Client(listener=conversation).call(request)
        loop = details["loop"]
        if details["running"]:
            report(as_json, loop, detached_text(loop))
            return 0
        report(as_json, loop, loop_summary(details))
        if loop["question"] and as_json:
            warn(loop_summary(details))
        _offer_lessons(details, conversation)
    return 0 if loop["result"] == "exit_met" else 1


def _offer_lessons(details: LoopDetails, conversation: Conversation) -> None:
    """Ask about each lesson. The work is done, so one that nobody answers pauses nothing."""
    name = details["loop"]["id"]
    for offer in details["offers"]:
        warn(offer_text(offer))
        if not conversation.attended:
            warn(f"To confirm it: gt loop report {name} --save-lessons")
        elif (conversation.ask("Save it? yes | no ") or "").lower() in ("y", "yes"):
            saved = call(
                SaveLesson(name, offer["lesson"], offer["everywhere"], details["checkout"])
            )
            warn(f"Saved in {saved}.")


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that the loop ends its worker before it exits."""
    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # Under `nohup`, SIGHUP stays ignored.
                before[number] = signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
