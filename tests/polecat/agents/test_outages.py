from datetime import UTC, datetime

import pytest

from gastown._core.system.user_commands import Outcome
from polecat._agents.outages import Kind, outage_of, outage_of_reply
from polecat._agents.replies import json_in

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC).timestamp()
HOUR = 3600


def failed(output="", errors="", code=1, timed_out=False):
    return outage_of(Outcome(code, output, errors, timed_out, False), NOW)


@pytest.mark.parametrize(
    ("words", "kind", "wait"),
    [
        ("You've hit your session limit · resets 3pm (UTC)", Kind.LIMIT, 3 * HOUR + 60),
        ("You've hit your usage limit. Try again later.", Kind.LIMIT, None),
        (f"Claude AI usage limit reached|{int(NOW) + 90}", Kind.LIMIT, 90),
        ("You have exhausted your capacity. Your quota will reset after 1h2m3s.", Kind.LIMIT, 3723),
        ("Limit reached; resets in 5 minutes", Kind.LIMIT, 300),
        ("API Error: 429 rate_limit_error, resets at 2026-03-02T14:00:00Z", Kind.PASSING, 2 * HOUR),
        ("429 Too Many Requests. Try again at 2026-03-02 13:00 UTC", Kind.PASSING, HOUR),
        ("Rate limit reached. Please try again in 1.5s.", Kind.PASSING, 1.5),
        ("HTTP 429; Retry-After: 20", Kind.PASSING, 20),
        ("429: resets 1pm (UTC)", Kind.PASSING, HOUR + 60),
        ('API Error: 529 {"type":"overloaded_error"}', Kind.PASSING, None),
        ("curl: (6) Could not resolve host: models.example", Kind.PASSING, None),
        ("Credit balance is too low", Kind.LASTING, None),
        ("Error code: 429 - insufficient_quota", Kind.LASTING, None),
        ("Invalid API key · Please run /login", Kind.LASTING, None),
        ('File "compare.py", line 503, in main', Kind.LASTING, None),
        ("sh: compare: not found", Kind.LASTING, None),
    ],
)
def test_a_failure_is_told_by_its_own_words(words, kind, wait):
    for outage in (failed(output=words), failed(errors=f"starting\n{words}\n")):
        assert (outage.kind, outage.resets_at) == (kind, wait and NOW + wait)
        assert words in outage.words


def test_a_command_can_ask_to_be_run_again_by_its_exit_status():
    assert failed(errors="busy", code=75).passes
    assert not failed(errors="busy").passes


def test_a_silent_timeout_is_not_waited_out():
    assert not failed(timed_out=True).passes
    assert failed(errors="status 429, retrying", timed_out=True).passes


def test_a_review_in_prose_that_speaks_of_rate_limits_is_no_outage():
    assert not outage_of_reply("The change adds a rate limit to the API. " * 10, NOW).passes
    assert outage_of_reply("You've hit your limit", NOW).passes


@pytest.mark.parametrize(
    "reply",
    [
        '\ufeff {"n": {"m": 1}}\n',
        'Here is my answer.\n```json\n{"n": {"m": 1}}\n```\nI hope that it helps.',
        'Answer: {"n": {"m": 1}}',
        'Here it is. {"n": {"m": 1}} That is all.',
        '```json{"n": {"m": 1}}```',
        'A draft:\n{"n": 0}\nThe code has:\n{ x }\nOn reflection:\n{\n"n":\n{"m": 1}\n}',
    ],
)
def test_json_is_found_among_words(reply):
    assert json_in(reply) == {"n": {"m": 1}}


@pytest.mark.parametrize("reply", ["", "Fine.", '{"n": 0}\n{"n": [\n{"m": 1},\n', "[" * 100_000])
def test_a_reply_that_is_cut_short_or_has_no_json_is_refused(reply):
    with pytest.raises(ValueError, match="JSON"):
        json_in(reply)
