"""Slinging an issue by hand."""

from dataclasses import replace

from deacon._issues.records import tasks_of
from deacon._issues.reference import check_belongs, read_reference
from deacon._issues.words import task_text
from gastown._core.caller import Caller
from gastown._core.console.text import plural
from gastown._core.errors import Conflict
from gastown._core.ledger.mail_store import DEACON
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import ENDED, Task
from gastown.api._areas.issues import SlingIssue
from gastown.api._areas.tasks import SlingResult
from polecat._slinging.asking import boot_and_describe, rig_and_options
from polecat._slinging.first_run import settings_for_work, town_and_rig
from polecat._slinging.sling import check_sling, sling_text
from refinery._forge.connect import connect


def sling_issue(caller: Caller, request: SlingIssue) -> SlingResult:
    reference = read_reference(request.issue)
    rig_name, options = rig_and_options(caller, request)
    town, rig = town_and_rig(
        caller, rig_name, lambda settings: check_sling(request.issue, options, settings, caller.env)
    )
    settings = settings_for_work(town, rig.name)
    connection = connect(town, rig, settings.forge, caller.env)
    check_belongs(reference, rig.name, connection.location)
    issue = connection.forge.issue(reference.number)
    if not issue.is_open:
        raise Conflict(f"cannot sling issue #{issue.number}: it is closed", "Reopen it first.")
    text, left_out = task_text(connection, issue, settings.forge.trusted_bots)

    def check_is_alone(db: Db, task: Task) -> None:
        for other in tasks_of(db, rig.name, issue):
            if other.id != task.id and other.status not in ENDED:
                raise Conflict(
                    f"cannot sling issue #{issue.number}: its task, {other.id}, is {other.status}",
                    f"To start over, run `gt task cancel {other.id}` first.",
                )
        db.to_wake.add(DEACON)

    options = replace(options, issue_number=issue.number, issue_url=issue.url)
    slung = sling_text(town, rig, text, options, settings, check_is_alone)
    if left_out:
        slung.warnings.append(
            f"Left out {plural(left_out, 'comment')} by people who may not write."
        )
    if settings.refinery.effective_mode != "pr":
        slung.warnings.append(
            f"Issue #{issue.number} will stay open, since refinery.mode is not pr for {rig.name}."
        )
    return boot_and_describe(town, slung, request.boot)
