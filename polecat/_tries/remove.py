"""Deletes the worktrees in which requests were tried."""

from contextlib import suppress

from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import Conflict, GtError
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading
from gastown._core.store.tables import new_id
from gastown._core.store.tables.queue import OPEN, MergeRequest
from gastown._core.system.git import git
from gastown._core.system.mounts import refuse_mounts
from gastown._core.system.processes import find_processes, working_in
from gastown._core.system.removal import discard
from gastown._core.town import Town
from polecat._salvage.records import salvage_store
from polecat._salvage.save import Order, save_sandbox
from polecat._salvage.store import Owner
from polecat._sandbox.own_environment import with_own_commands
from polecat._sandbox.worktree import services_of, tear_down
from polecat._tries.edits import is_edited, source_of
from polecat._tries.place import Record, Try, tries_of


def is_disposable(tried: Try, record: Record, settings: Settings) -> bool:
    """Whether it has nothing of the person's, and no shell or program of theirs is in it."""
    if record["contents"] is None:
        return True
    services = {process.pid for process in find_processes(services_of(tried.path))}
    return set(working_in(tried.path)) <= services and not is_edited(tried, record, settings)


def kept_tries(town: Town, rig: str) -> list[Try]:
    """Return those that the person has changed, or is in."""
    settings = last_good_settings(town, rig)[0]
    records = ((tried, tried.read()) for tried in tries_of(town, rig))
    return [
        each for each, record in records if record and not is_disposable(each, record, settings)
    ]


def clear_spent_tries(town: Town, rig: str, *, dry_run: bool = False) -> list[Try]:
    """Delete, and return, the disposable worktrees of requests that have ended."""
    cleared = []
    for tried in tries_of(town, rig):
        with reading(town) as db:
            request = db.get(MergeRequest, tried.request_id)
        if request and request.status in OPEN:
            continue
        settings = last_good_settings(town, rig)[0]
        # One that is being made, or has a mount in it, waits for another time.
        with suppress(GtError), tried.lock(wait=0):
            if (record := tried.read()) and is_disposable(tried, record, settings):
                if not dry_run:
                    delete(tried, settings)
                cleared.append(tried)
    return cleared


def remove_try(tried: Try, *, force: bool) -> str | None:
    """Delete a worktree. With `force` its edits are salvaged, and the salvage's id is returned."""
    settings, salvage_id = last_good_settings(tried.town, tried.rig)[0], None
    with tried.lock(wait=5):
        if (record := tried.read()) and is_edited(tried, record, settings):
            if not force:
                raise Conflict(
                    f"cannot remove {tried.path}: you have changed it",
                    "With --force, your edits are salvaged first.",
                )
            salvage_id = _salvage(tried, record, settings)
        delete(tried, settings)
    return salvage_id


def delete(tried: Try, settings: Settings) -> None:
    """The caller holds its lock, and has seen to any edits."""
    if tried.path.is_dir():
        own = tried.repointer(settings)
        try:
            env = without_tokens(own.environment(), settings) | tried.identity()
            tear_down(tried.path, with_own_commands(settings, own), env)
        except GtError as error:
            tried.town.caller.listener.warn(f"Warning: {error.message}")
    refuse_mounts(tried.path)
    tried.write("", None)
    for part in (tried.path, tried.repo, tried.stand_ins, tried.slot_file):
        discard(part, spare_unreadable=True)
    git(tried.town.repo(tried.rig), "update-ref", "-d", f"refs/gt/{tried.pin_name}")
    tried.record_file.unlink()


def _salvage(tried: Try, record: Record, settings: Settings) -> str | None:
    # With no task as its owner, a salvage never expires, and no retry starts from it.
    owner = Owner(tried.rig, tried.request_id, spawn_id="", task_id="")
    order = Order(salvage_store(tried.town, tried.rig), new_id("sv"), owner)
    no_limit = settings.salvage.model_copy(update={"max_ignored_size": 0})
    saved = save_sandbox(source_of(tried, record["commit"]), order, no_limit)
    return order.salvage_id if saved.kept else None
