"""When a cron line is due.

cronsim reads the line as crontab(5) does. APScheduler's own trigger does not: it takes 0 for
Monday, wants both kinds of day to match, and runs twice in the hour that the clocks repeat.
"""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from gastown._core.console.text import one_line
from gastown._core.errors import GtError

_MACHINES_ZONE = "/etc/localtime"
_LONGEST_LINE = 500
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = (
    "Give, in quotes, the minute (0-59), hour (0-23), day of the month (1-31), month (1-12) and"
    ' day of the week (0-7, from Sunday), such as "30 6 * * 1-5"; or @hourly, @daily or @weekly.'
)


def next_run(cron: str, zone: str, after: float) -> float:
    """Return the line's first time that is later than `after`. Raise if the line is wrong."""
    start = datetime.fromtimestamp(after, load_zone(zone))
    # In an hour that the clocks repeat, the next time on the clock may have passed already.
    times = (time.timestamp() for time in _parse(cron, start))
    if found := next((time for time in times if time > after), None):
        return found
    raise _wrong(cron, "no date matches it")


def in_words(cron: str) -> str:
    return _parse(cron, datetime.now(UTC)).explain()


def zone_of(env: Mapping[str, str]) -> str:
    """Return the time zone of whoever has this environment."""
    return env.get("TZ", "").removeprefix(":") or _MACHINES_ZONE


def zone_name(zone: str) -> str:
    if zone == _MACHINES_ZONE and not os.path.exists(zone):
        return "UTC"
    return os.path.realpath(zone).rpartition("zoneinfo/")[2] if os.path.isabs(zone) else zone


def load_zone(zone: str) -> tzinfo:
    if zone_name(zone) == "UTC":  # A machine with no files of time zones has this one too.
        return UTC
    try:
        if not os.path.isabs(zone):
            return ZoneInfo(zone)
        with open(zone, "rb") as file:
            return ZoneInfo.from_file(file)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise GtError(
            f"cannot use the time zone '{one_line(zone)}': this machine has none of that name",
            "Set TZ to a name such as Europe/Berlin, or unset it for the machine's own.",
        ) from None


def _parse(cron: str, start: datetime) -> CronSim:
    if len(cron) > _LONGEST_LINE:
        raise _wrong(cron, f"it is longer than {_LONGEST_LINE} characters")
    line = _SHORTHANDS.get(cron.lower(), cron)
    if line.startswith("@"):
        raise _wrong(cron, "it is no shorthand for a time")
    if (count := len(line.split())) != 5:
        raise _wrong(cron, f"it needs 5 fields, and has {count}")
    *others, weekdays = line.split()
    # To cronsim the name is always 0, so "sat-sun" would run backwards.
    line = " ".join([*others, re.sub(r"(?i)(?<!sun)(?<!0)-sun", "-7", weekdays)])
    try:
        return CronSim(line, start)
    except CronSimError as error:
        raise _wrong(cron, f"its {str(error).removeprefix('Bad ')} is wrong") from None
    except (ValueError, TypeError, AssertionError):  # Such as from "5L/2".
        raise _wrong(cron, "one of its fields is wrong") from None


def _wrong(cron: str, cause: str) -> GtError:
    return GtError(f"cannot use the cron line '{one_line(cron, 40)}': {cause}", _FORM)
