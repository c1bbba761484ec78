"""`gt estop` and `gt thaw`."""

import click

from gastown._cli.calling import call
from gastown._cli.options import rig_argument
from gastown._core.console.output import json_option, report
from gastown._core.console.text import plural
from gastown.api._areas.town import DEFAULT_REASON, Freeze, FreezeResult, Thaw


@click.command()
@rig_argument
@click.option("-m", "--reason", default=DEFAULT_REASON, metavar="TEXT", help="Why.")
@json_option
def estop(rig_name: str | None, reason: str, as_json: bool) -> None:
    """Freeze every agent, loop and merge queue: in the whole town, or in the rig that you name.

    Agents stop where they are, and lose nothing. Nothing starts or merges, and no clock runs
    against a polecat, until `gt thaw`. You can still peek, nuke and sling.

    \b
      gt estop
      gt estop shop -m "The staging database is down"
    """
    result = call(Freeze(rig_name, reason))
    rigs = result["rigs"]
    release = f"gt thaw {rigs[0]}" if rig_name else "gt thaw"
    text = f"Froze {_affected(result)}. `{release}` releases them." if rigs else "There is no rig."
    report(as_json, result, text)


@click.command()
@rig_argument
@json_option
def thaw(rig_name: str | None, as_json: bool) -> None:
    """Release what `gt estop` froze: in the whole town, or in the rig that you name.

    \b
      gt thaw
    """
    result = call(Thaw(rig_name))
    text = f"Released {_affected(result)}." if result["rigs"] else "Nothing is frozen."
    report(as_json, result, text)


def _affected(result: FreezeResult) -> str:
    loops = f", {plural(result['loops'], 'loop')}" if "loops" in result else ""
    agents = plural(result["polecats"], "polecat") + loops
    return f"{agents} and the queue in {', '.join(result['rigs'])}"
