"""Durations and times as people write and read them."""

import re
import time
from datetime import datetime
from functools import lru_cache
from typing import overload

from gastown._core.errors import GtError

_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms msec millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for name in names.split()
}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"


def parse_duration(text: str) -> float:
    """Return the seconds in a text such as `250ms`, `1h30m` or `5 min`."""
    cleaned = text.strip().lower()
    if cleaned == "0":  # It is the same in every unit.
        return 0.0
    if re.fullmatch(r"\d+(\.\d+)?", cleaned):
        raise GtError(
            f"the duration '{cleaned}' is ambiguous without a unit",
            f"Write {cleaned}s for seconds or {cleaned}m for minutes.",
        )
    parts = re.findall(_PART, cleaned)
    if not re.fullmatch(f"(?:{_PART})+", cleaned) or any(unit not in _UNITS for _, unit in parts):
        raise GtError(f"'{text}' is not a duration", "Write it like 250ms, 30s, 5m, 1h30m or 7d.")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


@lru_cache(maxsize=256)  # A patrol words a reason for every polecat.
def format_duration(seconds: float) -> str:
    """Write a duration exactly, in the form that `parse_duration` reads."""
    left = round(seconds * 1000)
    text = ""
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, round(_UNITS[unit] * 1000))
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def roughly(seconds: float) -> str:
    """Round a duration to at most two units, for use in a sentence."""
    step = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return format_duration(max(0, round(seconds / step)) * step)


@overload
def rfc3339(epoch: float) -> str: ...
@overload
def rfc3339(epoch: None) -> None: ...
def rfc3339(epoch: float | None) -> str | None:
    if epoch is None:
        return None
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch)) + f".{int(epoch % 1 * 1000):03}Z"


def epoch_of(timestamp: str) -> float:
    """Read back what `rfc3339` wrote."""
    return datetime.fromisoformat(timestamp).timestamp()


def local_time(epoch: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(epoch))
