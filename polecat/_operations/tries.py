"""Making, listing and removing the worktrees in which the person tries merge requests."""

from gastown._core.caller import Caller
from gastown._core.console.text import checked
from gastown._core.errors import NotFound
from gastown._core.rigs.lookup import rig_named, rigs_in_view
from gastown._core.settings.load import last_good_settings, load_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.town import Town, find_town
from gastown.api._areas.tries import (
    ListTries,
    OpenedTry,
    RemovedTry,
    RemoveTry,
    TryInfo,
    TryRequest,
)
from polecat._state.requests import find_request
from polecat._tries import remove
from polecat._tries.edits import is_edited
from polecat._tries.make import open_try
from polecat._tries.place import Try, tries_of


def try_request(caller: Caller, request: TryRequest) -> OpenedTry:
    town = find_town(caller)
    found = _request(town, request.request, request.rig)
    rig, settings = rig_named(town, found.rig), load_settings(town, found.rig)
    tried = Try(town, rig.name, found.id)
    warnings = open_try(tried, rig, found, settings)
    own = tried.repointer(settings)
    theirs, there = tried.callers_environment(), own.environment()
    changed = {
        name: there.get(name) for name in theirs | there if theirs.get(name) != there.get(name)
    }
    return OpenedTry(
        request=found.id,
        path=str(tried.path),
        warnings=warnings,
        variables=changed | {"GT_SLOT": tried.identity().get("GT_SLOT")},
        strays=sorted(changed.keys() & theirs.keys()) if own.left - {tried.path} else [],
    )


def list_tries(caller: Caller, request: ListTries) -> list[TryInfo]:
    town = find_town(caller)
    listed = []
    for rig in rigs_in_view(town, request.rig):
        settings = last_good_settings(town, rig.name)[0]
        for tried in tries_of(town, rig.name):
            with reading(town) as db:
                found = db.get(MergeRequest, tried.request_id)
            record = tried.read()
            listed.append(
                TryInfo(
                    request=tried.request_id,
                    rig=rig.name,
                    status=found.status if found else None,
                    path=str(tried.path),
                    edited=record is not None and is_edited(tried, record, settings),
                )
            )
    return listed


def remove_try(caller: Caller, request: RemoveTry) -> RemovedTry:
    town = find_town(caller)
    every = {each.request_id: each for rig in town.rig_names() for each in tries_of(town, rig)}
    # A restored database may not know the request.
    tried = every.get(request.request) or every.get(_request(town, request.request, request.rig).id)
    if not tried:
        raise NotFound(f"there is no worktree for '{request.request}'", "`gt mq tries` shows them.")
    salvage = remove.remove_try(tried, force=request.force)
    return RemovedTry(request=tried.request_id, path=str(tried.path), salvage=salvage)


def _request(town: Town, wanted: str, rig: str | None) -> MergeRequest:
    if rig:
        rig_named(town, rig)
    with reading(town) as db:
        return find_request(db, checked(wanted, "the id"))
