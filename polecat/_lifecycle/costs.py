"""Tokens used: from a polecat's transcripts while it lives, and then from its record."""

from dataclasses import dataclass

from sqlmodel import col, select

from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from polecat._agents.interface import Tokens
from polecat._agents.registry import load_agent
from polecat._state.polecats import workplace_of


@dataclass(frozen=True)
class Cost:
    polecat: Polecat
    tokens: Tokens | None
    """None for an agent that keeps no transcript."""


def costs_of(town: Town, rig: Rig) -> list[Cost]:
    """Return the cost of every polecat that the rig has had, oldest first."""
    with reading(town) as db:
        query = select(Polecat).where(Polecat.rig == rig.name).order_by(col(Polecat.created_at))
        polecats = db.exec(query).all()
    settings = last_good_settings(town, rig.name)[0]

    def tokens_of(polecat: Polecat) -> Tokens | None:
        if polecat.phase == Phase.REMOVED:
            return Tokens(**polecat.tokens) if polecat.tokens else None
        place = workplace_of(town, rig, polecat)
        return load_agent(polecat.agent, settings).read(place, None, "").tokens

    return [Cost(polecat, tokens_of(polecat)) for polecat in polecats]
