"""Clears away what a rig no longer needs."""

from dataclasses import dataclass

from sqlmodel import select

from gastown._core.ledger.events import record
from gastown._core.rigs.packing import prune_or_pack
from gastown._core.rigs.repo import fetch, follow_source, repo_lock, target_ref
from gastown._core.rigs.targets.lost import open_targets
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.polecats import HAS_LANDED, Phase, Polecat, Task
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import NETWORK_TIMEOUT, contains_change, git
from gastown._core.town import Town
from polecat._lifecycle.nuke import nuke
from polecat._salvage.records import expire_salvage
from polecat._sandbox.spent_branches import KEPT, delete_branch, delete_spent, spent_branches
from polecat._state.polecats import live_polecats
from polecat._state.removal_outcome import RemovalOutcome
from polecat._state.requests import open_requests
from polecat._tries.remove import clear_spent_tries
from polecat._warm.entries import cache_of, entries_in, trim


@dataclass(frozen=True)
class Collected:
    sandboxes: list[str]
    branches: list[str]
    salvage: list[str]
    set_ups: list[str]
    tries: list[str]


def collect(town: Town, rig: Rig, settings: Settings, *, dry_run: bool) -> Collected:
    """Remove the rig's finished polecats, old salvage, spent branches and cache, and pack it."""
    with reading(town) as db:
        finished = [
            polecat
            for polecat in live_polecats(db, rig.name)
            if polecat.phase in (Phase.COMPLETED, Phase.REMOVING) and not polecat.held
        ]
    for polecat in () if dry_run else finished:
        nuke(town, polecat, RemovalOutcome.FINISHED, "it had finished, and was collected")
    expired = expire_salvage(town, rig.name, settings.salvage.retention, dry_run=dry_run)
    tries = [each.request_id for each in clear_spent_tries(town, rig.name, dry_run=dry_run)]
    cache = cache_of(town, rig.name)
    set_ups = [f"{rig.name}/{each.manifest.kind}" for each in entries_in(cache)]
    if not dry_run:
        trim(cache, keep=0)
    branches = _collect_branches(town, rig, dry_run=dry_run)
    if not dry_run:
        drop_spent_pins(town, rig.name)
        prune_or_pack(town, rig.name)
    return Collected([polecat.address for polecat in finished], branches, expired, set_ups, tries)


def drop_spent_pins(town: Town, rig: str) -> None:
    """Delete the refs that keep the commits of merged tasks and requests. Others may be retried."""
    repo = town.repo(rig)
    refs = git(repo, "for-each-ref", "--format=%(refname)", "refs/gt/").split()
    refs = [ref for ref in refs if not ref.startswith(f"{KEPT}/")]
    with reading(town) as db:

        def is_spent(owner: str) -> bool:
            request = db.get(MergeRequest, owner)
            task = db.get(Task, (request and request.task_id) or owner)
            merged_request = request is not None and request.status == RequestStatus.MERGED
            return merged_request or (task is not None and task.status in HAS_LANDED)

        spent = [ref for ref in refs if is_spent(ref.rpartition("/")[2])]
    if spent:
        with repo_lock(repo):
            git(repo, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in spent))


def _collect_branches(town: Town, rig: Rig, *, dry_run: bool) -> list[str]:
    if rig.local:
        spent = (branch for branch in spent_branches(town, rig) if not branch.is_checked_out)
        return [branch.name for branch in spent if dry_run or delete_spent(town, rig, branch)]
    merged = _merged_branches(town, rig)
    return [name for name, tip in merged.items() if dry_run or _delete(town, rig, name, tip)]


def _merged_branches(town: Town, rig: Rig) -> dict[str, str]:
    """Return the tips of the origin's merged branches, of this town's removed polecats only."""
    repo = town.repo(rig.name)
    follow_source(town, rig)
    fetch(repo, "origin")
    with reading(town) as db:
        gone = Polecat.phase == Phase.REMOVED, Polecat.rig == rig.name, Task.id == Polecat.task_id
        targets = dict(db.exec(select(Polecat.branch, Task.target).where(*gone)).all())
        needed = {request.branch for request in open_requests(db, rig.name)}
        ours = targets.keys() - needed - open_targets(db, rig.name) - {rig.branch}
    listing = git(repo, "ls-remote", "--heads", "origin", timeout=NETWORK_TIMEOUT)
    tips = {
        ref.removeprefix("refs/heads/"): tip for tip, ref in map(str.split, listing.splitlines())
    }
    return {
        name: tip
        for name, tip in tips.items()
        if name in ours and contains_change(repo, target_ref(targets[name]), tip)
    }


def _delete(town: Town, rig: Rig, branch: str, tip: str) -> bool:
    deleted = delete_branch(town, rig, branch, tip)
    if deleted:
        with writing(town) as db:
            record(db, "branch_deleted", f"{branch} is on its target already", rig=rig.name)
    return deleted
