"""`assess` on a fake clock, at the real defaults."""

import pytest

from polecat._agents.interface import Activity
from tests.witness.rules.watched import DEFAULTS, EPOCH, MINUTE, Watched, doing, ladder
from witness._patrol.load import parse_watch_state
from witness._rules.assess import assess
from witness._rules.model import Action, Observation, Screen, State, WatchState
from witness._rules.screen import has_new_line


def test_the_defaults_are_those_of_the_manual():
    timings = DEFAULTS.patrol_interval, DEFAULTS.stall_threshold, DEFAULTS.nudge_timeout
    assert timings == (5 * MINUTE, 15 * MINUTE, 5 * MINUTE)
    assert (DEFAULTS.max_nudges, DEFAULTS.zombie_threshold) == (2, 30 * MINUTE)


def test_silence_gets_two_nudges_then_an_escalation_then_a_nuke():
    polecat = Watched()
    verdicts = polecat.until(120)
    assert polecat.actions == ladder(15)
    assert [verdicts[minute].state for minute in (10, 15, 20, 25)] == [
        State.WORKING,
        State.STALLED,
        State.STALLED,
        State.UNRESPONSIVE,
    ]
    assert (verdicts[10].next_action, verdicts[10].next_in) == (Action.NUDGE, 5 * MINUTE)


