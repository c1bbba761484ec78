"""The tokens that agents have used, and an estimate of their price."""

from typing import TypedDict

from gastown.api._operation import Operation


class TokenCounts(TypedDict):
    """The numbers are None where no agent kept a transcript."""

    input: int | None
    output: int | None
    cache_read: int | None
    cache_write: int | None
    total: int | None
    estimated_usd: float | None
    """The list price of all but `unpriced_tokens`. None if that leaves nothing."""
    unpriced_tokens: int | None
    unpriced_models: list[str]


class RigCost(TokenCounts):
    rig: str


class TaskCost(RigCost):
    issue: str
    title: str


class PolecatCost(TaskCost):
    name: str
    agent: str


class VerifierCost(RigCost):
    issue: str | None
    """None for changes that belong to no task."""


class LoopCost(RigCost):
    loop: str


class CostsInfo(TypedDict):
    """`tasks` includes `polecats` and `verifier`, and `rigs` includes `loops` as well."""

    polecats: list[PolecatCost]
    tasks: list[TaskCost]
    verifier: list[VerifierCost]
    loops: list[LoopCost]
    rigs: list[RigCost]
    total: TokenCounts


class ShowCosts(Operation[CostsInfo], effect="reads_locally"):
    """Add up the tokens of polecats, the verifier and loops. It reads live agents' transcripts."""

    rig: str | None = None
