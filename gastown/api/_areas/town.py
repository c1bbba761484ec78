"""Bringing the whole town up or down, and the emergency stop."""

from typing import NotRequired, TypedDict

from gastown.api._operation import Operation

DEFAULT_REASON = "at the person's word"


class UpResult(TypedDict):
    started: list[str]
    """The addresses of the daemons that were not running before."""


class BringUp(Operation[UpResult]):
    """Start the Deacon, and the Witness and Refinery of each rig that is not parked."""


class DownResult(TypedDict):
    stopped: list[str]
    agents: int
    """How many running agents were ended."""
    loops: NotRequired[int]
    """How many detached loops were ended, if any were."""


class BringDown(Operation[DownResult]):
    """Stop the daemons. With `agents_too`, also end the agents and tmux. Sandboxes stay."""

    agents_too: bool = False


class FreezeResult(TypedDict):
    rigs: list[str]
    polecats: int
    loops: NotRequired[int]
    """How many loops are running in those rigs, if any are."""


class Freeze(Operation[FreezeResult]):
    """Freeze every agent and the merge queue, in one rig or in the whole town."""

    rig: str | None = None
    reason: str = DEFAULT_REASON


class Thaw(Operation[FreezeResult], allowed="not_polecats", action="thaw"):
    """Release what was frozen, in one rig or in the whole town."""

    rig: str | None = None
