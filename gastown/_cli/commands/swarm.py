"""`gt swarm`."""

from pathlib import Path

import click

from gastown._cli.calling import call
from gastown._cli.options import (
    agent_option,
    no_boot_option,
    priority_option,
    rig_argument,
    rig_option,
    stdin_option,
    target_option,
)
from gastown._core.console.output import json_option, report
from gastown._core.console.text import one_line, plural, read_saved, read_stdin
from gastown._views.swarms import cancel_outcome, swarm_table
from gastown.api._areas.swarms import CancelSwarm, CreateSwarm, ListSwarms, ShowSwarm


@click.command()
@click.argument("name")
@click.argument("texts", nargs=-1, metavar="[TEXT...]")
@rig_option
@click.option("--file", type=click.Path(path_type=Path), help="A task a line, or a Markdown list.")
@stdin_option
@agent_option
@target_option
@priority_option
@click.option("--no-merge", is_flag=True, help="Hold each result for `gt mq approve`.")
@no_boot_option
@json_option
def swarm_create(
    name: str,
    texts: tuple[str, ...],
    rig_name: str | None,
    file: Path | None,
    stdin: bool,
    agent: str,
    target: str | None,
    priority: int | None,
    no_merge: bool,
    no_boot: bool,
    as_json: bool,
) -> None:
    """Sling a batch of tasks. One mail tells you when they have all merged, failed or are held.

    A file's headings and text go to each task beneath them, as context. The id of a task that was
    slung earlier adds that task.

    \b
      gt swarm create cleanup "Drop Python 3.8" "Rename util.py"
      gt swarm create release --file tasks.md
    """
    request = CreateSwarm(
        name,
        list(texts),
        rig_name,
        agent=agent,
        target=target,
        priority=priority,
        no_merge=no_merge,
        boot=not no_boot,
        task_lists=([read_saved(file)] if file else []) + ([read_stdin()] if stdin else []),
        source=str(file) if file else None,
    )
    created = call(request, as_json=as_json)
    swarm = created["swarm"]
    lines = [
        f"Swarm {swarm['id']} has {plural(swarm['total'], 'task')} in {swarm['rig']}."
        f" Up to {created['max_running']} run at once.",
        *(f"  {task['id']}  {one_line(task['text'], 66)}" for task in swarm["tasks"]),
        created["landing"],
        "They start after `gt up`." if no_boot else f"Follow it: gt swarm status {swarm['id']}",
    ]
    report(as_json, swarm, "\n".join(lines))


@click.command()
@click.argument("wanted", required=False, metavar="[ID|NAME]")
@json_option
def swarm_status(wanted: str | None, as_json: bool) -> None:
    """Show how far a swarm has come, task by task. Without a name, the latest.

    \b
      gt swarm status release
    """
    found = call(ShowSwarm(wanted))
    swarm = found["swarm"]
    head = f"{swarm['name']} ({swarm['id']}): {swarm['completed']} of {swarm['total']} completed"
    report(as_json, swarm, f"{head}\n\n{found['listing']}")


@click.command()
@rig_argument
@json_option
def swarm_list(rig_name: str | None, as_json: bool) -> None:
    """List swarms, oldest first.

    \b
      gt swarm list
    """
    swarms = call(ListSwarms(rig_name))
    report(as_json, swarms, swarm_table(swarms))


@click.command()
@click.argument("wanted", metavar="ID|NAME")
@json_option
def swarm_cancel(wanted: str, as_json: bool) -> None:
    """Cancel what is left of a swarm. What has merged stays, and polecats are salvaged.

    \b
      gt swarm cancel release
    """
    result = call(CancelSwarm(wanted), as_json=as_json)
    report(as_json, result["swarm"], cancel_outcome(result))
