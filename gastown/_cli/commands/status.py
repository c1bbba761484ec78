"""`gt status`."""

import click

from gastown._cli.calling import call
from gastown._cli.options import rig_argument
from gastown._cli.shown import note_dialogs
from gastown._core.console.output import json_option, print_json, say_lines, screen_width
from gastown._views.status import status_lines
from gastown.api._areas.status import ShowStatus


@click.command()
@rig_argument
@click.option("--all", "everything", is_flag=True, help="Cut no list short.")
@json_option
def status(rig_name: str | None, everything: bool, as_json: bool) -> None:
    """Show what needs you, each thing with the command that settles it, and then the whole town.

    \b
      gt status
      gt status --json | jq '.needs_you[].command'
    """
    overview = call(ShowStatus(rig_name))
    polecats = [each for rig in overview["status"]["rigs"] for each in rig["polecats"]]
    if as_json:
        print_json(overview["status"])
    else:
        lines = status_lines(overview, screen_width(), everything=everything)
        say_lines(lines)
        said = " ".join(text for line in lines for text, _ in line)  # A long list is cut short.
        polecats = [each for each in polecats if each["dialog"] and each["dialog"]["id"] in said]
    note_dialogs({each["spawn_id"]: each["dialog"] for each in polecats})
