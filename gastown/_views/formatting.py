"""Short forms, orders and colours that all the views share."""

from gastown._core.console.columns import shortened, wrapped
from gastown._core.console.text import one_line, printable
from gastown._views.polecats import address_of
from gastown.api._records import PolecatInfo

# The most urgent state comes first, and polecats are listed in this order.
STATE_STYLES = {
    "unresponsive": "red",
    "zombie": "red",
    "dead": "red",
    "stalled": "magenta",
    "unknown": "magenta",
    "waiting": "yellow",
    "working": "green",
    "spawning": "cyan",
    "completed": "cyan",
}


def by_urgency(polecat: PolecatInfo) -> tuple[int, str]:
    return list(STATE_STYLES).index(polecat["state"]), address_of(polecat)


def severity_style(severity: str) -> str:
    return {"critical": "red", "high": "red", "medium": "yellow"}.get(severity, "dim")


def age(seconds: float) -> str:
    """Give a duration in one unit, such as 40s, 90m or 3d."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= (length if unit == "m" else 2 * length):
            return f"{int(seconds // length)}{unit}"
    return f"{max(0, int(seconds))}s"


def short_number(number: int) -> str:
    """Give a number as 950, 12k or 3.4M."""
    if number >= 1_000_000:
        return f"{number / 1_000_000:.1f}M"
    return f"{number // 1000}k" if number >= 1000 else str(number)


def fit(text: str, columns: int, *, squeeze: bool = True) -> str:
    """Cut text to one line of at most so many columns. A wide character takes two.

    With `squeeze`, each run of spaces becomes one.
    """
    line = printable(text[:2000]).replace("\t", " ").replace("\n", " ")
    line = " ".join(line.split()) if squeeze else line.strip()
    return shortened(line, max(1, columns))


def whole_rows(text: str, columns: int) -> list[str]:
    """Wrap a cause or a piece of advice. Only what would fill a screen by itself is cut."""
    return wrapped(one_line(text, 2000), max(4, columns))
