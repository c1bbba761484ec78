"""What the town knows of a loop, and does for one."""

import json
import os
import pty
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from deacon import _loops
from deacon._loops import quick_restarts_after
from gastown._core.system.locks.holders import is_stopped
from gastown._core.system.processes import identify
from gastown._core.town import Town
from gastown._tui.frame import next_frame
from gastown._tui.tables import FLEET
from gastown.api._areas.dashboard import ReadBoard
from gastown.api._client import Client
from refinery._loop.rig.cards import Card, all_cards, write_card
from tests.refinery.loop.scripted import GOAL, ms, says
from tests.refinery.loop.test_outages import fake_claude
from tests.support.cli import INSTALLED, gt
from tests.support.isolation import end_processes_of
from tests.support.repos import commit, git
from tests.support.waiting import until

pytestmark = pytest.mark.slow

ASKS = {
    1: f"case $prompt in *'No threads'*) {ms(40)};; *) {says('NEEDS_CONTEXT', 'Threads?')};; esac"
}


@pytest.fixture
def rig(project, tmp):
    """The project, as the rig `shop`. Notices go to a file."""
    gt("install")
    gt("rig", "add", "shop", project.path)
    gt("config", "set", "notify.command", f"cat >> {tmp}/notices")
    gt("config", "set", "refinery.mode", "merge")
    return project


def gated(tmp, then):
    """A step that says its pid, and waits for the file `go`."""
    return f"echo $$ >> {tmp}/pids; until test -f {tmp}/go; do sleep 0.05; done; {then}"


def worker(tmp, number):
    def started():
        return (tmp / "pids").exists() and (tmp / "pids").read_text().split()[number - 1 : number]

    return int(until(started)[0])


def status():
    return gt("status", "--json").json


def loops():
    return status()["rigs"][0]["loops"]


def notices(tmp):
    path = tmp / "notices"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def detach(project, steps, *flags, **changes):
    project.define(**changes)
    project.script(steps)
    ran = gt("loop", "run", "-y", "--detach", "--json", *project.flags, *flags, cwd=project.path)
    assert (ran.json["status"], ran.json["detached"]) == ("running", True)


def ended(project):
    until(lambda: not loops())
    return project.loop("status")


def saved_environments(tmp):
    return list((tmp / "home/gt/.gt/loops").glob("*/environment"))


def follow(command):
    return subprocess.run(["sh", "-c", command], stdin=subprocess.DEVNULL).returncode


def request(wanted):
    def found():
        return [
            each for each in gt("mq", "list", "--all", "--json").json if each["status"] == wanted
        ]

    return until(found)[0]


def test_a_paused_loop_is_shown_and_notified_once_with_a_command_that_works(rig, tmp):
    rig.run(ASKS)
    rig.loop("resume")
    (need,), (notice,) = status()["needs_you"], notices(tmp)
    assert (need["subject"], notice["command"]) == ("Loop fast asks: Threads?", need["command"])
    assert "Loop fast  paused  round 1/6, 0 kept" in gt("status").out
    (row,) = FLEET.rows(next_frame(Client().call(ReadBoard()), None))
    assert [text for text, _ in row.cells[:2]] == ["loop fast", "paused"]
    assert len(row.cells) == len(FLEET.columns)
    assert follow(need["command"].replace("ANSWER", "No threads")) == 0
    assert (status()["needs_you"], loops()) == ([], [])
    feed = gt("feed").out
    for part in ("loop started", "fast: round 1, keep", "met its exit, 1 of 1 round kept"):
        assert part in feed


def test_estop_freezes_a_loop_and_no_clock_runs_against_it(rig, tmp):
    rig.define(constraints={"step_timeout": "4s", "max_time": "6s"})
    rig.script({1: gated(tmp, ms(40))})
    command = [INSTALLED, "loop", "run", "--yes", *rig.flags]
    with subprocess.Popen(command, cwd=rig.path, stdin=subprocess.DEVNULL) as running:
        pid = worker(tmp, 1)
        assert "1 loop" in gt("estop").out
        (tmp / "go").touch()
        past_both_limits = time.monotonic() + 6.5
        until(lambda: not is_stopped(pid) or time.monotonic() > past_both_limits)
        assert (is_stopped(pid), is_stopped(running.pid)) == (True, False)
        assert loops()[0]["state"] == "frozen"
        gt("thaw")
    assert (running.returncode, rig.steps) == (0, ["worker:1", "reviewer:1"])


def test_a_loop_that_starts_in_a_frozen_rig_waits_for_the_thaw(rig, tmp):
    gt("estop")
    detach(rig, {1: ms(40)}, setup=f"touch {tmp}/ran")
    assert (loops()[0]["state"], (tmp / "ran").exists()) == ("frozen", False)
    gt("thaw")
    assert ended(rig)["result"] == "exit_met"


