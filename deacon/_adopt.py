"""Finds the sandboxes and repositories of a rig that belong to no polecat, and salvages them."""

import os
import time
from pathlib import Path

from gastown._core.caller import Author
from gastown._core.errors import Conflict
from gastown._core.rigs.borrowers import polecat_repos
from gastown._core.rigs.repo import known_target
from gastown._core.rigs.slots import free_slot
from gastown._core.store.session import reading, writing
from gastown._core.store.tables import new_id
from gastown._core.store.tables.polecats import Phase, Polecat, Task, TaskStatus, WatchRecord
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.clock import boot_id
from gastown._core.system.git import current_branch
from gastown._core.system.processes import working_in
from gastown._core.town import Town
from polecat._lifecycle.nuke import nuke
from polecat._lifecycle.remove import mark_for_removal
from polecat._salvage.files import is_folder
from polecat._salvage.reading.worktrees import further_worktrees
from polecat._state.polecats import live_polecats, polecat_named
from polecat._state.removal_outcome import RemovalOutcome
from polecat._state.tasks import TASK_PREFIX


def find_orphans(town: Town, rig: str) -> list[Path]:
    """List the sandbox of each name that is taken on the disk, but by no live polecat.

    Of some, only the repository is left. The disk is read first: a polecat is on record before it
    has a folder, so one that starts meanwhile is never taken for an orphan.
    """
    folders = set(filter(is_folder, (town.rig_dir(rig) / "polecats").glob("[!.]*")))
    for repo in filter(is_folder, polecat_repos(town, rig)):
        sandbox = town.sandbox(rig, repo.stem)
        # A worktree that an agent made beside its sandbox goes with that agent's repository.
        folders -= {each.folder for each in further_worktrees(repo, sandbox) if each.is_there}
        folders.add(sandbox)
    with reading(town) as db:
        names = {polecat.name for polecat in live_polecats(db, rig)}
    return sorted(folder for folder in folders if folder.name not in names)


def can_adopt(town: Town, rig: str, folder: Path) -> bool:
    return (folder / ".git").is_file() or town.polecat_repo(rig, folder.name).exists()


def adopt(town: Town, rig: Rig, folder: Path, reason: str) -> str:
    """Salvage and remove an orphan, and say what became of it.

    It is first recorded as a polecat's, so that it is removed by the same code as any sandbox.
    """
    if users := working_in(folder):
        raise Conflict(f"process {users[0]} is working in it", "Leave that folder, and try again.")
    spawn_id = os.urandom(8).hex()
    branch = current_branch(folder) if (folder / ".git").is_file() else None
    task = Task(
        id=new_id(TASK_PREFIX),
        rig=rig.name,
        status=TaskStatus.CANCELLED,
        author=Author.GT,
        agent="",
        reason=reason,
        text=f"Finish the work that was found in the orphaned worktree {folder.name}.",
        target=rig.branch,
    )
    base = known_target(town, rig, task.target)
    with writing(town) as db:
        taken = {polecat.branch for polecat in live_polecats(db, rig.name)}
        if polecat_named(db, rig.name, folder.name):
            return f"{folder.name} has an owner now"
        # In a shared repository, removal deletes the branch, which must be nobody else's.
        is_its_own = town.polecat_repo(rig.name, folder.name).exists() or (
            str(branch).startswith(f"polecat/{folder.name}/") and branch not in taken
        )
        polecat = Polecat(
            id=spawn_id,
            rig=rig.name,
            name=folder.name,
            task_id=task.id,
            agent="",
            branch=branch if branch and is_its_own else f"polecat/orphan/{spawn_id}",
            slot=free_slot(db),
            phase=Phase.RUNNING,
            base=base,
            launches=1,
        )
        watch = WatchRecord(spawn_id=spawn_id, boot=boot_id(), seen_at=time.monotonic())
        db.add_all([task, polecat, watch])
        mark_for_removal(db, polecat, RemovalOutcome.CANCELLED, reason)
    kept = nuke(town, polecat, RemovalOutcome.CANCELLED, reason).salvage_id
    return f"removed {folder}" + (f"; its work is in {kept}" if kept else ", which had no work")
