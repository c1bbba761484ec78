"""The agents that are known to be at a usage limit."""

from sqlmodel import Field, SQLModel


class AgentLimit(SQLModel, table=True):
    """It stays after `until`, and is deleted once the agent is seen to work."""

    __tablename__ = "agent_limit"

    agent: str = Field(primary_key=True)
    seen_at: float
    until: float
    """Its reset, or `limit_ceiling` after it was seen if that is sooner."""
    words: str
    """What the agent said."""
    failed: bool = False
    """It is at no limit, but did not start as a fallback. A task that names it may still try."""
