"""Commands that remove polecats, or say what removing one would have to save."""

import click

from gastown._cli.calling import call
from gastown._cli.options import dry_run_option, one_rig_name, rig_argument, rig_option
from gastown._core.console.output import fields, json_option, report
from gastown._views.removal import nuke_outcome
from gastown.api._areas.removal import CollectGarbage, NukePolecats, ShowGitState
from gastown.api._records import error_from


@click.command()
@click.argument("targets", nargs=-1, metavar="POLECAT... | RIG --all")
@click.option("--all", "whole_rig", is_flag=True, help="Every polecat of the rig.")
@click.option("-f", "--force", is_flag=True, help="Salvage unsaved work instead of refusing.")
@click.option("--retry", is_flag=True, help="Queue the task again instead of cancelling it.")
@dry_run_option
@rig_option
@json_option
def polecat_nuke(
    targets: tuple[str, ...],
    whole_rig: bool,
    force: bool,
    retry: bool,
    dry_run: bool,
    rig_name: str | None,
    as_json: bool,
) -> None:
    """End polecats and remove their sandboxes. A task that was not submitted is cancelled.

    \b
      gt polecat nuke ash
      gt polecat nuke shop --all --force --retry
    """
    if whole_rig and len(targets) == 1:
        rig_name, targets = one_rig_name(targets[0], rig_name), ()
    result = call(NukePolecats(list(targets), rig_name, whole_rig, force, retry, dry_run))
    polecats, failures = result["polecats"], result["failures"]
    if polecats or not failures:
        lines = [nuke_outcome(polecat, dry_run=dry_run) for polecat in polecats]
        report(as_json, polecats, "\n".join(lines) or "There is no polecat to nuke.")
    if failures:
        raise error_from(*failures)


@click.command()
@rig_argument
@dry_run_option
@json_option
def polecat_gc(rig_name: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove completed sandboxes, spent branches, expired salvage and cached set-ups.

    \b
      gt polecat gc --dry-run
    """
    found = call(CollectGarbage(rig_name, dry_run))
    verb = "Would remove" if dry_run else "Removed"
    lines = [
        f"{verb} {kind.replace('_', '-')}: {', '.join(found[kind])}"
        for kind in ("sandboxes", "branches", "salvage", "set_ups", "tries")
        if found[kind]
    ]
    report(as_json, found, "\n".join(lines) or "There is nothing to collect.")


@click.command()
@click.argument("polecat")
@rig_option
@json_option
def polecat_git_state(polecat: str, rig_name: str | None, as_json: bool) -> None:
    """Show what is unsaved in a polecat's sandbox.

    \b
      gt polecat git-state ash
    """
    state = call(ShowGitState(polecat, rig_name))
    facts = [
        ("State", "clean" if state["clean"] else f"dirty: {', '.join(state['problems'])}"),
        ("Uncommitted", "\n".join(state["uncommitted_files"])),
    ]
    report(as_json, state, fields(facts))


@click.command()
@click.argument("polecat")
@rig_option
@json_option
def polecat_check_recovery(polecat: str, rig_name: str | None, as_json: bool) -> None:
    """Say SAFE_TO_NUKE, or NEEDS_RECOVERY if the sandbox has work that is nowhere else.

    \b
      gt polecat check-recovery ash
    """
    state = call(ShowGitState(polecat, rig_name))
    verdict = "SAFE_TO_NUKE" if state["clean"] else "NEEDS_RECOVERY"
    text = verdict if state["clean"] else f"{verdict}: {', '.join(state['problems'])}"
    report(as_json, {"verdict": verdict, "problems": state["problems"]}, text)
