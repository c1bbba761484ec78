"""The agents that are known to be at a usage limit."""

from gastown.api._operation import Operation
from gastown.api._records import ErrorInfo, LimitInfo


class ListLimits(Operation[list[LimitInfo]], effect="reads"):
    """List the agents on which no polecat starts for now."""


class ClearLimit(Operation[LimitInfo], allowed="not_polecats", action="clear a usage limit"):
    """Forget an agent's limit, so that it is tried again at once."""

    agent: str


class CheckFallbacks(Operation[list[ErrorInfo]], effect="reads_locally"):
    """Say which of `polecat.fallback_agents` would be skipped, and why."""

    rig: str | None = None
