"""Tasks from the issues of a forge."""

from collections.abc import Sequence

from gastown.api._areas.tasks import SlingResult
from gastown.api._operation import Operation


class SlingIssue(Operation[SlingResult], allowed="not_polecats", action="sling an issue"):
    """Give an issue to a new polecat. The other arguments are those of `Sling`."""

    issue: str
    """Its number or its address."""
    rig: str | None = None
    agent: str = ""
    name: str | None = None
    base: str | None = None
    include_dirty: bool = False
    after: Sequence[str] = ()
    no_merge: bool = False
    boot: bool = True
    target: str | None = None
    wait: bool = True
    priority: int | None = None
    attach: Sequence[str] = ()
    follow: str | None = None
