"""`gt task`."""

from pathlib import Path

import click

from gastown._cli.calling import call
from gastown._cli.commands.sling import report_sling
from gastown._cli.options import (
    agent_option,
    attach_option,
    no_boot_option,
    one_text,
    priority_option,
    rig_argument,
    stdin_option,
)
from gastown._core.console.output import json_option, report
from gastown._core.console.text import read_saved
from gastown._views.tasks import revert_outcome, task_page, task_table
from gastown.api._areas.reverts import RevertTask
from gastown.api._areas.tasks import (
    TASK_STATUSES,
    CancelTask,
    EditTask,
    ListTasks,
    RetryTask,
    ShowTask,
)

_id_argument = click.argument("task_id", metavar="ID")


@click.command()
@rig_argument
@click.option("--status", type=click.Choice(TASK_STATUSES), help="Only these.")
@click.option("--all", "every_rig", is_flag=True, help="Those of every rig.")
@json_option
def task_list(rig_name: str | None, status: str | None, every_rig: bool, as_json: bool) -> None:
    """List tasks, oldest first.

    \b
      gt task list --status failed
    """
    tasks = call(ListTasks(rig_name, status, every_rig))
    report(as_json, tasks, task_table(tasks))


@click.command()
@_id_argument
@json_option
def task_show(task_id: str, as_json: bool) -> None:
    """Show a task, and where its work is.

    \b
      gt task show gt-k7m2xq4
    """
    task = call(ShowTask(task_id))
    report(as_json, task, task_page(task))


@click.command()
@_id_argument
@click.option("-m", "--message", metavar="TEXT", help="The task's new text, all of it.")
@click.option("--file", type=click.Path(path_type=Path), help="Read the new text from a file.")
@stdin_option
@priority_option
@agent_option
@json_option
def task_edit(
    task_id: str,
    message: str | None,
    file: Path | None,
    stdin: bool,
    priority: int | None,
    agent: str,
    as_json: bool,
) -> None:
    """Change the text, priority or agent of a task that is waiting to start.

    \b
      gt task edit gt-k7m2xq4 -m "Fix the login test, and leave the fixture alone"
      gt task edit gt-k7m2xq4 --priority 0
    """
    has_text = message is not None or file or stdin
    text = one_text("the task", message, read_saved(file) if file else None, stdin=stdin)
    task = call(EditTask(task_id, text if has_text else None, priority, agent))
    report(as_json, task, f"Edited {task['id']}. It is still queued.")


@click.command()
@_id_argument
@json_option
def task_cancel(task_id: str, as_json: bool) -> None:
    """Cancel a task. Its polecat is salvaged and removed, and its request does not merge.

    \b
      gt task cancel gt-k7m2xq4
    """
    result = call(CancelTask(task_id))
    kept = f" Its work is in {result['salvage']}." if result["salvage"] else ""
    report(as_json, result["task"], f"Cancelled {result['task']['id']}.{kept}")


@click.command()
@_id_argument
@click.option("-m", "--message", default="", metavar="NOTE", help="A note for the next polecat.")
@agent_option
@click.option("--target", metavar="BRANCH", help="Land on this branch instead of its own target.")
@click.option("--fresh", is_flag=True, help="Start over, without the earlier attempts' work.")
@attach_option
@no_boot_option
@json_option
def task_retry(
    task_id: str,
    message: str,
    agent: str,
    target: str | None,
    fresh: bool,
    attach: tuple[str, ...],
    no_boot: bool,
    as_json: bool,
) -> None:
    """Start a blocked, failed or cancelled task again, from its salvage and with a new budget.

    \b
      gt task retry gt-k7m2xq4 -m "The fixture is in tests/data."
    """
    request = RetryTask(
        task_id, message, agent, fresh, boot=not no_boot, target=target, attach=attach
    )
    report_sling(call(request), as_json)


@click.command()
@_id_argument
@click.option("--no-merge", is_flag=True, help="Hold the undoing for `gt mq approve`.")
@no_boot_option
@json_option
def task_revert(task_id: str, no_merge: bool, no_boot: bool, as_json: bool) -> None:
    """Undo a merged task, through the merge queue and with no agent.

    The undoing is a new task. Once that has merged, this one shows as reverted.

    \b
      gt task revert gt-k7m2xq4
    """
    result = call(RevertTask(task_id, no_merge, boot=not no_boot), as_json=as_json)
    report(as_json, result["undoing"], revert_outcome(result))
