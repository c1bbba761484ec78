"""Tokens used: from a polecat's transcripts while it lives, and then from its record."""

from dataclasses import dataclass

from sqlmodel import col, select

from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from polecat._agents.interface import Reading, Tokens, total_of
from polecat._agents.registry import load_agent
from polecat._state.polecats import workplace_of


@dataclass(frozen=True)
class Cost:
    polecat: Polecat
    tokens: Tokens | None
    """None for an agent that keeps no transcript."""


def all_tokens(polecat: Polecat, latest: Reading) -> Tokens | None:
    """Add what the polecat's earlier agents used to what its latest one has."""
    earlier = (Tokens(**each["tokens"]) for each in polecat.earlier_agents if each["tokens"])
    return total_of([*earlier, latest.tokens])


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
        return all_tokens(polecat, load_agent(polecat.agent, settings).read(place, None, ""))

    return [Cost(polecat, tokens_of(polecat)) for polecat in polecats]