@pytest.mark.parametrize("last_line", [5.01, 7, 8.01, 9.99])
def test_a_stall_behind_a_spinner_is_found_well_within_a_patrol_and_never_early(last_line):
    polecat, minute = Watched(), 0
    while not polecat.actions:
        spinner = f"\nThinking {round(minute * 60)}s" if minute >= last_line else ""
        verdict = polecat.look(minute, screen=f"starting{spinner}")
        minute = min(minute // 5 * 5 + 5, minute + (verdict.recheck_in or 0) / MINUTE)
    assert 0 <= polecat.actions[0][0] - (last_line + 15) <= 3


def test_an_agent_with_a_transcript_needs_no_look_between_patrols():
    assert Watched().look(1, **doing(Activity.THINKING, steps=1)).recheck_in == 15 * MINUTE


def test_assessing_leaves_the_past_as_it_was():
    past = WatchState(launch=1, screen="one", commit="a")
    seen = Observation(EPOCH, screen=Screen("one\ntwo"), commit="b", last_key=EPOCH)
    assert assess(seen, past, DEFAULTS, MINUTE).record.commit == "b"
    assert past == WatchState(launch=1, screen="one", commit="a")


def test_a_record_with_other_fields_than_ours_is_recalled():
    stored = '{"clock": 7.5, "wordings": [1, 2], "nudges": 1}'
    assert parse_watch_state(stored) == WatchState(7.5, nudges=1)


def test_a_stall_that_falls_due_between_patrols_brings_a_look():
    assert Watched().look(13).recheck_in == 2 * MINUTE


def test_extra_patrols_hurry_nothing():
    polecat = Watched()
    for second in range(0, 30 * 60 + 1, 30):
        polecat.look(second / 60)
    assert polecat.actions == ladder(15)


@pytest.mark.parametrize(
    "frame",
    [
        lambda m: "⠋⠙⠹⠸⠼⠴⠦"[m % 7] + f" Working ({m}m 3s)",
        lambda m: "|/-\\"[m % 4] + f" elapsed 00:{m:02}:00",
        lambda m: f"Thinking{'.' * (m % 3)} {m * 60}",
        lambda m: f"a: {m}\nb: {m + 1}",
        lambda m: f"weights.bin: 42% 353M/840M [{m:02}:00, {353 / (m + 1):.1f}MB/s]",
    ],
)
def test_spinners_and_timers_are_not_progress(frame):
    polecat = Watched()
    polecat.look(0, screen=frame(0))
    polecat.until(120, lambda minute: {"screen": frame(minute)})
    assert polecat.actions == ladder(15)


def test_the_echo_of_a_nudge_is_not_progress():
    polecat = Watched()
    echo = "\nyou said: [gt] Are you stuck? Check your current task and report status."
    polecat.until(120, lambda _: {"screen": "starting" + echo * len(polecat.actions)})
    assert polecat.actions == ladder(15)


@pytest.mark.parametrize(
    "signal",
    [
        lambda m: {"commit": f"c{m}"},
        lambda m: {"files_at": EPOCH + m * MINUTE},
        lambda m: doing(Activity.THINKING, steps=m, tool_calls=m),
    ],
)
def test_work_holds_off_a_stall_for_ever(signal):
    polecat = Watched()
    polecat.until(600, signal)
    assert polecat.actions == []


@pytest.mark.parametrize(
    "signal",
    [
        lambda m: {"screen": "\n".join(f"step {n}" for n in range(m))},
        lambda m: {"screen": f"Downloading {m}%"},
        lambda m: {"screen": f"Done: {m}/900"},
        lambda m: {"screen": "test_cart.py " + "." * (m // 5)},
        lambda m: {"written_at": EPOCH + m * MINUTE},
        lambda m: {"cpu_seconds": m * MINUTE},
        lambda m: doing(Activity.TOOL),
    ],
)
def test_output_cpu_and_a_tool_hold_it_off_only_until_the_ceiling(signal):
    polecat = Watched()
    polecat.until(600, signal)
    assert polecat.actions == ladder(60)


def test_screen_and_cpu_count_for_nothing_when_the_agent_has_an_adapter():
    polecat = Watched()
    busy = doing(Activity.THINKING)
    polecat.until(120, lambda m: busy | {"cpu_seconds": m * MINUTE, "screen": "word " * m})
    assert polecat.actions == ladder(15)


def test_progress_clears_the_nudges():
    polecat = Watched()
    verdicts = polecat.until(120, lambda minute: {"commit": "new" if minute >= 25 else ""})
    assert (verdicts[25].state, verdicts[25].record.nudges) == (State.WORKING, 0)
    assert polecat.actions == ladder(15)[:2] + ladder(40)


def test_an_answer_with_no_tool_call_clears_nothing():
    polecat = Watched()
    polecat.until(120, lambda _: doing(Activity.THINKING, steps=len(polecat.actions)))
    assert polecat.actions == ladder(15)


def test_an_agent_that_only_stirs_after_each_nudge_comes_to_an_end():
    polecat = Watched()

    def stirring(_):
        nudges = sum(action == Action.NUDGE for _, action in polecat.actions)
        return doing(Activity.THINKING, steps=nudges, tool_calls=nudges)

    polecat.until(600, stirring)
    assert polecat.actions[-1][1] == Action.NUKE


def test_files_are_probed_only_once_a_stall_is_due_and_dated_by_their_change():
    polecat = Watched()
    assert not polecat.look(10, files_at=None).needs_files
    unprobed = Observation(wall=EPOCH + 15 * MINUTE, screen=Screen("starting"))
    assert assess(unprobed, polecat.record, DEFAULTS, 15 * MINUTE).needs_files
    polecat.until(120, lambda _: {"files_at": EPOCH + 5 * MINUTE})
    assert polecat.actions == ladder(20)


@pytest.mark.parametrize("step", [8 * 3600, -3600])
def test_an_edit_still_counts_across_a_suspend_or_a_clock_step(step):
    polecat = Watched()
    polecat.until(10)
    verdict = polecat.look(15, wall=EPOCH + 15 * MINUTE + step, files_at=EPOCH + 12 * MINUTE)
    assert (verdict.state, verdict.action) == (State.WORKING, Action.NONE)


def test_a_dead_agent_is_restarted_with_back_off_and_is_a_zombie_after_thirty_minutes():
    def dead(restarts):
        return {"alive": False, "ended": "exit status 1", "restarts": restarts}

    waits = [Watched().look(5, **dead(restarts)).next_in for restarts in (0, 1)]
    assert waits == [2, 4]
    polecat = Watched()
    verdicts = polecat.until(120, lambda _: dead(2))
    assert polecat.actions == [(35, Action.NUKE)]
    assert (verdicts[30].state, verdicts[35].state) == (State.DEAD, State.ZOMBIE)


def test_a_failed_probe_justifies_nothing_and_its_time_does_not_count():
    polecat = Watched()
    polecat.until(10)
    seen = Observation(wall=EPOCH + 9000, alive=False, failed_probe="tmux gave no answer")
    verdict = assess(seen, polecat.record, DEFAULTS, 9000)
    assert (verdict.state, verdict.action) == (State.UNKNOWN, Action.NONE)
    assert verdict.record.clock == 10 * MINUTE
    assert verdict.concern.kind == "unknown"


@pytest.mark.parametrize(
    "seen",
    [
        lambda m: {"held": True},
        lambda m: {"held": True, "alive": False},
        lambda m: {"frozen": True},
        lambda m: {"waiting_for": "which database?"},
        lambda m: doing(Activity.DIALOG, detail="Proceed? (y/n)"),
        lambda m: doing(Activity.IDLE, draft=True),
        lambda m: doing(Activity.IDLE) | {"last_key": EPOCH + (m - 2) * MINUTE},
    ],
)
def test_nothing_is_done_to_a_polecat_that_waits(seen):
    polecat = Watched()
    verdicts = polecat.until(600, seen)
    assert {verdict.state for verdict in verdicts.values()} == {State.WAITING}
    assert polecat.actions == []


def test_a_terminal_left_attached_hides_a_stall_only_until_the_ceiling():
    polecat = Watched()
    polecat.until(600, lambda _: {"last_key": EPOCH})
    assert polecat.actions == ladder(60)


def test_a_spawn_is_left_alone_while_its_spawner_lives():
    polecat = Watched()
    polecat.until(600, lambda _: {"phase": "spawning", "attended": True, "alive": False})
    assert polecat.actions == []
    assert polecat.look(605, phase="spawning", alive=False).action == Action.ROLL_BACK


def test_an_idle_agent_is_reminded_at_once_and_only_twice():
    polecat = Watched()
    for steps in (1, 1, 2, 3, 4):
        polecat.look(1, **doing(Activity.IDLE, steps=steps))
    assert polecat.actions == [(1, Action.REMIND)] * 2


def test_a_usage_limit_costs_no_nudge_and_ends_at_its_reset_or_the_ceiling():
    for resets_at, woken in ((EPOCH + 100 * MINUTE, 100), (EPOCH + 10**7, 365)):
        polecat = Watched()
        polecat.until(woken, lambda _, at=resets_at: doing(Activity.LIMIT, limit_resets_at=at))
        assert polecat.actions == [(woken, Action.WAKE)]
        assert polecat.record.nudges == 0


def test_a_full_context_is_asked_once_to_hand_off():
    polecat = Watched()
    polecat.until(100, lambda m: doing(Activity.THINKING, steps=m, context_used=m / 100))
    assert polecat.actions == [(80, Action.ASK_HANDOFF)]


def test_the_end_of_tmux_is_resumed_and_is_no_death():
    verdict = Watched().look(5, alive=False, lost_server="12 boot:34", restarts=2)
    assert (verdict.state, verdict.action) == (State.WAITING, Action.RESUME)


def test_a_slow_spinner_drawn_again_below_an_echo_is_no_new_line():
    before = "| Thinking 150s[gt] Are you stuck?\n"
    assert not has_new_line(WatchState(screen=before), Screen(before + "| Thinking 152s"))
    assert has_new_line(WatchState(screen=before), Screen(before + "Compiling"))
