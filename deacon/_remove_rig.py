"""Removes a rig, without losing work that exists only in it."""

import shutil
import time
from collections.abc import Collection
from pathlib import Path

from sqlmodel import col, delete, select

from deacon._adopt import adopt, can_adopt, find_orphans
from deacon._schedules import records as schedules
from gastown._core.console.text import plural
from gastown._core.daemon import control
from gastown._core.daemon.identity import daemons_of
from gastown._core.errors import Conflict, Forbidden
from gastown._core.ledger.alerts import open_alerts, resolve_alert
from gastown._core.ledger.events import record
from gastown._core.settings.label_environment import forget_label_environment
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.collisions import Collision
from gastown._core.store.tables.polecats import ENDED, Salvage, Task, TaskStatus
from gastown._core.store.tables.pulls import Stage
from gastown._core.store.tables.queue import MergeRequest, QueueProgress, RequestStatus
from gastown._core.store.tables.rigs import DaemonRecord, DesiredState, Rig
from gastown._core.system.files import private_dir
from gastown._core.system.git import NETWORK_TIMEOUT, git, try_git
from gastown._core.system.mounts import refuse_mounts
from gastown._core.system.removal import discard, remove_tree
from gastown._core.town import Town
from polecat._lifecycle.detached import runs_inside
from polecat._lifecycle.nuke import nuke
from polecat._salvage.records import salvage_store, salvages_of, stored_salvages
from polecat._salvage.restore import restore
from polecat._sandbox.spent_branches import KEPT
from polecat._sandbox.task_files import clear_ended_tasks
from polecat._state.polecats import live_polecats, sandbox_of
from polecat._state.pulls import open_pulls, set_stage
from polecat._state.removal_outcome import RemovalOutcome
from polecat._state.requests import move_request, open_requests
from polecat._state.tasks import set_status
from polecat._tries.place import Try, tries_of
from polecat._tries.remove import kept_tries, remove_try
from refinery._loop.rig.cards import all_cards
from refinery._loop.rig.processes import end_detached, forget

_REASON = "its rig was removed"


def remove_rig(town: Town, rig: Rig, *, force: bool) -> Path | None:
    """Remove a rig. Return the folder that its work was exported to, if it had any."""
    orphans = _orphans(town, rig.name)
    tried = [] if force else kept_tries(town, rig.name)
    with writing(town) as db:
        if any(map(runs_inside, live_polecats(db, rig.name))):
            raise Forbidden(f"cannot remove {rig.name} from one of its polecats", "Run it outside.")
        if not force:
            _refuse_if_in_use(db, rig.name, orphans, tried)
        # A teardown command may yet unmount what is in a worktree.
        worktrees = [sandbox_of(town, polecat) for polecat in live_polecats(db, rig.name)]
        worktrees += [each.path for each in tries_of(town, rig.name)]
        _refuse_mounts(town, rig, spared=[*worktrees, town.rig_dir(rig.name) / "refinery"])
        db.need(Rig, rig.name).parked = True  # So that nothing new starts meanwhile.
    control.stop(town, daemons_of(rig.name), DesiredState.DOWN)
    end_detached(town, rig.name)
    for card in all_cards(town, rig.name):
        forget(town, card, _REASON)
    with reading(town) as db:
        polecats = live_polecats(db, rig.name)
    for polecat in polecats:
        nuke(town, polecat, RemovalOutcome.CANCELLED, _REASON)
    for each in tries_of(town, rig.name):
        remove_try(each, force=True)
    _refuse_mounts(town, rig)
    for folder in _orphans(town, rig.name):
        adopt(town, rig, folder, _REASON)
    exported = _export(town, rig.name)
    with writing(town) as db:
        _forget(db, rig.name, exported)
        requests = db.exec(select(MergeRequest.id).where(MergeRequest.rig == rig.name)).all()
    for request_id in requests:
        remove_tree(town.state / "requests" / request_id)
    discard(town.rig_dir(rig.name), spare_unreadable=True)
    remove_tree(salvage_store(town, rig.name))
    clear_ended_tasks(town)
    return exported


def _orphans(town: Town, rig: str) -> list[Path]:
    return [folder for folder in find_orphans(town, rig) if can_adopt(town, rig, folder)]


def _refuse_mounts(town: Town, rig: Rig, spared: Collection[Path] = ()) -> None:
    """Refuse if anything is mounted in the rig's folders.

    Call this while the rig is still on record, so that the command can be run again.
    """
    for folder in (town.rig_dir(rig.name), salvage_store(town, rig.name)):
        refuse_mounts(folder, spared=spared)


