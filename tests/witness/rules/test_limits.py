"""When a task passes to another agent, and when it waits."""

import pytest

from polecat._agents.interface import Activity
from tests.witness.rules.watched import EPOCH, MINUTE, Watched, doing
from witness._rules.model import Action, State


def limit(resets=None, other_free=None, **more):
    """Both times are minutes."""
    resets_at = None if resets is None else EPOCH + resets * MINUTE
    seen = doing(Activity.LIMIT, limit_resets_at=resets_at, **more)
    if other_free is not None:
        seen |= {"next_agent": "codex", "next_agent_at": EPOCH + other_free * MINUTE}
    return seen


@pytest.mark.parametrize(
    ("resets", "other_free", "first"),
    [
        (100, 0, (5, Action.FALL_BACK)),
        (None, 0, (5, Action.FALL_BACK)),
        (100, 50, (50, Action.FALL_BACK)),
        (100, 200, (100, Action.WAKE)),
        (100, 97, (100, Action.WAKE)),
        (10, 0, (10, Action.WAKE)),
        (-30, 0, (5, Action.WAKE)),
        (None, 200, (20, Action.WAKE)),
    ],
)
def test_it_goes_on_with_whichever_agent_is_first(resets, other_free, first):
    polecat = Watched()
    polecat.until(first[0], lambda _: limit(resets, other_free))
    assert polecat.actions == [first]


def test_a_reset_that_does_not_come_is_waited_for_once():
    polecat = Watched()
    polecat.until(15, lambda _: limit(10, 0))
    assert polecat.actions == [(10, Action.WAKE), (15, Action.FALL_BACK)]


def test_only_a_limit_that_pauses_the_work_is_an_alert():
    assert Watched().look(5, **limit(100, 0)).concern is None
    verdict = Watched().look(5, **limit(100, 50))
    assert verdict.concern.kind == "limit"
    assert (verdict.next_action, verdict.next_in) == (Action.FALL_BACK, 45 * MINUTE)


@pytest.mark.parametrize(
    "seen",
    [
        limit(100, 0) | {"held": True},
        limit(100, 0) | {"frozen": True},
        limit(100, 0) | {"waiting_for": "a key"},
        limit(100, 0) | {"last_key": EPOCH + 4 * MINUTE},
        limit(100, 0, draft=True),
    ],
)
def test_no_agent_is_replaced_under_a_persons_hands(seen):
    verdict = Watched().look(5, **seen)
    assert (verdict.state, verdict.action) == (State.WAITING, Action.NONE)


def test_a_spent_budget_starts_no_other_agent():
    verdict = Watched(token_budget=10).look(5, task_tokens=10, **limit(100, 0))
    assert verdict.action == Action.ASK_PAUSE


@pytest.mark.parametrize(("resets", "until"), [(100, 100), (None, 365), (10_000, 365)])
def test_a_limit_is_known_until_its_reset_or_the_ceiling(resets, until):
    polecat = Watched()
    polecat.until(15, lambda _: limit(resets))
    assert polecat.record.limit_until == EPOCH + until * MINUTE


def test_a_limit_that_the_town_has_forgotten_is_tried_at_once():
    polecat = Watched()
    polecat.until(10, lambda _: limit(100) | {"limit_is_on_record": False})
    assert polecat.actions == [(10, Action.WAKE)]


UNTRIED = {"untried_fallback": True, "next_agent": "claude"}


def test_a_fallback_that_ends_unused_is_not_restarted():
    verdict = Watched().look(5, alive=False, ended="exit status 2", **UNTRIED)
    assert verdict.action == Action.FALL_BACK and "status 2" in verdict.reason


@pytest.mark.parametrize("activity", [Activity.DIALOG, Activity.GAVE_UP])
def test_a_fallback_that_is_not_logged_in_is_given_up_after_a_while(activity):
    polecat = Watched(max_reminders=0)
    polecat.until(15, lambda _: doing(activity) | UNTRIED)
    assert polecat.actions == [(15, Action.FALL_BACK)]
