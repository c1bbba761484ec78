"""`gt done`, `gt handoff` and `gt escalate`: how an agent ends its work."""

import click

from gastown._cli.calling import call
from gastown._cli.options import TakesSentences, one_text, stdin_option
from gastown._core.console.output import json_option, report
from gastown.api._areas.agent import EXITS, SEVERITIES, Escalate, FinishTask, HandOff


@click.command()
@click.option(
    "--status",
    type=click.Choice(EXITS, case_sensitive=False),
    default="COMPLETED",
    help="ANSWERED ends the task with the text of -m, and no change. ESCALATED and DEFERRED keep"
    " the work unmerged, and block the task.",
)
@click.option(
    "-m", "--message", metavar="SUMMARY", help="What you did, how you tested it, and any doubts."
)
@stdin_option
@json_option
def done(status: str, message: str | None, stdin: bool, as_json: bool) -> None:
    """Push this polecat's commits and queue them for merging. The polecat is then removed.

    \b
      gt done -m "Totals now round half up. The tax tests pass."
      gt done --status ANSWERED -m "It is slow because each row makes a query."
      gt done --status ESCALATED -m "The API key has expired."
    """
    result = call(FinishTask(status, one_text("the summary", message, stdin=stdin)))
    finished = result["done"]
    if finished["mr"] and result["gates_first"]:
        text = f"Queued {finished['mr']}. It goes to its pull request once it has passed the gates."
    elif finished["mr"]:
        text = f"Pushed {finished['branch']} and queued {finished['mr']}."
    elif status == "COMPLETED":
        text = "There is nothing more to merge."
    elif status == "ANSWERED":
        text = "The answer has been passed on."
    else:
        text = f"Recorded as {status}. The work will be salvaged, and the Mayor has been told."
    if result["held"]:
        text += f" It is held, so nothing follows until `gt polecat release {result['address']}`."
    else:
        text += " This session will now end."
    report(as_json, finished, text)


@click.command(cls=TakesSentences)
@click.argument("note", required=False)
@click.option("-m", "--message", metavar="NOTE", help="What is done and what is next.")
@stdin_option
@json_option
def handoff(note: str | None, message: str | None, stdin: bool, as_json: bool) -> None:
    """End this agent and start a fresh one in the same sandbox, with the task and your note.

    \b
      gt handoff -m "The parser is done. Next: its tests."
    """
    handed = call(HandOff(one_text("the note", note, message, stdin=stdin)))
    report(as_json, handed, "Handing off. This session will now end.")


@click.command(cls=TakesSentences)
@click.argument("text", required=False)
@click.option("-m", "--message", help="What you need, and what you tried.")
@click.option(
    "-s",
    "--severity",
    type=click.Choice(SEVERITIES, case_sensitive=False),
    help="By default the Witness judges it from the words.",
)
@stdin_option
@json_option
def escalate(
    text: str | None, message: str | None, severity: str | None, stdin: bool, as_json: bool
) -> None:
    """Ask the Mayor for help. A polecat then waits, and the answer reaches it as a message.

    \b
      gt escalate "Drop the old table, or keep it?" -s medium
    """
    parts = [one_text("the request", text, stdin=stdin), one_text("-m", message, stdin=False)]
    result = call(Escalate("\n\n".join(part.strip() for part in parts), severity))
    mail = result["mail"]
    sent = f"Sent {mail['id']} to {mail['to']}."
    if result["polecat_waits"]:
        sent += " End your turn and wait: the answer will arrive as a message."
    report(as_json, mail, sent)
