"""The tokens that the verifier and loops spend. A polecat's are in its transcripts instead."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import select

from gastown._core.errors import GtError
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.spending import Spender, Spending
from gastown._core.town import Town
from polecat._agents.interface import Tokens


def record_tokens(
    town: Town, rig: str, spender: Spender, subject: str, tokens: Tokens | None
) -> None:
    """Add `tokens` to what `gt costs` shows for `subject`: a loop's id, or the verified task's.

    Call it outside a transaction. It raises nothing, since a lost count must not lose the work.
    """
    if tokens is None:
        return
    with suppress(GtError, OSError, sqlite3.Error, SQLAlchemyError), writing(town) as db:
        row = db.get(Spending, (rig, spender, subject))
        row = row or Spending(rig=rig, spender=spender, subject=subject)
        row.tokens = asdict(Tokens(**row.tokens) + tokens)
        db.add(row)


def spending_of(town: Town, rig: str) -> Sequence[Spending]:
    with reading(town) as db:
        return db.exec(select(Spending).where(Spending.rig == rig)).all()