def _refuse_if_in_use(db: Db, rig: str, orphans: list[Path], tried: list[Try]) -> None:
    counts = {
        "polecat": len(live_polecats(db, rig)),
        "loop": len(all_cards(db.town, rig)),
        "schedule": len(schedules.schedules_of(db, rig)),
        "orphaned worktree": len(orphans),
        "`gt mq try` worktree": len(tried),
        "unlanded request": len(open_requests(db, rig)),
        "salvage": len(_salvages(db, rig)),
        "unfinished task": len(_unfinished(db, rig)),
    }
    if any(counts.values()):
        has = ", ".join(plural(count, what) for what, count in counts.items() if count)
        raise Conflict(
            f"cannot remove the rig {rig}: it has {has}",
            "With --force, their work is exported first.",
        )


def _export(town: Town, rig: str) -> Path | None:
    """Export each salvage, all other unlanded commits, and what agents left beside their sandboxes.

    Return the folder, or None if there was nothing to export.
    """
    repo = town.repo(rig)
    with reading(town) as db:
        salvages = _salvages(db, rig)
        requests = db.exec(select(MergeRequest).where(MergeRequest.rig == rig)).all()
    unlanded = [request for request in requests if request.status != RequestStatus.MERGED]
    # Agents that version 0.1 started made their branches and stashes in the rig's repository.
    stray = repo.exists() and git(repo, "for-each-ref", "refs/heads", "refs/stash", KEPT)
    beside = sorted((town.rig_dir(rig) / "polecats").glob("[!.]*"))
    beside = [path for path in beside if not path.is_dir() or any(path.glob("*"))]
    if not (salvages or unlanded or stray or beside):
        return None
    folder = private_dir(town.root / ".exports" / f"{rig}-{time.strftime('%Y%m%d-%H%M%S')}")
    for salvage in salvages:
        restore(salvage_store(town, rig), salvage.id, folder / f"{salvage.polecat}-{salvage.id}")
    if unlanded or stray:
        copy = folder / "repository.git"
        git(town.root, "clone", "--quiet", "--mirror", repo, copy, timeout=NETWORK_TIMEOUT)
        if (repo / "lfs").is_dir():  # A clone has only the pointers to these.
            shutil.copytree(repo / "lfs", copy / "lfs", dirs_exist_ok=True)
        for request in unlanded:
            git(copy, "update-ref", f"refs/heads/requests/{request.id}", request.commit)
    for path in beside:
        _stop_borrowing(path)
        shutil.move(path, private_dir(folder / "beside") / path.name)
    return folder


def _stop_borrowing(folder: Path) -> None:
    """A clone of a sandbox reads its history from the rig's repository, which is about to go."""
    for alternates in (folder / git_dir / "objects/info/alternates" for git_dir in (".git", "")):
        if not folder.is_symlink() and alternates.is_file():
            repack = ("--git-dir=.", "repack", "-a", "-d", "-q")
            if try_git(alternates.parents[2], *repack, timeout=NETWORK_TIMEOUT).ok:
                alternates.unlink()


def _forget(db: Db, rig: str, exported: Path | None) -> None:
    for task in _unfinished(db, rig):
        set_status(db, task, TaskStatus.CANCELLED, _REASON)
    for task in db.exec(select(Task).where(Task.rig == rig, Task.status != TaskStatus.MERGED)):
        task.salvage_id = task.start_commit = task.base = None
    for request in open_requests(db, rig):
        move_request(db, request, RequestStatus.REJECTED, _REASON)
    for pull in open_pulls(db, rig):
        set_stage(db, pull, Stage.CLOSED, f"{pull.url} is no longer followed: {_REASON}")
    for schedule in schedules.schedules_of(db, rig):
        schedules.forget(db, schedule)
    forget_label_environment(db.town, rig)
    for alert in open_alerts(db):
        if alert.rig == rig:
            resolve_alert(db, alert.key)
    addresses = [daemon.address for daemon in daemons_of(rig)]
    db.exec(delete(DaemonRecord).where(col(DaemonRecord.address).in_(addresses)))
    db.exec(delete(Salvage).where(col(Salvage.rig) == rig))
    db.exec(delete(Collision).where(col(Collision.rig) == rig))
    db.exec(delete(QueueProgress).where(col(QueueProgress.rig) == rig))
    db.delete(db.need(Rig, rig))
    kept = f"its work was exported to {exported}" if exported else "it held no work"
    record(db, "rig_removed", kept, rig=rig)


def _salvages(db: Db, rig: str) -> list[Salvage]:
    """Include those on the disk that a restored database has forgotten."""
    rows = {row.id: row for row in salvages_of(db, rig)}
    return [*rows.values(), *(each for each in stored_salvages(db.town, rows) if each.rig == rig)]


def _unfinished(db: Db, rig: str) -> list[Task]:
    return list(db.exec(select(Task).where(Task.rig == rig, col(Task.status).not_in(ENDED))))
