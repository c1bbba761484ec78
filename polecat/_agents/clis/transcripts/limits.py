"""When a usage limit ends, from the words in which a CLI reports it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_JUST_PASSED = 3600
"""Seconds. A provider can be late to lift a limit, and this machine's clock can be ahead."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# Hours from UTC. In American English, which the CLIs write, other zones are given as an offset.
_SHORT_ZONES = {"UTC": 0, "GMT": 0, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6}
_SHORT_ZONES |= {"MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10}
_RESET = re.compile(
    r"(?:resets|will reset|try again)(?: at| on)? "
    rf"(?:(?P<weekday>{'|'.join(_WEEKDAYS)})[a-z]*,? )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)}|0[1-9]|1[0-2])(?:[a-z]* |-)(?P<day>\d\d?)[a-z]*,? "
    r"(?:(?P<year>\d{4}),? )?)?"
    r"(?:at )?(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d)(?::\d\d)?)?"
    r"(?:\s?(?P<half>[ap])m)?",
    re.IGNORECASE,
)
_OFFSET = re.compile(
    rf"\s\(?(?P<name>{'|'.join(_SHORT_ZONES)})"
    r"(?:(?P<sign>[+\u2212-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?\b",
    re.IGNORECASE,
)
_PLACE = re.compile(r"\s\(([\w/+-]+)\)")


def reset_time(text: str, said_at: float) -> float | None:
    """Return when the limit in `text` ends, plus a minute because seconds are not shown.

    That is the next such time after `said_at`, unless one had only just passed.
    """
    if not (found := _RESET.search(text)):
        return None
    zone, hour = zone_at_start(text[found.end() :]), int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    try:
        clock = time(hour, int(found["minute"] or 0), tzinfo=zone)
    except ValueError:
        return None
    times = [
        datetime.combine(day, clock.replace(fold=fold)).timestamp() + 60
        for day in _days(found, datetime.fromtimestamp(said_at, zone).date())
        for fold in (0, 1)  # An hour comes twice when the clocks go back.
    ]
    if found["month"]:  # Even a date that is long past does not mean next year's.
        return min(times, key=lambda then: abs(then - said_at), default=None)
    return min(then for then in times if then > said_at - _JUST_PASSED)


def _days(found: re.Match[str], today: date) -> Iterator[date]:
    """Yield the days around today that the words may mean."""
    if named := found["month"]:
        month = int(named) if named.isdigit() else _MONTHS.index(named.lower()) + 1
        for year in (
            [int(found["year"])] if found["year"] else range(today.year - 1, today.year + 2)
        ):
            with suppress(ValueError):
                yield date(year, month, int(found["day"]))
        return
    for day in (today + timedelta(days=count) for count in range(-1, 8)):
        if not found["weekday"] or found["weekday"].lower() == _WEEKDAYS[day.weekday()]:
            yield day


def zone_at_start(text: str) -> tzinfo | None:
    """Return the time zone that the text after a time names, or None for local time."""
    with suppress(KeyError, ValueError, OSError):
        if found := _OFFSET.match(text):
            offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
            base = timedelta(hours=_SHORT_ZONES[found["name"].upper()])
            return timezone(base + offset if found["sign"] == "+" else base - offset)
        if found := _PLACE.match(text):
            return ZoneInfo(found[1])
    return None
