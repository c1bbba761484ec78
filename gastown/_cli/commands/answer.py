"""`gt answer`: settles a permission dialog without attaching."""

import click

from gastown._cli.calling import call
from gastown._cli.options import rig_option
from gastown._core.console.output import json_option, report
from gastown._core.console.text import one_line
from gastown.api._areas.dialogs import AnswerDialog


@click.command()
@click.argument("polecat")
@click.argument("decision", type=click.Choice(["allow", "deny"], case_sensitive=False))
@click.option(
    "-m", "--message", default="", help="Words for the agent, such as what to do instead."
)
@click.option("--dialog", metavar="ID", help="Refuse unless this is the dialog that is open.")
@rig_option
@json_option
def answer(
    polecat: str,
    decision: str,
    message: str,
    dialog: str | None,
    rig_name: str | None,
    as_json: bool,
) -> None:
    """Allow once, or deny, what a polecat's permission dialog asks.

    Without --dialog, it answers only the dialog that you were last shown, as by `gt status`.

    \b
      gt answer ash allow
      gt answer ash deny -m "Use the vendored copy." --dialog 3fa85f64
    """
    done = call(AnswerDialog(polecat, decision == "allow", message, dialog, rig_name))
    verb = "Allowed" if decision == "allow" else "Denied"
    report(as_json, done, f"{verb} for {done['target']}: {one_line(done['dialog']['text'], 200)}")
