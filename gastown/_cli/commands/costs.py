"""`gt costs`."""

from collections.abc import Mapping, Sequence

import click

from gastown._cli.calling import call
from gastown._cli.options import rig_argument
from gastown._core.console.output import json_option, report, table
from gastown.api._areas.costs import ShowCosts

_NO_POLECAT = "No polecat has run yet."


@click.command()
@rig_argument
@click.option(
    "--by",
    type=click.Choice(["polecat", "verifier", "task", "loop", "rig"]),
    help="Print only this table.",
)
@json_option
def costs(rig_name: str | None, by: str | None, as_json: bool) -> None:
    """Show the tokens used by each polecat, task and rig, removed polecats included.

    A task's figure includes its verification, and a rig's includes its loops.
    A plain command keeps no transcript, so its figures are unknown.

    \b
      gt costs
      gt costs shop --by task
    """
    found = call(ShowCosts(rig_name))
    views: dict[str, Sequence[Mapping[str, object]]] = {
        "polecat": found["polecats"],
        "verifier": found["verifier"],
        "task": found["tasks"],
        "loop": found["loops"],
        "rig": found["rigs"],
    }
    titles = {"verifier": "The verifier:\n"}  # Its columns are those of the tasks.
    tables = [
        titles.get(name, "") + _table(rows)
        for name, rows in views.items()
        if rows and by in (None, name)
    ]
    nothing = f"No {by} has reported tokens." if by in ("verifier", "loop") else _NO_POLECAT
    report(as_json, found, "\n\n".join(tables) or nothing)


def _table(rows: Sequence[Mapping[str, object]]) -> str:
    cells = ([f"{v:,}" if isinstance(v, int) else v for v in row.values()] for row in rows)
    return table([name.replace("_", " ") for name in rows[0]], cells)
