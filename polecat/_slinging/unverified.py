"""Warns, once for a rig, that the verifier has no comparator for the work being slung."""

from sqlmodel import select

from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.town import Town
from polecat._agents.comparators import lack_of_comparator


def comparator_warnings(town: Town, rig: str, agent: str, settings: Settings) -> list[str]:
    """Call it before the task is stored. It is silent if an earlier task had no comparator."""
    if not (lack := lack_of_comparator(rig, agent, settings)):
        return []
    with reading(town) as db:
        earlier = db.exec(select(Task.agent).where(Task.rig == rig).distinct()).all()
    if any(lack_of_comparator(rig, other, settings) for other in earlier):
        return []
    return [f"Note: {lack.message}. {lack.hint}"]
