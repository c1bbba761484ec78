"""Makes a task of a labelled issue, exactly once, if someone who may write has vouched for it."""

from contextlib import suppress
from dataclasses import replace

from deacon._issues.records import tasks_of
from deacon._issues.words import task_text
from deacon._schedules.records import why_paused
from gastown._core.caller import Author, Caller
from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_store import DEACON
from gastown._core.settings.label_environment import label_environment
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from polecat._slinging.first_run import settings_for_work
from polecat._slinging.sling import SlingOptions, sling_text
from refinery._forge.connect import Connection
from refinery._forge.records import Issue
from refinery._forge.trust import BOT_SUFFIX, is_obeyed


class NotVouchedFor(GtError):
    """The issue is labelled, but not by a writer, or not with the text that it has now."""


class _NoLongerWanted(Exception):
    """It got a task, or the rig was paused, while its sling was being checked."""


def take(
    town: Town, rig: Rig, connection: Connection, issue: Issue, settings: ForgeSettings
) -> None:
    def trusts(login: str) -> bool:
        return is_obeyed(connection, settings.trusted_bots, login, login.endswith(BOT_SUFFIX))

    labelling = connection.forge.labelling(issue.number, settings.label)
    if labelling is None:
        raise NotVouchedFor("the forge does not say who labelled it")
    if not trusts(labelling.by):
        raise NotVouchedFor(f"{labelling.by} labelled it, and may not write to the repository")
    # Only an issue's author and the writers can edit it.
    is_unknown = None in (labelling.title, labelling.text)
    if is_unknown and not trusts(issue.author):
        raise NotVouchedFor(f"{issue.author} may have edited it since it was labelled")
    as_labelled = replace(
        issue,
        title=issue.title if labelling.title is None else labelling.title,
        text=issue.text if labelling.text is None else labelling.text,
    )
    text, _ = task_text(connection, as_labelled, settings.trusted_bots)

    def note(db: Db, task: Task) -> None:
        others = [other for other in tasks_of(db, rig.name, issue) if other.id != task.id]
        if others or why_paused(db, rig.name):
            raise _NoLongerWanted
        record(db, "issue_taken", f"{labelling.by} labelled {issue.url}", task)

    env = label_environment(town, rig.name)
    town = Town(town.root, Caller(Author.PERSON, DEACON, None, town.root, env, town.root))
    options = SlingOptions(wait=False, issue_number=issue.number, issue_url=issue.url)
    with suppress(_NoLongerWanted):
        sling_text(town, rig, text, options, settings_for_work(town, rig.name), note)
