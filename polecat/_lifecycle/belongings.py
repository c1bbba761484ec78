"""What is a polecat's on the disk: its sandbox, its repository and the worktrees that it added."""

import os
from contextlib import suppress
from pathlib import Path

from gastown._core.errors import GtError
from gastown._core.rigs.repo import fetch, forget_worktree, repo_lock
from gastown._core.settings.schema.salvage import SalvageSettings
from gastown._core.store.tables.polecats import Polecat
from gastown._core.system.git import git, read_ref
from gastown._core.system.mounts import refuse_mounts
from gastown._core.system.removal import discard, move_aside
from gastown._core.town import Town
from polecat._lifecycle.launch import git_environment
from polecat._salvage.files import is_folder
from polecat._salvage.reading.ignored import TOO_LARGE
from polecat._salvage.reading.source import Source, find_source
from polecat._salvage.reading.worktrees import further_worktrees
from polecat._salvage.records import salvage_store
from polecat._salvage.save import release_stashes
from polecat._salvage.state import surveyed
from polecat._state.polecats import sandbox_of
from polecat._warm.entries import cache_of
from polecat._warm.spent import put_off_packages


def source_of(town: Town, polecat: Polecat) -> Source:
    private, sandbox = town.polecat_repo(polecat.rig, polecat.name), sandbox_of(town, polecat)
    return find_source(town.repo(polecat.rig), private, sandbox, polecat.branch, polecat.base)


def confirm_push(town: Town, polecat: Polecat) -> str | None:
    """If the agent seems to have pushed its branch itself, have the rig ask the real origin.

    Return the commit that it pushed, if the branch is there.
    """
    rig_repo, ref = town.repo(polecat.rig), f"refs/remotes/origin/{polecat.branch}"
    claimed = read_ref(town.polecat_repo(polecat.rig, polecat.name), ref)
    if claimed and claimed != read_ref(rig_repo, ref):
        with suppress(GtError):  # The commits then count as unpushed, and are salvaged.
            env = git_environment(town, polecat)
            fetch(rig_repo, "origin", f"+refs/heads/{polecat.branch}:{ref}", env=env)
    return claimed if claimed and claimed == read_ref(rig_repo, ref) else None


def delete_belongings(town: Town, polecat: Polecat, settings: SalvageSettings) -> dict[Path, str]:
    """Delete it all, once it is salvaged. Return each worktree that stays, with the reason.

    Each folder is first moved aside, so that nothing half deleted is ever taken for work. The
    repository goes last, since it has the list of the worktrees.
    """
    source, repo = source_of(town, polecat), town.polecat_repo(polecat.rig, polecat.name)
    staying = _delete_worktrees(town, polecat, source, settings) if is_folder(repo) else {}
    sandbox = _moved_aside(source.sandbox, polecat)
    if not os.path.lexists(repo):
        _leave_shared_repo(town, polecat)
    discard(_moved_aside(repo, polecat))
    put_off_packages(sandbox, cache_of(town, polecat.rig))
    discard(sandbox, spare_unreadable=True)
    return staying


def _moved_aside(folder: Path, polecat: Polecat) -> Path:
    aside = _aside_of(folder, polecat)
    if os.path.lexists(folder):
        discard(aside, spare_unreadable=True)
        move_aside(folder, aside)
    return aside


def _aside_of(folder: Path, polecat: Polecat) -> Path:
    suffix = "" if folder.name == polecat.name else f"-{folder.name[:32]}"
    return folder.with_name(f".removing-{polecat.id}{suffix}")


def _delete_worktrees(
    town: Town, polecat: Polecat, source: Source, settings: SalvageSettings
) -> dict[Path, str]:
    further, staying = further_worktrees(source.repo, source.sandbox), {}
    outer = [source.sandbox, *(each.folder for each in further if each.is_there)]
    for _, folder, is_there in further:
        if any(parent in outer for parent in folder.parents):
            continue
        try:
            if not is_there:  # A removal that was killed may have moved it aside.
                discard(_aside_of(folder, polecat), spare_unreadable=True)
            elif reason := _reason_to_stay(town, source, folder, settings):
                staying[folder] = reason
            else:
                refuse_mounts(folder)
                discard(_moved_aside(folder, polecat), spare_unreadable=True)
        except (GtError, OSError) as error:
            staying[folder] = error.message if isinstance(error, GtError) else str(error)
    return staying


def _reason_to_stay(town: Town, source: Source, folder: Path, settings: SalvageSettings) -> str:
    """Outside the town, delete only what is surely the agent's and can all be had back."""
    if folder.is_relative_to(town.root):
        return ""
    if Path.home().resolve().is_relative_to(folder):
        return "it holds the home folder"
    if checkout := next(filter(_is_checkout, folder.parents), None):
        return f"it is inside the checkout {checkout}"
    with surveyed(source, settings) as found:
        inside = (each for each in found.worktrees.values() if each.sandbox.is_relative_to(folder))
        if any(TOO_LARGE in each.ignored.dropped.values() for each in inside):
            return "it has ignored files that were too large to salvage"
    return ""


def _is_checkout(folder: Path) -> bool:
    """Codex's sandbox can leave an empty `.git` in a folder such as /tmp."""
    with suppress(OSError):
        return any((folder / ".git").iterdir())
    return os.path.lexists(folder / ".git")


def _leave_shared_repo(town: Town, polecat: Polecat) -> None:
    repo = town.repo(polecat.rig)
    forget_worktree(repo, sandbox_of(town, polecat))
    with repo_lock(repo):
        (repo / "refs" / "heads" / f"{polecat.branch}.lock").unlink(missing_ok=True)
        git(repo, "update-ref", "-d", f"refs/heads/{polecat.branch}")
    if polecat.salvaged and polecat.salvage_id:
        release_stashes(repo, salvage_store(town, polecat.rig), polecat.salvage_id)
