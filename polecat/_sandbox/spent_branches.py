"""Takes the branches of ended tasks out of the person's checkout, and keeps their commits."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from gastown._core.ledger.events import record
from gastown._core.rigs.private_repo import bring_in
from gastown._core.rigs.pushing import push_options
from gastown._core.rigs.repo import follow_source, pin, target_ref
from gastown._core.rigs.targets.lost import open_targets
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import ENDED, Phase, Polecat, Task
from gastown._core.store.tables.queue import OPEN, MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import NETWORK_TIMEOUT, git, is_ancestor, try_git
from gastown._core.town import Town

KEPT = "refs/gt/kept"
"""Under this, by its name, is each deleted branch whose commit has not merged. None expires."""


@dataclass(frozen=True)
class SpentBranch:
    name: str
    tip: str
    polecat: Polecat
    target: str
    has_merged: bool
    """A request for this very commit has, perhaps as a squash."""
    is_checked_out: bool


def keep_commit(repo: Path, branch: str, commit: str) -> None:
    pin(repo, f"kept/{branch}", commit)


def command_to_restore(town: Town, rig: str, branch: str) -> str:
    """The new branch has only the last part of the name, or it would be deleted again."""
    refspec = f"{KEPT}/{branch}:{branch.rpartition('/')[2]}"
    return shlex.join(["git", "fetch", str(town.repo(rig)), refspec])


def endings(db: Db, rig: str) -> object:
    """Return a value that changes whenever another of the rig's branches may be spent."""
    return tuple(db.exec(select(func.count(), func.max(Task.updated_at)).where(*_ended(rig))).one())


def spent_branches(town: Town, rig: Rig) -> list[SpentBranch]:
    """Find a local rig's branches whose tasks have ended, and that are where gt left them."""
    fields = "--format=%(refname:lstrip=2) %(objectname) %(if)%(worktreepath)%(then)out%(end)"
    listing = git(Path(rig.url), "for-each-ref", fields, "refs/heads")
    tips = {name: rest for name, *rest in (line.split(" ") for line in listing.split("\n"))}
    found = []
    with reading(town) as db:
        names = tips.keys() - open_targets(db, rig.name) - {rig.branch}
        query = select(Polecat, Task).where(*_ended(rig.name), col(Polecat.branch).in_(names))
        for polecat, task in db.exec(query).all():
            tip, *out = tips[polecat.branch]
            same = MergeRequest.rig == rig.name, MergeRequest.branch == polecat.branch
            requests = db.exec(select(MergeRequest).where(*same)).all()
            ours = {polecat.pushed_tip, task.start_commit}
            ours |= {commit for each in requests for commit in (each.commit, each.submitted_commit)}
            if tip in ours and not any(each.status in OPEN for each in requests):
                merged = any(r.status == RequestStatus.MERGED and r.commit == tip for r in requests)
                found.append(
                    SpentBranch(polecat.branch, tip, polecat, task.target, merged, any(out))
                )
    return found


def delete_spent(town: Town, rig: Rig, branch: SpentBranch) -> bool:
    """Delete it, having pinned its commit unless that has merged. Return whether it went."""
    if branch.is_checked_out:
        return False
    follow_source(town, rig)
    repo, reason = town.repo(rig.name), f"{branch.name} has merged"
    if not (branch.has_merged or is_ancestor(repo, branch.tip, target_ref(branch.target))):
        bring_in(repo, Path(rig.url), branch.tip)
        keep_commit(repo, branch.name, branch.tip)
        reason = f"{branch.name} did not merge, and its commit is kept"
    deleted = delete_branch(town, rig, branch.name, branch.tip)
    if deleted:
        with writing(town) as db:
            record(db, "branch_deleted", reason, branch.polecat)
    return deleted


def delete_branch(town: Town, rig: Rig, branch: str, tip: str) -> bool:
    """Delete a branch at the origin unless it has moved from `tip`. Return True if deleted."""
    ref = f"refs/heads/{branch}"
    args = ("push", *push_options(rig), f"--force-with-lease={ref}:{tip}", "origin", f":{ref}")
    return try_git(town.repo(rig.name), *args, timeout=NETWORK_TIMEOUT).ok


def _ended(rig: str) -> tuple[ColumnElement[bool], ...]:
    return (
        col(Polecat.rig) == rig,
        col(Polecat.phase) == Phase.REMOVED,
        col(Task.id) == Polecat.task_id,
        col(Task.status).in_(ENDED),
    )
