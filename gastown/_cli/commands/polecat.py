"""The `gt polecat` commands that show what the Witness thinks."""

import time

import click

from gastown._cli.calling import call
from gastown._cli.options import dry_run_option, rig_argument, rig_option
from gastown._cli.shown import note_dialogs
from gastown._core.console.output import json_option, report, warn
from gastown._core.console.text import plural
from gastown._views.polecats import polecat_page, polecat_table
from gastown.api._areas.fleet import ListPolecats, ListStale, NukeStale, ShowPolecat
from gastown.api._records import error_from


@click.command()
@rig_argument
@click.option("--all", "every_rig", is_flag=True, help="Those of every rig.")
@json_option
def polecat_list(rig_name: str | None, every_rig: bool, as_json: bool) -> None:
    """List polecats with their states.

    \b
      gt polecat list --all
    """
    polecats = call(ListPolecats(rig_name, every_rig))
    report(as_json, polecats, polecat_table(polecats, time.time()))
    if as_json:  # The table has only the start of a dialog.
        note_dialogs({each["spawn_id"]: each["dialog"] for each in polecats})


@click.command()
@rig_argument
@click.option("--cleanup", is_flag=True, help="Salvage and nuke them. The Deacon gets their tasks.")
@dry_run_option
@json_option
def polecat_stale(rig_name: str | None, cleanup: bool, dry_run: bool, as_json: bool) -> None:
    """List the stalled, unresponsive, dead and zombie polecats. It needs no daemon.

    \b
      gt polecat stale --cleanup --dry-run
    """
    if cleanup and not dry_run:
        result = call(NukeStale(rig_name))
        stale, failures = result["polecats"], result["failures"]
    else:
        stale, failures = call(ListStale(rig_name)), []
    report(as_json, stale, polecat_table(stale, time.time(), "No polecat is stale."))
    if cleanup and stale:
        count = plural(len(stale) - len(failures), "polecat")
        warn(f"{'Would nuke' if dry_run else 'Salvaged and nuked'} {count}.")
    if failures:
        raise error_from(*failures)


@click.command()
@click.argument("polecat")
@rig_option
@json_option
def polecat_status(polecat: str, rig_name: str | None, as_json: bool) -> None:
    """Show each signal from a polecat, what the Witness makes of them, and what it will do when.

    \b
      gt polecat status shop/ash
    """
    found = call(ShowPolecat(polecat, rig_name))
    report(as_json, found["polecat"], polecat_page(found))
    note_dialogs({found["polecat"]["spawn_id"]: found["polecat"]["dialog"]})
