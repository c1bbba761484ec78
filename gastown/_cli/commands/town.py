"""`gt up` and `gt down`."""

import click

from gastown._cli.calling import call
from gastown._core.console.output import json_option, report
from gastown._core.console.text import plural
from gastown.api._areas.town import BringDown, BringUp


@click.command()
@json_option
def up(as_json: bool) -> None:
    """Start the Deacon, and the Witness and Refinery of each rig that is not parked.

    Agents and detached loops that `gt down --all` or a reboot ended are resumed.

    \b
      gt up
    """
    result = call(BringUp())
    started = ", ".join(result["started"])
    report(as_json, result, f"Started {started}." if started else "Everything is running already.")


@click.command()
@click.option("--all", "agents_too", is_flag=True, help="End agents and tmux too. Sandboxes stay.")
@json_option
def down(agents_too: bool, as_json: bool) -> None:
    """Stop the daemons, until `gt up` or the next `gt sling`.

    \b
      gt down --all
    """
    result = call(BringDown(agents_too))
    stopped = ", ".join(result["stopped"])
    daemons = f"Stopped {stopped}." if stopped else "No daemon was running."
    if agents_too:
        loops = f", {plural(result['loops'], 'loop')}" if "loops" in result else ""
        agents = f"Ended tmux{loops} and {plural(result['agents'], 'agent')}. `gt up` resumes them."
    else:
        agents = "Agents keep running, unwatched. `gt down --all` ends them too."
    report(as_json, result, f"{daemons}\n{agents}")
