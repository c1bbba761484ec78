"""`assess` on what agents do over hours, on a fake clock and at the real defaults."""

import pytest

from polecat._agents.interface import Activity, Busy, Circle, Tokens
from tests.witness.rules.watched import EPOCH, MINUTE, Watched, doing, ladder
from witness._rules.model import Action, AlertCause, State

FAILING = "`make test` has failed in the same way 12 times"


def at(minute):
    return EPOCH + minute * MINUTE


def circling(minute, activity=Activity.TOOL, polling=False, **reading):
    circle = Circle(FAILING, at(minute), polling, "No module named cart")
    return doing(activity, circle=circle, tool_calls=minute, streamed=minute, **reading)


@pytest.mark.parametrize("activity", [Activity.TOOL, Activity.THINKING])
def test_a_circle_is_a_stall_whose_words_go_into_the_nudge_and_the_removal(activity):
    polecat = Watched()
    verdicts = polecat.until(600, lambda m: circling(m, activity))
    assert polecat.actions == ladder(15)
    assert verdicts[15].finding == FAILING and verdicts[15].reason.startswith("going in circles")
    assert FAILING in verdicts[30].reason and "No module named cart" in verdicts[30].reason


@pytest.mark.parametrize("activity", [Activity.TOOL, Activity.THINKING])
def test_polling_is_left_alone_until_the_ceiling(activity):
    polecat = Watched()
    polecat.until(600, lambda m: circling(m, activity, polling=True))
    assert polecat.actions == ladder(60)


def test_a_circle_of_calls_that_brings_new_contents_is_work():
    polecat = Watched()
    polecat.until(600, lambda m: circling(m) | {"files_at": at(m), "contents": str(m)})
    assert polecat.actions == []


@pytest.mark.parametrize("commits", [False, True])
def test_contents_that_keep_coming_back_are_no_work_even_in_commits(commits):
    def seen(m):
        return circling(m) | {"files_at": at(m), "contents": str(m % 2), "commit": str(m) * commits}

    polecat = Watched()
    polecat.until(600, seen)
    assert polecat.actions == ladder(15)


def test_a_plain_agent_may_go_back_once_but_not_again_and_again():
    polecat = Watched()
    verdicts = polecat.until(600, lambda m: {"files_at": at(m), "contents": str(m % 2)})
    assert polecat.actions == ladder(30)
    assert verdicts[30].finding == "its files have gone back to earlier contents 4 times"


def test_undoing_all_edits_is_work_though_no_file_is_left_to_show_it():
    def seen(m):
        edited = {"files_at": at(10), "contents": "edited"}
        return edited if 10 <= m < 20 else {"files_at": at(0), "contents": "clean"}

    polecat = Watched()
    polecat.until(600, seen)
    assert polecat.actions == ladder(35)


def test_files_are_read_at_every_patrol_only_while_they_are_in_doubt():
    polecat = Watched()
    assert not polecat.look(1, files_at=None, **doing(Activity.TOOL, steps=1)).needs_files
    assert polecat.look(2, files_at=None, **circling(2, steps=1)).needs_files
    assert not polecat.look(3, files_at=None, **doing(Activity.TOOL, steps=2)).needs_files


@pytest.mark.parametrize(
    "seen",
    [
        lambda m: doing(Activity.THINKING, streamed=m),
        lambda m: doing(Activity.TOOL, busy=Busy.COMPACTION),
    ],
)
def test_a_stream_or_a_compaction_is_left_alone_until_the_ceiling(seen):
    polecat = Watched()
    polecat.until(600, seen)
    assert polecat.actions == ladder(60)


def test_a_stream_that_stops_is_a_stall():
    polecat = Watched()
    polecat.until(600, lambda m: doing(Activity.THINKING, streamed=min(m, 30)))
    assert polecat.actions == ladder(45)


def test_a_stream_is_seen_twice_before_its_stall_is_due_however_rare_the_patrols():
    polecat, minute = Watched(patrol_interval=60 * MINUTE), 0.01
    while minute < 55:
        seen = doing(Activity.THINKING, steps=1, last_step_at=EPOCH)
        if minute > 0.05:
            seen = doing(
                Activity.THINKING, steps=1, last_step_at=EPOCH, streamed=round(minute * 60)
            )
        minute += polecat.look(minute, **seen).recheck_in / MINUTE
    assert polecat.actions == []


def test_a_wake_up_is_waited_for_and_one_that_never_comes_is_a_stall():
    polecat = Watched()
    verdicts = polecat.until(600, lambda _: doing(Activity.IDLE, wakes_at=at(65)))
    assert polecat.actions == ladder(80)
    assert verdicts[5].reason == "it has scheduled a wake-up, which is due in 1h"


