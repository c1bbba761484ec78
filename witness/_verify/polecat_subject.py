"""A polecat's work, as the subject of a verification."""

from pathlib import Path

from sqlmodel import col, select

from gastown._core.errors import Conflict, GtError
from gastown._core.rigs.repo import target_ref
from gastown._core.settings.load import load_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import is_ancestor, try_git
from gastown._core.town import Town
from polecat._state.polecats import find_polecat, sandbox_of, target_of
from polecat._state.requests import request_from
from witness._verify.intent.task import turns_for_task
from witness._verify.subject import Subject


def subject_of_polecat(town: Town, wanted: str) -> Subject:
    """Choose a polecat's sandbox to verify or, once that is gone, the commit that it submitted."""
    polecat = _live_or_latest(town, wanted)
    with reading(town) as db:
        rig, request = db.need(Rig, polecat.rig), request_from(db, polecat)
    checkout, head = sandbox_of(town, polecat), None
    if polecat.phase == Phase.SPAWNING:
        raise Conflict(f"cannot verify {polecat.address}: it is still starting", "Try again soon.")
    if polecat.phase in (Phase.REMOVING, Phase.REMOVED) or not (checkout / ".git").exists():
        if not request:
            raise Conflict(
                f"cannot verify {polecat.address}: its sandbox is gone and it submitted nothing",
                "`gt salvage list` shows what was saved.",
            )
        checkout, head = town.repo(rig.name), request.commit
    target = target_ref(target_of(town, polecat))
    return Subject(
        checkout,
        turns_for_task(town, polecat.task_id),
        town.state / "verdicts",
        base=_start_of_own_work(checkout, polecat.base, head or "HEAD", target),
        head=head,
        label=f"{polecat.task_id} by {polecat.address}",
        settings=load_settings(town, rig.name),
        rig=(town, rig.name),
        task_id=polecat.task_id,
        agent=polecat.agent,
    )


def _live_or_latest(town: Town, wanted: str) -> Polecat:
    try:
        return find_polecat(town, wanted)
    except GtError:
        rig, _, name = wanted.lower().replace("/polecats/", "/").rpartition("/")
        query = select(Polecat).where(Polecat.name == name).order_by(col(Polecat.created_at))
        with reading(town) as db:
            named = [each for each in db.exec(query) if rig in ("", each.rig.lower())]
        if len({each.rig for each in named}) != 1:
            raise
        return named[-1]


def _start_of_own_work(checkout: Path, base: str, head: str, target: str) -> str:
    """Find the commit to compare with, leaving out what the polecat took in from the target."""
    shared = try_git(checkout, "merge-base", head, target).text
    has_landed = is_ancestor(checkout, head, target) and head != "HEAD"
    return shared if shared and not has_landed and is_ancestor(checkout, base, shared) else base
