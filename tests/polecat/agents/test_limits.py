import os
import time
from datetime import datetime
from unittest import mock

import pytest

from polecat._agents.clis.transcripts.limits import reset_time
from polecat._agents.outages import Kind, outage_in


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("limit · resets 3pm (Europe/Paris)", "2030-12-30T15:01+01:00"),
        ("limit · resets 12:30am (UTC)", "2030-12-31T00:31Z"),
        ("limit · resets Jan 2 at 9am (Asia/Tokyo)", "2031-01-02T09:01+09:00"),
        ("or try again at Jan 2nd, 2031 4:05 PM.", "2031-01-02T16:06"),
        ("Access resets at 7:05\u202fPM GMT+2.", "2030-12-30T19:06+02:00"),
        ("Access resets at 7:05 PM GMT+5:30.", "2030-12-30T19:06+05:30"),
        ("Access resets at 7:05 PM GMT-3:30.", "2030-12-30T19:06-03:30"),
        ("resets 7pm (UTC+0545)", "2030-12-30T19:01+05:45"),
        ("resets 7pm (Etc/GMT+5)", "2030-12-30T19:01-05:00"),
        ("Access resets at 7:05 PM PST.", "2030-12-30T19:06-08:00"),
        ("resets at 19:05 UTC", "2030-12-30T19:06Z"),
        ("weekly limit · resets Mon 12:00am (UTC)", "2031-01-06T00:01Z"),
        ("The quota will reset at 01-02 09:25:00 UTC.", "2031-01-02T09:26Z"),
        ("The quota will reset at 13-02 09:25:00 UTC.", None),
        ("resets at 25:00", None),
        ("resets 3 times a day", None),
        ("resets Feb 31, 3pm", None),
        ("try again later", None),
    ],
)
def test_the_reset_is_the_next_such_time(text, expected):
    assert reset_time(text, at("2030-12-30T12:00Z")) == (expected and at(expected))


@pytest.mark.parametrize(
    ("text", "said", "expected"),
    [
        ("resets 3pm (UTC)", "2030-12-30T15:02Z", "2030-12-30T15:01Z"),
        ("resets 3pm (UTC)", "2030-12-30T16:02Z", "2030-12-31T15:01Z"),
        ("resets 11:59pm (UTC)", "2030-12-31T00:05Z", "2030-12-31T00:00Z"),
        ("resets Mon 3pm (UTC)", "2030-12-30T15:02Z", "2030-12-30T15:01Z"),
        ("resets Dec 30, 3pm (UTC)", "2030-12-30T15:02Z", "2030-12-30T15:01Z"),
        ("resets Dec 31, 11pm (UTC)", "2031-01-01T00:30Z", "2030-12-31T23:01Z"),
        ("try again at Dec 1st, 2032 3:00 PM UTC", "2030-12-30T15:02Z", "2032-12-01T15:01Z"),
    ],
)
def test_a_reset_that_has_just_passed_is_not_put_off(text, said, expected):
    assert reset_time(text, at(said)) == at(expected)


@pytest.mark.parametrize("zone", ["", " (Europe/Paris)"])
def test_the_clocks_may_change_before_the_reset(zone):
    try:
        with mock.patch.dict(os.environ, TZ="Europe/Paris"):
            time.tzset()
            found = reset_time(f"resets 9am{zone}", at("2030-03-30T23:00+01:00"))
    finally:
        time.tzset()
    assert found == at("2030-03-31T09:01+02:00")


def test_a_full_date_may_have_an_offset_in_words():
    outage = outage_in("Usage limit. Try again at 2030-12-30 19:05 GMT+5:30", at("2030-12-30"))
    assert outage.resets_at == at("2030-12-30T19:05+05:30")


@pytest.mark.parametrize(
    ("rest", "kind"), [("It will reset at 12-31 09:25:00 UTC.", Kind.LIMIT), ("", Kind.LASTING)]
)
def test_a_quota_that_will_reset_is_no_empty_account(rest, kind):
    assert (
        outage_in(f"429 insufficient_quota: Your quota has been exhausted. {rest}", 0).kind is kind
    )
