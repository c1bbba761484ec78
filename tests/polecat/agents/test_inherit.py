"""A new polecat takes over a captured conversation, and counts only what is added to it."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from polecat._agents.clis.inherit import inherit
from polecat._agents.interface import Start, Tokens


@pytest.fixture
def finished(replay):
    replay.append(b"".join(replay.rows))
    assert read(replay, replay.place).tokens.total
    return replay


def read(replay, place):
    return replay.agent.read(place, None, "")


def heir_of(replay, earlier, env=os.environ, **changes):
    place = replace(earlier, state_dir=Path(f"{earlier.state_dir}-next"), **changes)
    return place if inherit(replay.agent.cli, earlier, place, env) else None


def resumes(replay, place, *, inherits):
    start = Start(place, "[gt] Again.", Path("prompt"), dict(os.environ), True, inherits)
    return replay.session in replay.agent.launch(start).argv


def test_the_past_is_resumed_but_not_counted_even_if_the_cache_is_lost(finished):
    before, heir = read(finished, finished.place), heir_of(finished, finished.place)
    assert resumes(finished, heir, inherits=True)
    for _ in range(2):
        now = read(finished, heir)
        assert (now.tokens, now.steps, now.last_message) == (Tokens(), 0, "")
        assert now.untried_conversation and now.context_used == before.context_used
        (heir.state_dir / "transcripts.json").unlink(missing_ok=True)


def test_two_polecats_together_count_the_conversation_once(replay):
    half = len(replay.rows) // 2
    replay.append(b"".join(replay.rows[:half]))
    first, heir = read(replay, replay.place).tokens, heir_of(replay, replay.place)
    assert resumes(replay, heir, inherits=True)
    replay.append(b"".join(replay.rows[half:]))

    second = read(replay, heir)
    assert first.total and second.tokens.total and not second.untried_conversation
    assert first + second.tokens == read(replay, replay.place).tokens
    assert resumes(replay, heir, inherits=False)
    third = heir_of(replay, heir)
    assert resumes(replay, third, inherits=True) and read(replay, third).tokens == Tokens()


def test_the_launch_after_one_that_got_no_reply_starts_afresh(finished):
    heir = heir_of(finished, finished.place)
    assert resumes(finished, heir, inherits=True)
    assert not resumes(finished, heir, inherits=False)
    now = read(finished, heir)
    assert (now.tokens, now.untried_conversation) == (Tokens(), False)


def test_nothing_is_inherited_where_the_cli_would_not_find_it(finished, tmp):
    assert not heir_of(finished, finished.place, sandbox=tmp / "elsewhere")
    assert not heir_of(finished, finished.place, {**os.environ, "HOME": str(tmp / "other")})
    finished.transcript.unlink()
    assert not heir_of(finished, finished.place)
