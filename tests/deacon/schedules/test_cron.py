"""A cron line means what crontab(5) says, in the person's time zone."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from deacon._schedules.cron import next_run, zone_name, zone_of
from gastown._core.errors import GtError

ZONE = "America/New_York"


def runs(cron, start, count):
    at, found = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        at = next_run(cron, ZONE, at)
        found.append(datetime.fromtimestamp(at, ZoneInfo(ZONE)).strftime("%a %d %H:%M %Z"))
    return found


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 9 * * 0", "Sun 07, Sun 14, Sun 21"),
        ("0 9 * * 7", "Sun 07, Sun 14, Sun 21"),
        ("0 9 * * 1-2", "Mon 08, Tue 09, Mon 15"),
        ("0 9 * * Sat-Sun", "Sat 06, Sun 07, Sat 13"),
        ("0 9 * * sun-sun", "Sun 07, Sun 14, Sun 21"),
        ("0 9 * JUN Fri", "Fri 05, Fri 12, Fri 19"),
        ("0 9 10 * 5", "Fri 05, Wed 10, Fri 12"),
        ("0 9 */2 * 5", "Fri 05, Fri 19, Fri 03"),
        ("@weekly", "Sun 07, Sun 14, Sun 21"),
    ],
)
def test_days(cron, days):
    assert ", ".join(run[:6] for run in runs(cron, "2026-06-03T12:00-04:00", 3)) == days


def test_a_fixed_time_runs_once_on_the_days_that_the_clocks_change():
    spring, autumn = "2026-03-07T12:00-05:00", "2026-10-31T12:00-04:00"
    assert runs("30 2 * * *", spring, 2) == ["Sun 08 03:00 EDT", "Mon 09 02:30 EDT"]
    assert runs("30 1 * * *", autumn, 2) == ["Sun 01 01:30 EDT", "Mon 02 01:30 EST"]
    assert runs("30 1 * * *", "2026-11-01T01:10-05:00", 1) == ["Mon 02 01:30 EST"]
    hourly = runs("@hourly", "2026-11-01T00:30-04:00", 3)
    assert hourly == ["Sun 01 01:00 EDT", "Sun 01 01:00 EST", "Sun 01 02:00 EST"]


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("", "has 0"),
        ("0 0 9 * * *", "has 6"),
        ("60 9 * * *", "minute"),
        ("*/0 9 * * *", "minute"),
        ("0 24 * * *", "hour"),
        ("0 9 30 2 *", "day-of-month"),
        ("0 9 * * 8", "day-of-week"),
        ("0 9 * * ²L", "wrong"),
        ("0 9 */31 2 1#5", "no date"),
        ("@reboot", "shorthand"),
        ("1," * 9999 + "1 * * * *", "longer than 500"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_line_gets_its_cause(cron, cause):
    with pytest.raises(GtError) as refused:
        next_run(cron, ZONE, 0)
    assert cause in refused.value.message and "30 6 * * 1-5" in refused.value.hint


def test_the_zone_is_the_callers_or_else_the_machines():
    assert zone_name(zone_of({"TZ": ":Asia/Kolkata"})) == "Asia/Kolkata"
    assert next_run("0 6 * * *", "Asia/Kolkata", 0) == 30 * 60
    assert next_run("* * * * *", zone_of({}), 1e9) == 1e9 + 20
    with pytest.raises(GtError, match="time zone 'Mars/Olympus'"):
        next_run("@daily", "Mars/Olympus", 0)
