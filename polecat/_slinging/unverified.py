"""Warns, once for a rig, that the verifier has no comparator for the work being slung."""

from sqlmodel import Integer, literal_column, select

from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.town import Town
from polecat._agents.comparators import lack_of_comparator


def comparator_warnings(
    town: Town, rig: str, agent: str, settings: Settings, stored: Task | None = None
) -> list[str]:
    """It is silent if an earlier task had no comparator. Give the new one if it is `stored`."""
    if not (lack := lack_of_comparator(rig, agent, settings)):
        return []
    agents, row = select(Task.agent).where(Task.rig == rig), literal_column("rowid", Integer)
    if stored:  # By the order of storing, so that of several slings at once only one says it.
        own_row = select(row).select_from(Task).where(Task.id == stored.id).correlate(None)
        agents = agents.where(row < own_row.scalar_subquery())
    with reading(town) as db:
        earlier = db.exec(agents.distinct()).all()
    if any(lack_of_comparator(rig, other, settings) for other in earlier):
        return []
    return [f"Note: {lack.message}. {lack.hint}"]
