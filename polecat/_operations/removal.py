"""Removing polecats, and finding out what a removal would have to save."""

from collections.abc import Sequence

from gastown._core.caller import Caller
from gastown._core.errors import GtError
from gastown._core.rigs.lookup import choose_rig, rigs_in_view
from gastown._core.settings.load import load_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.town import Town, find_town
from gastown.api._areas.removal import (
    CollectGarbage,
    GarbageInfo,
    GitStateInfo,
    NukedInfo,
    NukePolecats,
    NukeResult,
    ShowGitState,
)
from gastown.api._records import error_info
from polecat._lifecycle.detached import runs_inside
from polecat._lifecycle.gc import collect
from polecat._lifecycle.nuke import make_room_to_nuke, nuke, refuse_unsaved, state_of
from polecat._state.polecats import find_polecat, live_polecats
from polecat._state.removal_outcome import RemovalOutcome


def nuke_polecats(caller: Caller, request: NukePolecats) -> NukeResult:
    town = find_town(caller)
    if request.force and not request.dry_run and request.whole_rig != bool(request.polecats):
        make_room_to_nuke(town, request.polecats, request.rig)
    polecats = _chosen(town, request)
    if not request.force:
        refuse_unsaved(town, polecats)
    outcome = RemovalOutcome.RETRY if request.retry else RemovalOutcome.CANCELLED
    reason = "it was nuked by hand"
    result = NukeResult(polecats=[], failures=[])
    # The caller's own polecat comes last, since its removal ends the caller.
    for polecat in sorted(polecats, key=runs_inside):
        try:
            after = polecat if request.dry_run else nuke(town, polecat, outcome, reason)
        except GtError as error:
            result["failures"].append(error_info(error))
        else:
            result["polecats"].append(_nuked_info(after))
    return result


def collect_garbage(caller: Caller, request: CollectGarbage) -> GarbageInfo:
    town = find_town(caller)
    found = GarbageInfo(sandboxes=[], branches=[], salvage=[], set_ups=[], tries=[])
    for rig in rigs_in_view(town, request.rig):
        collected = collect(town, rig, load_settings(town, rig.name), dry_run=request.dry_run)
        found["sandboxes"] += collected.sandboxes
        found["branches"] += collected.branches
        found["salvage"] += collected.salvage
        found["set_ups"] += collected.set_ups
        found["tries"] += collected.tries
    return found


def show_git_state(caller: Caller, request: ShowGitState) -> GitStateInfo:
    town = find_town(caller)
    state = state_of(town, find_polecat(town, request.polecat, request.rig))
    return GitStateInfo(
        clean=state.clean,
        uncommitted_files=state.uncommitted_files,
        unpushed_commits=state.unpushed_commits,
        stash_count=state.stash_count,
        problems=state.problems,
    )


def _chosen(town: Town, request: NukePolecats) -> Sequence[Polecat]:
    if request.whole_rig == bool(request.polecats):
        raise GtError("cannot tell what to nuke", "Name polecats, or one rig with --all.")
    if request.whole_rig:
        rig = choose_rig(town, request.rig)
        with reading(town) as db:
            return live_polecats(db, rig.name)
    found = (find_polecat(town, name, request.rig) for name in request.polecats)
    return list({polecat.id: polecat for polecat in found}.values())


def _nuked_info(polecat: Polecat) -> NukedInfo:
    removed = polecat.phase == Phase.REMOVED
    return NukedInfo(
        rig=polecat.rig,
        name=polecat.name,
        issue=polecat.task_id,
        removed=removed,
        salvage=polecat.salvage_id if removed else None,
    )