def test_a_loop_whose_terminal_hung_up_is_listed_until_it_is_stopped(rig, tmp):
    rig.define()
    rig.script({1: gated(tmp, ms(40))})
    command = [INSTALLED, "loop", "run", "--yes", *rig.flags]
    with subprocess.Popen(command, cwd=rig.path, stdin=subprocess.DEVNULL) as running:
        worker(tmp, 1)
        running.send_signal(signal.SIGHUP)
    assert "interrupted" in status()["needs_you"][0]["subject"]
    assert "1 loop" in gt("rig", "remove", "shop", expect=1).err
    rig.loop("stop")
    assert (status()["needs_you"], loops()) == ([], [])


def test_a_detached_loop_outlives_a_hang_up_a_kill_a_down_and_a_reboot(project, tmp):
    project.define()
    project.script({1: ms(80), 2: gated(tmp, ms("$WANTED"))})
    ours, theirs = pty.openpty()
    command = ["sh", "-c", '"$@"; sleep 600', "sh", INSTALLED, "loop", "run", "--detach"]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = os.environ | {"WANTED": "40"}
    with subprocess.Popen(
        [*command, *project.flags], cwd=project.path, env=env, start_new_session=True, **ends
    ) as shell:
        os.write(ours, b"yes\n")
        first = worker(tmp, 1)
        os.killpg(shell.pid, signal.SIGHUP)
    os.close(ours)
    os.close(theirs)
    assert (loops()[0]["state"], bool(identify(first))) == ("running", True)

    os.kill(loops()[0]["pid"], signal.SIGKILL)
    second = worker(tmp, 2)
    assert identify(first) is None

    gt("down")
    assert identify(second)
    assert "1 loop" in gt("down", "--all").out
    assert (identify(second), loops()[0]["state"]) == (None, "interrupted")
    assert "gt up" in [need["command"] for need in status()["needs_you"]]
    gt("up")
    worker(tmp, 3)

    end_processes_of(tmp / "home")
    (tmp / "go").touch()
    gt("up")
    result = ended(project)
    assert (result["metrics"], result["iterations"]) == ({"ms": [100, 80, 40]}, 2)
    (need,) = status()["needs_you"]
    assert "Loop fast met its exit, 2 of 2 rounds kept" in need["subject"]
    assert not list((tmp / "home/gt/.gt/loops").iterdir())


def test_a_detached_loop_pauses_and_goes_on_detached_once_answered(rig, tmp):
    detach(rig, ASKS)
    (notice,) = until(lambda: notices(tmp))
    until(lambda: not saved_environments(tmp))
    ran = gt("loop", "resume", "--answer", "No threads", cwd=rig.path)
    assert "Threads?" in notice["text"]
    assert "runs in the background" in ran.out
    assert ended(rig)["result"] == "exit_met"


def test_a_loop_that_was_stopped_stays_so_until_it_is_resumed(rig, tmp):
    detach(rig, {1: gated(tmp, ms(40))})
    pid = worker(tmp, 1)
    assert rig.loop("stop")["status"] == "interrupted"
    gt("down")
    gt("up")
    assert (identify(pid), loops(), rig.steps) == (None, [], ["worker:1"])
    (tmp / "go").touch()
    assert rig.loop("resume", "--no-detach")["result"] == "exit_met"


def test_keys_are_kept_only_while_the_town_may_restart_the_loop(rig, tmp):
    detach(rig, {1: gated(tmp, ms(40))})
    worker(tmp, 1)
    gt("down", "--all")
    (saved,) = saved_environments(tmp)
    assert saved.stat().st_mode & 0o077 == 0
    rig.script({1: f"test -e {saved} || {ms(40)}"})
    assert rig.loop("resume", "--no-detach")["result"] == "exit_met"


def test_a_process_that_keeps_dying_is_given_up(rig, tmp):
    detach(rig, {1: "kill -9 $(cut -d' ' -f1 $GT_LOOP_CHECKOUT/.git/gt/loops/fast/lock | head -1)"})
    (notice,) = until(lambda: notices(tmp), 120)
    assert "keeps ending at the step work" in notice["text"]
    assert rig.steps == ["worker:1"] * 6
    assert not saved_environments(tmp)
    rig.script({1: ms(40)})
    assert follow(notice["command"]) == 0
    assert ended(rig)["result"] == "exit_met"


def test_only_deaths_soon_after_a_start_add_up():
    card = Card(*"abcdefg", launched_at=1000, quick_restarts=3)
    assert [quick_restarts_after(card, now) for now in (1010, 2000, 10)] == [4, 1, 1]


def test_a_step_that_is_slow_to_kill_its_process_is_not_repeated_for_ever(rig, tmp, monkeypatch):
    rig.run(ASKS)
    town, launches = Town(tmp / "home/gt"), []
    (card,) = all_cards(town)
    write_card(town, replace(card, detached=True, question=None))
    # This leaves `launched_at` far in the past, as a process that lived for long would.
    monkeypatch.setattr(_loops, "launch", lambda *both: launches.append(write_card(*both)))
    for _ in range(12):
        _loops._restart(town, card)
    assert len(launches) == 10
    assert "keeps ending" in status()["needs_you"][0]["detail"]


def test_a_detached_loop_that_cannot_start_says_why(rig, tmp):
    detach(rig, {}, setup="echo no disk; false")
    assert "no disk" in until(lambda: notices(tmp))[0]["text"]
    until(lambda: not loops())