def test_wake_ups_have_a_ceiling():
    far, again = Watched(), Watched()
    far.until(600, lambda _: doing(Activity.IDLE, wakes_at=at(24 * 60)))
    assert far.actions == [(5, Action.REMIND), *ladder(15)]
    again.until(600, lambda m: doing(Activity.IDLE, wakes_at=at(m + 2)))
    assert [pair for pair in again.actions if pair[1] != Action.REMIND] == ladder(120)


def test_a_background_task_brings_one_reminder_at_the_threshold():
    polecat = Watched()
    polecat.until(600, lambda _: doing(Activity.TOOL, busy=Busy.BACKGROUND))
    assert polecat.actions == [(15, Action.REMIND), *ladder(60)]


def test_a_subagent_that_hangs_is_a_stall_and_is_named():
    verdicts = Watched().until(15, lambda _: doing(Activity.THINKING, subagent=True))
    assert verdicts[15].action == Action.NUDGE and "subagent" in verdicts[15].finding


@pytest.mark.parametrize(
    ("seen", "reminded_at"),
    [
        (lambda replies: doing(Activity.IDLE, steps=replies, question="Which?"), [5, 10]),
        (lambda _: doing(Activity.IDLE, question="Which?"), [5]),
        (lambda _: doing(Activity.TOOL, busy=Busy.BACKGROUND, question="Which?"), [15]),
    ],
)
def test_a_question_goes_to_the_person_after_the_reminders_and_then_waits(seen, reminded_at):
    polecat = Watched()
    verdicts = polecat.until(600, lambda _: seen(len(polecat.actions)))
    assert polecat.actions == [(minute, Action.REMIND) for minute in reminded_at]
    later = {(v.state, v.concern) for minute, v in verdicts.items() if minute >= 20}
    assert later == {(State.WAITING, AlertCause("question", "Which?"))}


@pytest.mark.parametrize("seen", [lambda m, **more: doing(Activity.THINKING, **more), circling])
def test_an_agent_that_no_nudge_reaches_is_restarted_while_restarts_are_left(seen):
    def life(restarts):
        polecat = Watched()
        polecat.until(
            20 + 10 * restarts,
            lambda m: seen(m, unread=("Stuck?",) * (m > 15)) | {"restarts": restarts},
        )
        return polecat.actions

    assert life(1)[:2] == [(15, Action.NUDGE), (20, Action.RESTART)]
    assert life(2) == ladder(15)


def test_a_long_tool_is_not_restarted_nor_an_agent_that_a_person_is_using():
    tool, used = Watched(), Watched()
    tool.until(600, lambda _: doing(Activity.TOOL, unread=("Stuck?",)))
    assert tool.actions == ladder(60)
    used.until(600, lambda m: doing(Activity.THINKING, unread=("Stuck?",), draft=m > 15))
    assert used.actions == [(15, Action.NUDGE)]


def spending(calls, activity=Activity.THINKING):
    reading = doing(activity, steps=calls, tool_calls=calls, tokens=Tokens(calls * 100))
    return reading | {"task_tokens": calls * 100}


@pytest.mark.parametrize("waiting_for", ["", "Which?"])
def test_an_agent_that_goes_on_past_its_budget_is_stopped_after_a_few_calls(waiting_for):
    polecat = Watched(token_budget=1000)
    for calls in range(1, 17):
        polecat.look(calls / 10, waiting_for=waiting_for * (calls >= 10), **spending(calls))
    assert polecat.actions == [(1.0, Action.ASK_PAUSE), (1.6, Action.STOP)]


