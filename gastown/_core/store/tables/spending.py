"""Tokens that were spent outside any polecat."""

from enum import StrEnum
from typing import Any

from sqlmodel import JSON, Field, SQLModel


class Spender(StrEnum):
    VERIFIER = "verifier"
    LOOP = "loop"


class Spending(SQLModel, table=True):
    """A running total."""

    rig: str = Field(primary_key=True)
    spender: str = Field(primary_key=True)
    subject: str = Field(primary_key=True)
    """A loop's id. For the verifier it is a task's id, or empty for work that has no task."""
    tokens: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
