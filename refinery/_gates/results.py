"""What a gate says about a change."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Self


class GateStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    """The change goes back to its author."""
    HELD = "held"
    """The person decides."""
    ADVISED = "advised"
    """An optional gate has findings. The change goes on."""
    UNCHECKED = "unchecked"
    """The gate could not run. The change goes on, marked untested or unverified."""
    WAITING = "waiting"
    """The verifier's comparator is out for now, and will be asked again."""
    SKIPPED = "skipped"


@dataclass(frozen=True)
class GateResult:
    gate: str
    """`guard`, `test` or `verify`."""
    status: GateStatus
    summary: str
    """The result in one line."""
    detail: str = ""
    """What is needed to act on it: advice from the guard, test output or the verifier's report."""
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def stops(self) -> bool:
        return self.status in (GateStatus.FAILED, GateStatus.HELD)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "status": GateStatus(stored["status"])})