def test_so_is_one_that_goes_on_slowly():
    polecat = Watched(token_budget=100)
    polecat.until(10, lambda m: spending(m // 5))
    assert polecat.actions == [(5, Action.ASK_PAUSE), (10, Action.STOP)]


def test_an_agent_that_stops_when_asked_is_left_and_is_told_when_the_budget_is_raised():
    polecat = Watched(token_budget=1000)
    polecat.look(1, **spending(10))
    polecat.look(2, **spending(13, Activity.IDLE))
    polecat.until(602, lambda _: spending(13, Activity.IDLE))
    polecat.policy = Watched(token_budget=2000).policy
    for minute in (603, 604):
        polecat.look(minute, **spending(13, Activity.IDLE))
    assert polecat.actions == [(1, Action.ASK_PAUSE), (603, Action.CARRY_ON)]


@pytest.mark.parametrize("gone", [{"pending": "resume"}, {"ended": "exit status 1"}])
def test_no_agent_is_started_or_removed_while_its_budget_is_spent(gone):
    polecat = Watched(token_budget=1000)
    verdicts = polecat.until(600, lambda _: gone | {"alive": False, "task_tokens": 1000})
    assert polecat.actions == [] and verdicts[600].concern.kind == "budget"
    assert polecat.look(601, alive=False, pending="resume", task_tokens=999).action == Action.LAUNCH


def test_a_stop_that_was_cut_short_is_carried_out():
    seen = {"alive": False, "pending": "resume", "task_tokens": 1, "lingers": True}
    assert Watched(token_budget=1).look(1, **seen).action == Action.STOP


def test_a_budget_is_looked_at_before_it_is_far_overrun():
    polecat, minute = Watched(token_budget=100_000), 0.5
    while not polecat.actions:
        wait = polecat.look(minute, **spending(round(minute * 140))).recheck_in or 0
        minute += min(5, wait / MINUTE)
    assert polecat.record.tokens < 103_000


def test_a_handoff_is_asked_for_only_where_it_is_read_before_a_compaction():
    full = {"context_used": 0.9}
    for seen, asked in (
        (doing(Activity.TOOL, **full), True),
        (doing(Activity.TOOL, busy=Busy.COMPACTION, **full), False),
        (doing(Activity.TOOL, hears_mid_turn=False, **full), False),
        (doing(Activity.IDLE, hears_mid_turn=False, **full), True),
    ):
        assert (Watched().look(1, **seen).action == Action.ASK_HANDOFF) == asked


def test_a_context_that_fills_again_after_a_compaction_is_asked_again():
    polecat = Watched()
    polecat.until(200, lambda m: doing(Activity.THINKING, steps=m, context_used=m % 100 / 100))
    assert polecat.actions == [(80, Action.ASK_HANDOFF), (180, Action.ASK_HANDOFF)]


def test_each_clear_brings_the_task_once():
    polecat = Watched()
    polecat.until(50, lambda m: doing(Activity.THINKING, steps=m, clears=m // 20))
    assert polecat.actions == [(20, Action.BRIEF), (40, Action.BRIEF)]


def test_a_failure_that_writes_a_new_log_each_time_has_a_ceiling():
    def seen(m):
        circle = Circle(FAILING, at(m), failing=True)
        return doing(Activity.TOOL, circle=circle) | {"files_at": at(m), "contents": str(m)}

    polecat = Watched()
    verdicts = polecat.until(600, seen)
    assert polecat.actions == ladder(60) and verdicts[60].finding == FAILING


@pytest.mark.parametrize(
    ("draft", "last_key", "stopped_at"),
    [(True, None, 10), (False, at(1), 10), (True, at(9), 15)],
)
def test_only_keys_just_pressed_put_off_a_stop_for_the_budget(draft, last_key, stopped_at):
    def seen(m):
        reading = doing(Activity.THINKING, steps=m, draft=draft)
        return reading | {"task_tokens": m * 100, "last_key": last_key if m > 5 else None}

    polecat = Watched(token_budget=100)
    polecat.look(5, **seen(5) | {"last_key": at(1)})
    verdicts = polecat.until(stopped_at, seen)
    assert polecat.actions == [(5, Action.ASK_PAUSE), (stopped_at, Action.STOP)]
    assert {verdict.concern.kind for verdict in verdicts.values()} == {"budget"}


def test_an_agent_whose_launch_was_never_recorded_is_stopped_too():
    seen = {"alive": True, "pending": "resume", "task_tokens": 1}
    assert Watched(token_budget=1).look(1, **seen).action == Action.STOP


def test_an_agent_that_paused_under_a_release_that_kept_no_count_is_not_stopped():
    polecat = Watched(token_budget=1000)
    polecat.record.asked_pause = True
    polecat.until(60, lambda _: spending(10, Activity.IDLE))
    assert polecat.actions == []


@pytest.mark.parametrize("tokens", [1000, 200_000])
@pytest.mark.parametrize(
    ("activity", "question"),
    [(Activity.IDLE, "Which?"), (Activity.DIALOG, ""), (Activity.TOOL, "")],
)
def test_a_budget_is_watched_during_a_wait_which_may_end_at_any_moment(activity, question, tokens):
    polecat = Watched(token_budget=200_000, max_reminders=0)
    seen = doing(activity, question=question, tokens=Tokens(tokens)) | {"task_tokens": tokens}
    assert polecat.until(20, lambda _: seen)[20].recheck_in == 10


def test_a_budget_that_is_far_off_costs_no_patrol():
    seen = doing(Activity.DIALOG, tokens=Tokens(1)) | {"task_tokens": 1}
    assert Watched(token_budget=10**9).look(1, **seen).recheck_in > 5 * MINUTE
    assert Watched().look(1, **seen).recheck_in is None
