"""Conflicts that the Witness has found in work that is still under way."""

from sqlmodel import JSON, Field, SQLModel


class Collision(SQLModel, table=True):
    """Each look replaces a rig's rows, so a polecat in one may have ended since."""

    id: int | None = Field(default=None, primary_key=True)
    rig: str
    spawn_id: str
    other_spawn_id: str | None = None
    """None if the conflict is with the target itself."""
    target: str
    files: list[str] = Field(default_factory=list, sa_type=JSON)
