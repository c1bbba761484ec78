"""Tells a request's own commits from those that nobody asked to land with them."""

from dataclasses import dataclass

from sqlmodel import select

from gastown._core.rigs.repo import target_ref
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.town import Town
from polecat._provenance.commits import Commit, list_commits, look_up, originals_of, reflog
from polecat._state.requests import requests_of, task_of


@dataclass(frozen=True)
class Sorted:
    """The commits that merging a request would add to the target, oldest first."""

    own: list[Commit]
    """Its task's work, and whatever else the person asked for."""
    foreign: dict[Commit, str]
    """The others, each with where it came from."""
    has_dropped: bool
    """Some of the others were once on its target, and are not now."""
    stack_below: frozenset[str] = frozenset()
    """Those, if its task is or was stacked. They are left out without asking anyone."""


def sort_commits(town: Town, request: MergeRequest, target: str) -> Sorted:
    """Sort the commits of a request, which must be in the rig's repository."""
    repo = town.repo(request.rig)
    with reading(town) as db:
        task = task_of(db, request)
        attempts = [*requests_of(db, task.id), request] if task else [request]
        started_at = _targets_started_from(db, task)
        asked = {commit for each in [*attempts, *_continued(db, task)] for commit in each.asked}
    commits = list_commits(repo, [request.commit], [target])

    def among(ids: set[str]) -> dict[str, str]:
        return originals_of(commits, look_up(repo, ids, target))

    def in_history_of(tips: set[str]) -> dict[str, str]:
        return originals_of(commits, list_commits(repo, tips - {target}, [target]))

    bases = task.former_bases if task else []
    # A task may have been given another target since it started.
    dropped = dict.fromkeys(in_history_of({*started_at, *bases}), "from where the task started")
    former_tips = {tip for tip, _ in reflog(repo, target_ref(request.target))}
    dropped |= dict.fromkeys(in_history_of(former_tips), f"taken off {request.target}")
    sources: dict[str, str] = {}
    if task and task.base:
        sources |= dict.fromkeys(in_history_of({task.base}), "from where the task started")
    borrowed = {commit: name for each in attempts for commit, name in each.borrowed.items()}
    sources |= {commit: f"from {borrowed[first]}" for commit, first in among({*borrowed}).items()}
    for commit in among({*task.asked}) if task else ():
        sources.pop(commit, None)
    # What was asked for at the sling may have been pushed and purged since.
    sources |= dropped
    for commit in among(asked):
        sources.pop(commit, None)
    return Sorted(
        own=[commit for commit in commits if commit.id not in sources],
        foreign={commit: sources[commit.id] for commit in commits if commit.id in sources},
        has_dropped=not sources.keys().isdisjoint(dropped),
        stack_below=frozenset(dropped if task and (task.stacked_on or task.former_bases) else ()),
    )


def _targets_started_from(db: Db, task: Task | None) -> list[str]:
    """Return the commits of the target that the task's polecats started from."""
    if task is None or task.base:
        return []
    return list(filter(None, db.exec(select(Polecat.base).where(Polecat.task_id == task.id))))


def _continued(db: Db, task: Task | None) -> list[MergeRequest]:
    """Return the request, submitted by hand, whose commit the task was slung from to mend it."""
    if task is None or not task.base:
        return []
    same = (MergeRequest.commit == task.base, MergeRequest.target == task.target)
    return list(db.exec(select(MergeRequest).where(MergeRequest.rig == task.rig, *same)))
