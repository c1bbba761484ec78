"""Tasks that are slung again and again."""

import time

from sqlmodel import Field, SQLModel


class Schedule(SQLModel, table=True):
    name: str = Field(primary_key=True)
    rig: str
    cron: str
    zone: str
    """The name of a time zone, or the path of its file."""
    text: str
    agent: str = ""
    """Empty for the rig's agent at the time of each run."""
    target: str | None = None
    """None for the rig's branch at the time of each run."""
    no_merge: bool = False
    folder: str
    """Where the person was when they added it."""
    created_at: float = Field(default_factory=time.time)
    due_at: float
    """When its next run is due. It moves on in the transaction that queues that run's task."""
    last_task_id: str | None = None
