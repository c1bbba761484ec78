"""`gt costs`."""

import click

from gastown._cli.calling import call
from gastown._cli.options import rig_argument
from gastown._core.console.output import json_option, report, screen_width
from gastown._views.costs import costs_page
from gastown.api._areas.costs import ShowCosts


@click.command()
@rig_argument
@click.option(
    "--by",
    type=click.Choice(["polecat", "verifier", "task", "loop", "rig"]),
    help="What each row is; by default a task. A rig's row has each kind of token.",
)
@json_option
def costs(rig_name: str | None, by: str | None, as_json: bool) -> None:
    """Show the tokens that each task has used, and an estimate of their price.

    The estimate is in US dollars at list prices. A task's figure includes all its polecats and its
    verification. A plain command keeps no transcript, so its figures are unknown.

    \b
      gt costs
      gt costs shop --by polecat
    """
    found = call(ShowCosts(rig_name))
    report(as_json, found, costs_page(found, by or "task", screen_width()))
