"""`gt limit`."""

import click

from gastown._cli.calling import call
from gastown._core.console.output import json_option, report
from gastown._views.limits import limit_table
from gastown.api._areas.limits import ClearLimit, ListLimits


@click.command()
@json_option
def limit_list(as_json: bool) -> None:
    """List the agents that are known to be at a usage limit.

    \b
      gt limit list
    """
    limits = call(ListLimits())
    report(as_json, limits, limit_table(limits))


@click.command()
@click.argument("agent")
@json_option
def limit_clear(agent: str, as_json: bool) -> None:
    """Forget an agent's usage limit, so that the work that waits for it tries again.

    \b
      gt limit clear claude
    """
    cleared = call(ClearLimit(agent))
    report(as_json, cleared, f"Cleared the limit of {cleared['agent']}.")
