"""Points a rig at another source or branch, together with its unfinished work.

Everything is checked first, and then one transaction makes the change. The repositories follow it,
and if this process is killed before they do, the next fetch sees to that.
"""

import shlex
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import col, select

from gastown._core.console.text import did_you_mean
from gastown._core.errors import Conflict, GtError, NotFound
from gastown._core.ledger.alerts import resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.rigs.create import locate_source
from gastown._core.rigs.lookup import rig_named
from gastown._core.rigs.private_repo import make_private_repo
from gastown._core.rigs.pushing import protect_checkout, unprotect_checkout
from gastown._core.rigs.repo import fetch, fetch_target, follow_source, target_ref
from gastown._core.rigs.targets.lost import (
    alert_prefix,
    lost_source,
    open_targets,
    review_targets,
    successor,
)
from gastown._core.rigs.targets.source import branches_at, has_history_of, is_gone, is_path
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import ENDED, FINAL, Task
from gastown._core.store.tables.queue import OPEN, MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import locked
from gastown._core.system.git import NETWORK_TIMEOUT, resolve_commit, try_git
from gastown._core.town import Town
from polecat._slinging.target import branch_named
from polecat._state.polecats import live_polecats, target_of
from polecat._state.requests import move_request


@dataclass(frozen=True)
class Repointed:
    rig: Rig
    moved: list[str]
    """The ids of the open tasks and requests that have another target."""
    warnings: list[str]


def set_rig(
    town: Town, name: str, source: str | None, branch: str | None, retarget: Mapping[str, str]
) -> Repointed:
    """`retarget` maps old targets to new ones. A new `branch` takes the work of the old one."""
    env = town.caller.env
    with locked(town.lock_file("rigs"), wait=NETWORK_TIMEOUT, what="the list of rigs"):
        rig = rig_named(town, name)
        follow_source(town, rig)
        url, local = (rig.url, rig.local) if source is None else _locate(town, rig, source)
        if source is None and is_gone(rig):
            raise lost_source(town, rig)
        branches = branches_at(town.repo(rig.name), url, env)
        moves = _moves(town, rig, branch, retarget)
        new_branch = rig.branch if branch is None else branch_named(branch)
        if url != rig.url:
            _check_same_project(town, rig, url, branches)
        for wanted in [*moves.values(), *([] if source is None else [new_branch])]:
            _check_has_branch(town, rig, url, wanted, branches)
        for old, new in moves.items() if url == rig.url else ():
            _check_work_fits(town, rig, old, new)
        with writing(town) as db:
            rig = db.need(Rig, rig.name)
            _follow_checkout(db, rig, url, local)
            rig.source_changed |= url != rig.url
            rig.url, rig.local, rig.branch = url, local, new_branch
            moved = _move_work(db, rig, moves, branches)
            _resolve_mended(db, rig, branches)
            record(
                db, "rig_set", f"its work lands on {rig.branch} in {url}", rig=rig.name, moves=moves
            )
            db.to_wake |= {f"{rig.name}/witness", f"{rig.name}/refinery"}
        follow_source(town, rig)
        _protect_new_targets(town, rig)
    with suppress(GtError):  # Whoever needs the branch fetches it again.
        fetch_target(town, rig, rig.branch, env)
    warnings = [f"Warning: {lost.cause}. {lost.hint}" for lost in review_targets(town, rig, env)]
    warnings += [
        f"Warning: check that the base of {row.pull_request} is {row.target}."
        for row in moved
        if isinstance(row, MergeRequest) and row.pull_request and not row.checks
    ]
    return Repointed(rig, [row.id for row in moved], warnings)


def _locate(town: Town, rig: Rig, source: str) -> tuple[str, bool]:
    url, local = locate_source(source, town.caller.folder, f"point {rig.name} at")
    if is_path(url) and Path(url).is_relative_to(town.rig_dir(rig.name)):
        raise GtError(
            f"cannot point {rig.name} at {url}: it is part of the rig itself",
            "Give the path of your checkout, or the URL that you would clone.",
        )
    return url, local


def _moves(town: Town, rig: Rig, branch: str | None, retarget: Mapping[str, str]) -> dict[str, str]:
    moves = {} if branch is None else {rig.branch: branch_named(branch)}
    for old, new in retarget.items():
        with reading(town) as db:
            if not _unmerged(db, rig, branch_named(old)):
                in_use = ", ".join(sorted(open_targets(db, rig.name))) or "none"
                raise NotFound(
                    f"cannot retarget '{old}': no work in {rig.name} is to land there",
                    f"The targets of its open work: {in_use}.",
                )
        moves[branch_named(old)] = branch_named(new)
    return moves


