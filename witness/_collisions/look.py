"""One look at a rig's running polecats: find what conflicts, store that, and tell the agents."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import col, delete, select

from gastown._core.console.text import storable
from gastown._core.errors import GtError
from gastown._core.rigs.repo import fetch_target, target_ref
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.collisions import Collision
from gastown._core.store.tables.polecats import Phase, Polecat, Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import read_ref
from gastown._core.system.git_folders import git_folders
from gastown._core.town import Town
from polecat._state.polecats import repo_of
from witness._collisions.find import Branch, Finder
from witness._collisions.tell import update_messages
from witness._collisions.trial import trial_in

Refs = dict[tuple[Path, str], str]
"""The commits of some refs, by repository and name."""
_MOST_FILES = 100


@dataclass(frozen=True)
class Outcome:
    refs: Refs
    """Those whose move would outdate what was found: the targets, and branches that conflict."""
    is_complete: bool
    """False if there were too many branches to try in one look."""
    wants_repeat: bool
    """Look again even if nothing moves, as when an agent could not be told just now."""


def look(town: Town, rig_name: str, settings: Settings, finder: Finder) -> Outcome:
    running = select(Polecat, Task.target).where(
        Polecat.phase == Phase.RUNNING, Polecat.rig == rig_name, Task.id == Polecat.task_id
    )
    with reading(town) as db:
        rig, rows = db.need(Rig, rig_name), db.exec(running).all()
    refs: Refs = {}
    tips: dict[str, str] = {}
    branches, names = [], {}
    for polecat, target in rows:
        repo, names[polecat.id] = repo_of(town, polecat), f"refs/heads/{polecat.branch}"
        if (tip := read_ref(repo, names[polecat.id])) in ("", polecat.base):
            continue
        if target not in tips:
            refs |= _follow_target(town, rig, target)
            tips[target] = refs[town.repo(rig_name), target_ref(target)]
        if tips[target]:
            branches.append(Branch(polecat.id, repo, tip, polecat.base, target, tips[target]))
    with trial_in(town.repo(rig_name)) as trial:
        is_complete = finder.try_target(trial, branches)
        clashes = finder.try_pairs(trial)
    behind = [found for found in finder.findings.values() if found.conflicts]
    collisions = [_row(rig_name, found.branch, None, found.conflicts) for found in behind]
    collisions += [_row(rig_name, each.one, each.other.spawn_id, each.files) for each in clashes]
    _store(town, rig_name, collisions)
    wants_repeat = update_messages(town, rig_name, settings, behind, set(branches))
    involved = [found.branch for found in behind]
    involved += [branch for each in clashes for branch in (each.one, each.other)]
    refs |= {(each.repo, names[each.spawn_id]): each.tip for each in involved}
    return Outcome(refs, is_complete, wants_repeat)


def _follow_target(town: Town, rig: Rig, target: str) -> Refs:
    """Read the target's ref. No remote is asked, but the person's checkout is, if it has moved."""
    ours, refs = (town.repo(rig.name), target_ref(target)), {}
    if rig.local:
        with suppress(GtError, OSError):
            theirs = git_folders(Path(rig.url)).common, f"refs/heads/{target}"
            refs[theirs] = read_ref(*theirs)
            if refs[theirs] not in ("", read_ref(*ours)):
                fetch_target(town, rig, target)
    return refs | {ours: read_ref(*ours)}


def _row(rig: str, branch: Branch, other: str | None, files: Sequence[str]) -> Collision:
    return Collision(
        rig=rig,
        spawn_id=branch.spawn_id,
        other_spawn_id=other,
        target=branch.target,
        files=[storable(name) for name in files[:_MOST_FILES]],
    )


def _store(town: Town, rig: str, collisions: Sequence[Collision]) -> None:
    def facts(rows: Sequence[Collision]) -> set[tuple[str | None, ...]]:
        return {(row.spawn_id, row.other_spawn_id, row.target, *row.files) for row in rows}

    with reading(town) as db:
        if facts(db.exec(select(Collision).where(Collision.rig == rig)).all()) == facts(collisions):
            return
    with writing(town) as db:
        db.exec(delete(Collision).where(col(Collision.rig) == rig))
        for row in collisions:
            db.add(row)
