"""What the adapters make of recordings of what the real CLIs do over hours."""

import pytest

from polecat._agents.clis.hooks import HANDOFF_REQUEST, answer_hook, changing_signals
from polecat._agents.interface import Activity, Busy
from polecat._agents.turns import polecat_transcripts, read_turns
from tests.agents.situations import QUESTION
from tests.polecat.agents.long_replay import LongReplay


@pytest.fixture(params=("claude", "codex", "gemini"))
def session(request, tmp):
    return LongReplay(tmp, request.param)


def only(*clis):
    return pytest.mark.parametrize("session", clis, indirect=True)


def test_a_failure_that_repeats_is_a_circle_until_an_edit(session):
    circle = session.play_to("same failure").circle
    assert circle.seen.startswith("`date '+1 failed in") and not circle.polling
    assert circle.seen.endswith("` has failed in the same way 4 times")
    assert circle.failing and circle.error.startswith("1 failed in 0.")
    assert session.play_to("same failure", later=600).circle is None  # Its request hangs.
    assert session.play_to("test after an edit").circle is None


def test_edits_that_undo_each_other_are_a_circle_and_no_steps(session):
    before, after = session.play_to("test after an edit"), session.play_to("edit and revert")
    assert after.circle.seen.endswith("README.md` has had the same result 3 times")
    assert after.tool_calls - before.tool_calls == 6
    assert after.last_step_at < after.circle.at


def test_waiting_for_a_command_is_polling_whatever_it_prints(session):
    circle = session.play_to("polling").circle
    assert circle.polling and circle.seen.endswith("` 3 times")
    assert ("cat fifo" if session.launched.cli == "codex" else "sleep") in circle.seen


@pytest.mark.parametrize("reply", ["thought", "answer"])
def test_a_reply_that_comes_in_shows_on_the_screen(session, reply):
    first, second = session.play_to(reply), session.play_to(f"more {reply}")
    assert (first.activity, first.steps) == (Activity.THINKING, second.steps)
    assert None is not first.streamed != second.streamed is not None


@only("claude")
def test_so_does_a_file_that_claude_writes(session):
    assert None is not session.play_to("write").streamed != session.play_to("more write").streamed


def test_a_reply_that_hangs_stands_still_behind_its_spinner(session):
    assert session.play_to("hung").streamed == session.play_to("still hung").streamed is not None


@only("claude")
@pytest.mark.parametrize(("error", "waits"), [("429 Too many", True), ("500 Broken", False)])
def test_a_retry_is_waited_for_only_at_a_rate_limit(session, error, waits):
    session.play_to("hung")
    session.moment["screen"][0] = f"✻ {error} · retrying in 26s · attempt 1/1"
    assert (session.play_to("hung").busy == Busy.RATE_LIMIT) == waits


def test_a_question_is_kept_until_it_goes_back_to_work(session):
    assert not session.play_to("tried").question
    asking = session.play_to("question")
    assert asking.activity == Activity.IDLE
    assert asking.question == asking.last_message and asking.question.endswith(QUESTION)
    assert not session.play_to("compacted").question


def test_a_compaction_is_known_is_paid_for_and_empties_the_context(session):
    during = session.play_to("compacting")
    assert (during.activity, during.busy) == (Activity.TOOL, Busy.COMPACTION)
    after = session.play_to("compacted")
    assert (after.activity, after.context_used) == (Activity.THINKING, 0)
    # Codex records what its request used, which the scripted model gave as 110.
    paid = after.tokens.total - during.tokens.total
    assert paid == 110 if session.launched.cli == "codex" else 600_000 <= paid < 620_000
    assert 0 < session.play_to("after the compaction").context_used < 0.05


@only("claude")
def test_a_request_to_hand_off_is_dropped_by_a_compaction(session):
    session.play_to("compacting")
    with changing_signals(session.place.state_dir) as state:
        state["waiting"] = [f"[gt] {HANDOFF_REQUEST}", "[gt from mayor] Use tabs."]
    assert session.play_to("compacted").unread == ("[gt from mayor] Use tabs.",)


def persons_turns(session):
    turns = (read_turns(path) for path in polecat_transcripts(session.place.state_dir))
    return [turn.text for conversation in turns for turn in conversation if turn.by_person]


def test_an_answer_in_a_dialog_is_the_persons_turn_and_a_summary_is_not(session):
    assert QUESTION in session.play_to("dialog").detail
    assert persons_turns(session) == []
    session.play_to("answered")
    assert persons_turns(session) == [f'SQLite\n(In answer to the question "{QUESTION}")']


@only("claude")
def test_a_plan_is_shown_whole_and_what_the_person_says_to_it_is_a_turn(session):
    plan = session.play_to("plan")
    assert plan.activity == Activity.DIALOG
    assert plan.detail.startswith("# Move it\n- 0\n") and "- 54\n" in plan.detail
    session.play_to("plan refused")
    assert persons_turns(session)[-1] == "Use tabs."


@only("claude")
def test_a_wake_up_has_its_time_and_a_background_task_is_told_from_a_tool(session):
    asleep = session.play_to("wake-up")
    assert asleep.activity == Activity.IDLE and 2900 < asleep.wakes_at - session.now < 3070
    waiting = session.play_to("background")
    assert (waiting.activity, waiting.busy) == (Activity.TOOL, Busy.BACKGROUND)
    assert waiting.wakes_at is None


@only("claude", "codex")
def test_a_background_subagent_that_waits_for_its_model_is_no_running_tool(session):
    reading = session.play_to("subagent")
    assert (reading.activity, reading.subagent) == (Activity.THINKING, True)


def test_a_cleared_conversation_is_idle_and_is_counted_once(session):
    assert session.play_to("answered").clears == 0
    cleared = session.play_to("cleared")
    assert cleared.clears == 1
    assert cleared.activity == Activity.IDLE or cleared.subagent
    assert session.play_to("told again").clears == 1
    session.launched.launch(resume=True)
    assert session.play_to("told again").clears == 0


@pytest.mark.parametrize(
    "odd",
    [
        {"background_tasks": ["build", None]},
        {"background_tasks": 2},
        {"session_crons": [{"next_fire_at": "2030-01-01T00:00:00Z"}, "hourly"]},
        {"session_crons": {"next_fire_at": 1}},
        {"context_window": 200_000},
        {"context_window": {"context_window_size": "200k"}},
        {"transcript_path": 7},
    ],
)
def test_a_turn_ends_whatever_else_its_hook_reports(odd):
    state = {"session": "s", "busy": True}
    assert answer_hook(state, {"hook_event_name": "Stop", "session_id": "s"} | odd, 1) == ({}, True)
    assert (state["busy"], state["wakes_at"], state["transcript"]) == (False, None, "")
    assert "window" not in state
