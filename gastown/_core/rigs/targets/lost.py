"""Finds the targets that are gone from a rig's source, or gone with it, and how to mend that.

Each has one alert, which whoever looks at the source raises or resolves. While it is open, no task
with that target starts.
"""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sqlmodel import col, select

from gastown._core.errors import GtError
from gastown._core.ledger.alerts import AlertSpec, open_alerts, raise_alert, resolve_alert
from gastown._core.rigs.repo import target_ref
from gastown._core.rigs.targets.source import (
    Unreachable,
    branches_at,
    has_history_of,
    head_at,
    is_gone,
    is_path,
    plainly_has,
)
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import ENDED, Task, TaskStatus
from gastown._core.store.tables.queue import OPEN, MergeRequest
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import checkout_root, common_dir, resolve_commit, try_git
from gastown._core.town import Town

_NEIGHBOURS_TRIED = 5
_Env = Mapping[str, str] | None


class LostTarget(GtError):
    """Nothing can land on `branch`. Without a branch, the whole source is gone."""

    def __init__(self, rig: Rig, branch: str | None, cause: str, when: str, *flags: str) -> None:
        self.branch, self.cause = branch, cause
        self.command = shlex.join(["gt", "rig", "set", rig.name, *flags])
        super().__init__(f"cannot land work in {rig.name}: {cause}", f"{when} `{self.command}`.")
        text = f"{self.hint}\nThe work waits until then, and no attempt is spent."
        subject = f"Work in {rig.name} cannot land: {cause}"
        self.alert = AlertSpec(alert_prefix(rig.name) + (branch or ""), subject, text, self.command)


def alert_prefix(rig: str) -> str:
    """Return how the keys of the rig's alerts start. The target's name follows."""
    return f"target:{rig}:"


def open_targets(db: Db, rig: str) -> set[str]:
    """Return the targets of the rig's unfinished tasks and requests."""
    under_way = col(Task.status).in_(set(TaskStatus) - set(ENDED)), Task.rig == rig
    waiting = col(MergeRequest.status).in_(OPEN), MergeRequest.rig == rig
    return {
        *db.exec(select(Task.target).distinct().where(*under_way)),
        *db.exec(select(MergeRequest.target).distinct().where(*waiting)),
    }


def find_lost(
    town: Town, rig: Rig, env: _Env, branches: Mapping[str, str] | None = None
) -> list[LostTarget]:
    """Check the rig's branch and the targets of its open work. This may raise `Unreachable`.

    `branches` are the source's, if the caller has them already.
    """
    if is_gone(rig):
        return [lost_source(town, rig)]
    with reading(town) as db:
        # The forge says what becomes of a branch that work is stacked on.
        stacked = select(Task.target).where(Task.rig == rig.name, col(Task.stacked_on).is_not(None))
        targets = sorted({rig.branch, *open_targets(db, rig.name).difference(db.exec(stacked))})
    if branches is None:
        if is_path(rig.url) and all(plainly_has(rig, target) for target in targets):
            return []
        branches = branches_at(town.repo(rig.name), rig.url, env)
    return [lost_branch(town, rig, t, branches, env) for t in targets if t not in branches]


def report_lost(town: Town, rig: Rig, lost: Sequence[LostTarget]) -> None:
    """Make the rig's open alerts be those of `lost`. This writes only if they are not."""
    wanted = {fault.alert.key: fault.alert.subject for fault in lost}
    with reading(town) as db:
        if lost_alerts(db, rig.name) == wanted:
            return
    with writing(town) as db:
        now = db.need(Rig, rig.name)
        if (now.url, now.branch) != (rig.url, rig.branch):
            return
        for key, subject in lost_alerts(db, rig.name).items():
            if wanted.get(key) != subject:
                resolve_alert(db, key)
                db.to_wake |= {f"{rig.name}/witness", f"{rig.name}/refinery"}
        for fault in lost:
            raise_alert(db, fault.alert, rig=rig.name)


def review_targets(town: Town, rig: Rig, env: _Env) -> list[LostTarget]:
    """Find and report what is lost. A source that does not answer leaves the alerts as they are."""
    try:
        lost = find_lost(town, rig, env)
    except Unreachable:
        return []
    report_lost(town, rig, lost)
    return lost


def lost_alerts(db: Db, rig: str) -> dict[str, str]:
    """Return the subject of each of the rig's open alerts, by key."""
    return {a.key: a.subject for a in open_alerts(db) if a.key.startswith(alert_prefix(rig))}


def lost_source(town: Town, rig: Rig) -> LostTarget:
    cause = f"its {'checkout' if rig.local else 'origin'} {rig.url} is gone"
    if not (found := _new_place(town, rig)):
        return LostTarget(rig, None, cause, "If it has moved, run", "--url", "NEW_PATH")
    flags = ["--url", str(found)]
    with suppress(Unreachable):
        branches = branches_at(town.repo(rig.name), str(found), None)
        if rig.branch not in branches:
            flags += ["--branch", successor(town, rig, str(found), rig.branch, branches, None)]
    return LostTarget(rig, None, cause, f"If it has moved to {found}, run", *flags)


def lost_branch(
    town: Town, rig: Rig, branch: str, branches: Mapping[str, str], env: _Env
) -> LostTarget:
    instead = successor(town, rig, rig.url, branch, branches, env)
    flags = ("--branch", instead) if branch == rig.branch else ("--retarget", branch, instead)
    cause = f"{rig.url} has no branch {branch}"
    return LostTarget(rig, branch, cause, f"Bring it back, or land on {instead} with", *flags)


def successor(
    town: Town, rig: Rig, url: str, branch: str, branches: Mapping[str, str], env: _Env
) -> str:
    """Guess what a branch that `url` lacks was renamed to, or else where its work should go."""
    repo, head = town.repo(rig.name), None
    with suppress(Unreachable):
        head = head_at(repo, url, env)
    if is_path(url) and Path(url, ".git").exists():
        # Each rename is in a checkout's reflog. The branch that it is on may be any feature's.
        renamed = f"--grep-reflog=Branch: renamed refs/heads/{branch} to "
        log = try_git(
            Path(url), "log", "--walk-reflogs", "--branches", "-F", renamed, "--format=%gD"
        )
        guesses = [
            entry.partition("@{")[0].removeprefix("refs/heads/") for entry in log.text.split()
        ]
        guesses += [rig.branch, "main", "master", head or ""]
    else:
        last = resolve_commit(repo, target_ref(branch))
        same = sorted(
            (name for name in branches if branches[name] == last), key=lambda n: n != head
        )
        guesses = [name for name in same if not resolve_commit(repo, target_ref(name))]
        guesses += [rig.branch, head or "", *same, "main", "master"]
    guesses += list(branches) if len(branches) == 1 else []
    return next((name for name in guesses if name in branches), "BRANCH")


def _new_place(town: Town, rig: Rig) -> Path | None:
    """Look for a source that is gone: where the caller is, and then beside where it was."""
    repo, old = town.repo(rig.name), Path(rig.url)
    here = checkout_root(town.caller.folder) if rig.local else None
    if here and not here.is_relative_to(town.root) and has_history_of(repo, here):
        main = common_dir(here)
        return main.parent if main.name == ".git" else here
    with suppress(OSError):
        beside = [mark.parent for mark in old.parent.glob("*/.git" if rig.local else "*/HEAD")]
        # Renaming a folder sets its ctime.
        beside.sort(key=lambda folder: -folder.stat().st_ctime)
        return next((f for f in beside[:_NEIGHBOURS_TRIED] if has_history_of(repo, f)), None)
    return None
