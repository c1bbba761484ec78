"""How an agent ends its work: by finishing, by handing off or by asking for help."""

from collections.abc import Sequence
from typing import TypedDict

from gastown.api._operation import Operation

EXITS: Sequence[str] = ("COMPLETED", "ANSWERED", "ESCALATED", "DEFERRED")
SEVERITIES: Sequence[str] = ("critical", "high", "medium", "low")


class DoneInfo(TypedDict):
    issue: str
    exit: str
    mr: str | None
    branch: str


class DoneResult(TypedDict):
    done: DoneInfo
    address: str
    held: bool
    gates_first: bool
    """Nothing was pushed: the Refinery does that once the work has passed."""


class FinishTask(Operation[DoneResult]):
    """Push the commits of the caller's polecat and queue them for merging, or answer or give up.

    If the caller is one of that polecat's processes, its removal waits until the caller exits.
    """

    status: str = "COMPLETED"
    note: str = ""
    """The agent's summary, or its answer."""


class HandoffInfo(TypedDict):
    rig: str
    name: str
    issue: str


class HandOff(Operation[HandoffInfo]):
    """Have a fresh agent take over the caller's sandbox, with the task and a note.

    If the caller is one of that polecat's processes, the change waits until the caller exits.
    """

    note: str = ""


class EscalationInfo(TypedDict):
    id: str
    to: str


class EscalationResult(TypedDict):
    mail: EscalationInfo
    polecat_waits: bool


class Escalate(Operation[EscalationResult]):
    """Ask the Mayor for help. A polecat's question goes through its Witness, and it then waits."""

    text: str
    severity: str | None = None