def _check_has_branch(
    town: Town, rig: Rig, url: str, branch: str, branches: Mapping[str, str]
) -> None:
    if branch in branches:
        return
    hint = f"{did_you_mean(branch, branches)}Its branches: {', '.join(list(branches)[:8])}."
    if branch == rig.branch:
        instead = successor(town, rig, url, branch, branches, town.caller.env)
        hint = f"Name another, as with `--branch {shlex.quote(instead)}`."
    raise NotFound(f"cannot point {rig.name} at '{branch}': {url} has no such branch", hint)


def _check_same_project(town: Town, rig: Rig, url: str, branches: Mapping[str, str]) -> None:
    repo = town.repo(rig.name)
    if is_path(url) and Path(url).is_dir() and has_history_of(repo, Path(url)):
        return
    # Fetched aside, so that nothing of another project ever gets into the rig's repository.
    with tempfile.TemporaryDirectory(prefix="gt-", suffix=".git") as folder:
        make_private_repo(repo, scratch := Path(folder))
        if branches:
            fetch(scratch, url, "+refs/heads/*:refs/heads/*", env=town.caller.env)
        theirs = try_git(scratch, "rev-list", "--count", "--branches").text
        new = try_git(scratch, "rev-list", "--count", "--branches", "--not", "--remotes").text
    if theirs == new:
        raise Conflict(
            f"cannot point {rig.name} at {url}: it shares no history with the rig",
            "Check the address. Another project needs a rig of its own: see `gt rig add`.",
        )


def _check_work_fits(town: Town, rig: Rig, old: str, new: str) -> None:
    """Refuse to move open work to a branch that it could never be merged into."""
    repo, tip = town.repo(rig.name), fetch_target(town, rig, new, town.caller.env)
    with reading(town) as db:
        in_use = old in open_targets(db, rig.name)
    was = resolve_commit(repo, target_ref(old))
    if in_use and was and not try_git(repo, "merge-base", was, tip).ok:
        raise Conflict(
            f"cannot move the work on {old} to {new}: they share no history",
            "Let that work land, or cancel it, first. `gt status` lists it.",
        )


def _unmerged(db: Db, rig: Rig, target: str) -> list[Task | MergeRequest]:
    """Return what may yet land on a target. What has failed counts, since it can be retried."""
    tasks = select(Task).where(Task.rig == rig.name, col(Task.status).not_in(FINAL))
    requests = select(MergeRequest).where(
        MergeRequest.rig == rig.name, MergeRequest.status != RequestStatus.MERGED
    )
    return [
        *db.exec(tasks.where(Task.target == target)),
        *db.exec(requests.where(MergeRequest.target == target)),
    ]


def _follow_checkout(db: Db, rig: Rig, url: str, local: bool) -> None:
    """Keep track of the checkout whose hooks and filters apply to the rig's work."""
    if rig.local and local:
        slung_there = Task.rig == rig.name, Task.checkout == rig.url
        for task in db.exec(select(Task).where(*slung_there)).all():
            task.checkout = url
    elif rig.local and not is_gone(rig):
        rig.checkout = rig.url


def _move_work(
    db: Db, rig: Rig, moves: Mapping[str, str], branches: Mapping[str, str]
) -> list[Task | MergeRequest]:
    """Give the work its new targets, and return what of it is open."""
    rows = [row for old, new in moves.items() if old != new for row in _unmerged(db, rig, old)]
    for row in rows:
        row.target = moves[row.target]
        held = isinstance(row, MergeRequest) and row.status == RequestStatus.HELD and row
        if (
            held
            and (held.waits_for or not held.pull_request)
            and held.onto != branches[held.target]
        ):
            # What the person is asked to approve was found on the other branch.
            move_request(db, held, RequestStatus.QUEUED, f"its target became {held.target}")
    return [r for r in rows if (r.status not in ENDED if isinstance(r, Task) else r.status in OPEN)]


def _protect_new_targets(town: Town, rig: Rig) -> None:
    """Keep the agents that are at work from pushing to their new targets themselves."""
    with reading(town) as db:
        polecats = live_polecats(db, rig.name)
    for polecat in polecats:
        # It may have no repository of its own, or be removed meanwhile.
        with suppress(GtError, OSError):
            repo = town.polecat_repo(rig.name, polecat.name)
            unprotect_checkout(repo, rig)
            protect_checkout(repo, rig, target_of(town, polecat), polecat.branch)


def _resolve_mended(db: Db, rig: Rig, branches: Mapping[str, str]) -> None:
    prefix, lost = alert_prefix(rig.name), {rig.branch, *open_targets(db, rig.name)} - set(branches)
    resolve_alerts(db, prefix, but={prefix + branch for branch in lost})