def test_a_loop_that_was_deleted_leaves_the_list(rig):
    rig.run(ASKS)
    shutil.rmtree(rig.path / ".git/gt/loops/fast")
    assert loops() == []
    gt("up")
    until(lambda: not status()["needs_you"])


def test_submit_lands_the_branch_verified_against_its_goal(rig):
    detach(rig, {1: ms(80), 2: ms(40)}, "--submit")
    merged = request("merged")
    assert (merged["id"], "unverified" in merged["marks"]) == (ended(rig)["request"], False)
    (asked,) = rig.asked
    assert (asked["turns"][0]["text"], asked.get("step")) == (GOAL, None)
    assert git(rig.path, "show", "main:src/ms") == "40"
    assert "Goal: Make the parser faster" in " ".join(gt("mq", "status", merged["id"]).out.split())


def test_a_branch_that_nothing_can_verify_does_not_land_in_silence(rig, tmp):
    rig.define()
    rig.script({1: ms(40)})
    ran = gt("loop", "run", "-y", "--detach", "--submit", *rig.flags[:2], cwd=rig.path)
    assert "no comparator" in ran.out + ran.err
    assert "unverified" in request("merged")["marks"]
    assert "goes on unverified" in until(lambda: notices(tmp))[0]["text"]


def test_the_last_mail_says_what_was_not_verified(rig, tmp):
    (tmp / "comparator.sh").write_text("echo Not logged in >&2; exit 1")
    detach(rig, {1: ms(40)}, witness=None)
    (notice,) = until(lambda: notices(tmp))
    assert notice["subject"].endswith("1 of 1 round kept, 1 unverified")
    assert "Final check: session-forest unverified" in notice["text"]


def test_the_rigs_own_comparator_outranks_the_loops(rig):
    gt("config", "set", "verify.comparator_command", "echo '{\"findings\": []}'")
    rig.run({1: ms(40)}, "--submit")
    assert ("unverified" in request("merged")["marks"], rig.asked) == (False, [])
    assert "no comparator" not in rig.said


def test_a_loop_that_fell_short_of_its_exit_waits_for_approval(rig):
    result = rig.run({1: ms(80)}, "--submit", rounds=1)
    assert (result["result"], request("held")["id"]) == ("budget_spent", result["request"])
    assert f"wait for `gt mq approve {result['request']}`" in rig.said
    assert "did not meet its exit" in status()["needs_you"][0]["detail"]


def test_more_rounds_do_not_land_a_branch_that_was_rejected(rig):
    gt("config", "set", "refinery.mode", "review")
    first = rig.run({1: ms(80), 2: ms(200)}, "--submit", rounds=1, exit=None)["request"]
    gt("mq", "reject", request("held")["id"])
    gt("config", "set", "refinery.mode", "merge")
    assert rig.loop("resume", "--iterations", "1")["request"] == request("held")["id"]
    assert f"rejected before, as {first}" in status()["needs_you"][0]["detail"]


def test_commits_that_a_loop_only_started_from_do_not_land_unasked(rig):
    git(rig.path, "switch", "-qc", "draft")
    commit(rig.path, {"half-done": "x\n"})
    rig.run({1: ms(40)}, "--submit")
    request("held")
    assert "half-done" not in rig.asked[0]["diff"]
    assert "commits that main lacks" in status()["needs_you"][0]["detail"]


def test_with_nothing_kept_nothing_is_submitted(rig):
    assert rig.run({1: ms(200)}, "--submit", rounds=1)["request"] is None
    assert "not submitted" in gt("loop", "status", cwd=rig.path).out


def test_more_rounds_that_add_nothing_to_a_merged_branch_leave_no_need(rig):
    rig.run({1: ms(80), 2: ms(200)}, "--submit", rounds=1, exit=None)
    request("merged")
    assert rig.loop("resume", "--iterations", "1")["request"] is None
    assert "no change that main lacks" in gt("loop", "status", cwd=rig.path).out
    assert loops() == []


def test_a_polecat_cannot_leave_a_loop_behind_and_a_faulty_file_makes_no_town(project):
    project.define()
    command = ("loop", "run", "-y", "--detach", *project.flags)
    assert "polecat" in gt(*command, cwd=project.path, env={"GT_SPAWN_ID": "x"}, expect=1).err
    project.define(exit="ms <")
    assert "line" in gt(*command, cwd=project.path, expect=1).err
    assert not (Path.home() / "gt").exists()


def test_costs_include_a_loops_tokens(rig, tmp):
    fake_claude(tmp)
    rig.run({1: ms(40)}, judge={"keep": "It is elegant"})
    assert any("fast" in line and "42" in line for line in gt("costs").out.splitlines())


def test_costs_include_the_tokens_of_a_loops_workers(rig, tmp):
    fake_claude(tmp, ms(40))
    rig.define()
    assert rig.loop("run", "--yes", "--agent", "claude")["tokens"] == 84  # With the review.
    assert any("fast" in line and "84" in line for line in gt("costs").out.splitlines())
