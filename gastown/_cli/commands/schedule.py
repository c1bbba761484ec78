"""`gt schedule`."""

from typing import Any

import click

from gastown._cli.calling import call
from gastown._cli.options import (
    TakesSentences,
    agent_option,
    no_boot_option,
    one_rig_name,
    rig_argument,
    rig_option,
    target_option,
)
from gastown._core.console.output import json_option, report, warn
from gastown._views.schedules import added_outcome, schedule_pages
from gastown.api import GtError
from gastown.api._areas.schedules import AddSchedule, ListSchedules, RemoveSchedule


@click.command(cls=TakesSentences)
@click.argument("name")
@click.argument("cron")
@click.argument("text")
@click.argument("rest", nargs=-1, metavar="[RIG]")
@rig_option
@agent_option
@target_option
@click.option("--no-merge", is_flag=True, help="Hold each result for `gt mq approve`.")
@no_boot_option
@json_option
def schedule_add(
    rest: tuple[str, ...], rig_name: str | None, no_boot: bool, as_json: bool, **options: Any
) -> None:
    """Sling a task at each time of a cron line, in your time zone.

    A run that was missed happens once, and none starts while the last is open. The schedule keeps
    this shell's environment, keys included, until it is removed.

    \b
      gt schedule add deps "0 6 * * mon" "Update the dependencies"
      gt schedule add triage @daily "Find out why last night's CI failed" shop
    """
    if len(rest) > 1:
        raise GtError(
            "cannot add the schedule: there are too many arguments",
            "Put the cron line in quotes, and the task too.",
        )
    rig_name = one_rig_name(rest[0] if rest else None, rig_name)
    added = call(AddSchedule(rig=rig_name, boot=not no_boot, **options), as_json=as_json)
    for warning in added["warnings"]:
        warn(warning)
    report(as_json, added["schedule"], added_outcome(added))


@click.command()
@rig_argument
@json_option
def schedule_list(rig_name: str | None, as_json: bool) -> None:
    """List the schedules, each with its next run and its last task.

    \b
      gt schedule list
    """
    schedules = call(ListSchedules(rig_name))
    report(as_json, schedules, schedule_pages(schedules))


@click.command()
@click.argument("schedule", metavar="NAME")
@json_option
def schedule_remove(schedule: str, as_json: bool) -> None:
    """Remove a schedule, and the environment that it kept. A task that it has slung goes on.

    \b
      gt schedule remove deps
    """
    removed = call(RemoveSchedule(schedule))
    report(as_json, removed, f"Removed the schedule {removed['name']}, and its environment.")
