"""`gt mq try` and `gt mq tries`."""

import click

from gastown._cli.calling import call
from gastown._cli.options import id_and_rig, id_argument, rig_argument, rig_option
from gastown._core.console.output import json_option, report, table, warn
from gastown._core.console.terminal import on_terminal, run_shell
from gastown.api import GtError
from gastown.api._areas.tries import ListTries, RemoveTry, TryRequest


@click.command()
@id_argument
@rig_option
@click.option("--shell", is_flag=True, help="Start a shell there, instead of printing the path.")
@click.option("--remove", is_flag=True, help="Delete the worktree.")
@click.option("--force", is_flag=True, help="With --remove: salvage your edits, and delete it.")
@json_option
def mq_try(
    words: tuple[str, ...],
    rig_name: str | None,
    shell: bool,
    remove: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Print the path of a worktree that has a request's change, and is set up to run it.

    It is the same one each time. Once the request has ended it is deleted, unless you have
    changed it or are in it.

    \b
      cd "$(gt mq try mr-k7m2xq4)"
    """
    wanted, rig = id_and_rig(words, rig_name)
    if force and not remove:
        raise GtError("cannot use --force without --remove", "Add --remove to delete the worktree.")
    if shell and (remove or as_json or not on_terminal()):
        raise GtError(
            "cannot start a shell: it needs a terminal, and neither --remove nor --json",
            "Without --shell, the worktree's path is printed.",
        )
    if remove:
        removed = call(RemoveTry(wanted, rig, force), as_json=as_json)
        kept = f" Your edits are in the salvage {removed['salvage']}." if removed["salvage"] else ""
        report(as_json, removed, f"Removed {removed['path']}.{kept}")
    elif shell:
        try_in_shell(wanted, rig)
    else:
        opened = call(TryRequest(wanted, rig), as_json=True)  # Only the path goes to the output.
        for warning in opened["warnings"]:
            warn(warning)
        if strays := opened["strays"]:
            warn(
                f"Warning: through {', '.join(strays)}, your shell may run your checkout's code."
                f"\n`gt mq try {opened['request']} --shell` starts one that runs the worktree's."
            )
        report(as_json, {"request": opened["request"], "path": opened["path"]}, opened["path"])


def try_in_shell(wanted: str, rig: str | None = None) -> None:
    opened = call(TryRequest(wanted, rig))
    for warning in opened["warnings"]:
        warn(warning)
    warn(f"This shell is in {opened['path']}\nEdits there do not land. `exit` comes back.")
    run_shell(opened["path"], opened["variables"])


@click.command()
@rig_argument
@json_option
def mq_tries(rig_name: str | None, as_json: bool) -> None:
    """List the worktrees that `gt mq try` has made, and say which you have edited.

    \b
      gt mq tries
    """
    tries = call(ListTries(rig_name))
    rows = [(t["request"], t["status"], "yes" if t["edited"] else "no", t["path"]) for t in tries]
    empty = "No worktrees. `gt mq try ID` makes one."
    report(as_json, tries, table(("request", "status", "edited", "path"), rows, empty=empty))
