"""An agent that works, or waits for good reason, is left alone."""

import os
import shutil
import signal
import subprocess
import sys
import time
from unittest import mock

import pytest

from gastown._core.daemon.identity import DEACON, Daemon
from gastown._core.store.tables.polecats import Polecat
from gastown._core.system.processes import identify
from gastown._core.tmux import client
from tests.e2e.failures.scenes import (
    CEILING,
    PATROL,
    STALL,
    WHEN_TOLD,
    ZOMBIE,
    actions,
    agent,
    attached,
    change,
    first_patrol,
    go,
    kinds,
    open_alerts,
    pid_in,
    python,
    running,
    screen,
    sling_all,
    supervise,
    wait_busy_second,
    wait_ended,
    wait_patrols,
    wait_redrawn,
    wait_shown,
    witness_status,
)
from tests.support.cli import gt
from tests.support.repos import commit, git, write
from tests.support.town import IDLE, LISTENER, TestTown
from tests.support.waiting import until
from witness._patrol import files

HARM = ("nudge", "restart", "resume", "escalate", "removing", "daemon_restarted")
HOUR = 3600
PRINTERS = {
    "counts": "echo step $n",
    "numbers": "echo $n",
    "dates": "date +%T.$n",
    "logs": 'echo "[$(date +%T)] INFO test_case_$n passed in 12 ms"',
    "floods": 'seq -f "row $n.%g" 70',
    "pages": r'printf "\033[H\033[JEditing %sfile.py\n" $(echo $n | tr 0-9 a-j)',
}
# A daemon whose wall clock is ahead by the seconds in a file.
STEPPED_WITNESS = """
import datetime, importlib, pathlib, sys, time
real, step = time.time, pathlib.Path(sys.argv[2])
time.time = lambda: real() + float(step.read_text() or 0)
class Stepped(datetime.datetime):
    now = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))
for name in "executors.base", "schedulers.base", "triggers.interval":
    importlib.import_module(f"apscheduler.{name}").datetime = Stepped
from gastown._core.daemon.entry import Daemon, Town, become
become(Town(pathlib.Path(sys.argv[1])), Daemon("witness", "shop"))
"""


def repeating(step):
    return f"(n=0; while :; do n=$((n+1)); {step}; sleep 0.25; done) &\n{LISTENER}"


def inside(town, name):
    """The environment by which `gt` knows which polecat runs it."""
    return {"GT_RIG": "shop", "GT_POLECAT": name, "GT_SPAWN_ID": town.polecat(name).id}


@pytest.fixture
def stranger():
    with subprocess.Popen(["sleep", "9999"], start_new_session=True) as process:
        yield identify(process.pid)
        process.kill()


def test_an_old_polecat_done_does_not_hit_a_namesake(town):
    town.sling(IDLE, "--name=ash")
    first = inside(town, "ash")
    gt("mail", "send", "shop/witness", "-s", "POLECAT_DONE ash", env=first)
    gt("mail", "send", "shop/witness", "-s", "POLECAT_DONE ash")
    gt("polecat", "nuke", "ash")
    town.sling(IDLE, "--name=ash")
    gt("mail", "send", "shop/witness", "-s", "POLECAT_DONE ash", env=first)

    assert actions(town, 0, 0) == {"ash": []}
    assert town.polecat("ash").phase == "running" and agent(town, "ash").is_alive()


def test_one_polecat_cannot_send_polecat_done_for_another(town):
    sling_all(town, ash=IDLE, birch=IDLE)
    for subject in ("POLECAT_DONE ash", "polecat done: shop/polecats/ASH"):
        gt("mail", "send", "shop/witness", "-s", subject, env=inside(town, "birch"))

    assert actions(town, 0, 0) == {"ash": [], "birch": []}
    assert len(town.events("mail_set_aside")) == 2


def test_a_set_up_that_outlasts_every_threshold_is_left_alone(town):
    town.set(polecat__setup_command=f'echo $$ > "$HOME/set-up"; {WHEN_TOLD}')
    with running(("sling", "Do it", "--agent", IDLE, "--name=ash", "--no-boot")) as (_, results):
        pid_in(town.home / "set-up")

        assert actions(town, 0, STALL, ZOMBIE, 10 * CEILING) == {"ash": []}
        assert town.polecats()["ash"]["state"] == "spawning"
        assert gt("polecat", "stale", "--json").json == []
        go(town)
        assert [run.code for run in results()] == [0]

    assert actions(town, 0, STALL - PATROL) == {"ash": []}


def test_an_agent_that_prints_new_lines_is_working_and_gets_no_keys(town):
    sling_all(town, **{name: repeating(step) for name, step in PRINTERS.items()})

    done = actions(town, 0, STALL, STALL, STALL, between=lambda: wait_redrawn(town, *PRINTERS))

    assert done == {name: [] for name in PRINTERS}
    assert town.events("stalled", "waiting") == []


def test_an_agent_that_is_silent_over_a_busy_build_is_working(town):
    compiler = "sh -c 'n=0; while [ $n -lt 9000 ]; do n=$((n+1)); done'"
    town.sling(f"{WHEN_TOLD}; while :; do {compiler}; done", "--name=ash")
    first_patrol(town)
    go(town)

    wait_busy_second(town, "ash")
    verdict = town.patrol(after=STALL)["ash"]

    assert (verdict.state, verdict.action) == ("working", "none")
    assert "CPU" in verdict.reason


def test_an_agent_that_only_changes_files_is_working_for_as_long_as_it_does(town):
    names = ["edits", "creates", "deletes", "commits", "detached", "nested"]
    edits, creates, deletes, commits, detached, nested = sling_all(
        town, **dict.fromkeys(names, LISTENER)
    )
    commit(deletes, {f"old/{n}.txt": "" for n in range(5)})
    git(detached, "checkout", "-q", "--detach")
    git(nested, "init", "-q", "inner")
    rounds = iter(range(5))

    def work():
        n = next(rounds)
        write(edits, {"README.md": f"version {n}"})
        write(creates, {f"src/deep/{n}.py": ""})
        (deletes / f"old/{n}.txt").unlink()
        commit(commits, {"a.txt": str(n)})
        commit(detached, {"a.txt": str(n)})
        write(nested, {"inner/a.txt": str(n)})

    assert actions(town, 0, *[CEILING] * 3, between=work) == {name: [] for name in names}
    assert all(actions(town, STALL, STALL).values())


@pytest.mark.parametrize("fault", ["echo lost server >&2; exit 1", "exec sleep 60", "echo junk"])
def test_a_patrol_in_which_tmux_fails_or_hangs_does_nothing(town, tmp, fault):
    town.set(witness__max_restarts=0)
    sling_all(town, ash=LISTENER)
    town.patrol()
    write(tmp / "broken", {"tmux": f"#!/bin/sh\n{fault}\n"})
    (tmp / "broken/tmux").chmod(0o755)

    with (
        mock.patch.dict(os.environ, PATH=f"{tmp}/broken:{os.environ['PATH']}"),
        mock.patch.object(client, "_TIMEOUT", 0.3),
    ):
        verdict = town.patrol()["ash"]
        assert gt("polecat", "stale", "--cleanup", "--json").json == []

    assert (verdict.state, verdict.action) == ("unknown", "none")
    assert town.patrol()["ash"].state == "working"
    assert town.events(*HARM) == [] and town.alerts() == []


def test_a_deleted_tmux_socket_is_no_dead_server(town):
    sling_all(town, ash=LISTENER)
    before = agent(town, "ash")
    town.town.tmux_socket.unlink()

    assert town.patrol()["ash"].state == "unknown"

    until(lambda: town.patrol()["ash"].state == "working")
    assert before.is_alive() and town.events(*HARM) == []


def test_a_suspend_past_every_threshold_counts_against_nobody(town):
    limits = ["stall_threshold", "zombie_threshold", "busy_ceiling", "nudge_timeout"]
    town.set(witness__patrol_interval="500ms", **{f"witness__{key}": "8s" for key in limits})
    town.set(deacon__patrol_interval="1s")
    supervise(town)
    [sandbox] = sling_all(town, ash=IDLE)
    daemons = [town.process("deacon"), town.process("shop/witness")]
    write(sandbox, {"a.txt": "Work, up to the moment that the lid closes."})

    for process in daemons:
        process.signal(signal.SIGSTOP)
    time.sleep(9)
    for process in daemons:
        process.signal(signal.SIGCONT)
    wait_patrols(2)

    assert town.events("stalled", *HARM) == []
    assert all(process.is_alive() for process in daemons)


def test_patrols_go_on_and_do_no_harm_when_the_clock_steps_an_hour_either_way(town, tmp):
    town.set(witness__patrol_interval="300ms")
    sling_all(town, ash=LISTENER)
    (tmp / "step").write_text("0")
    argv = [sys.executable, "-c", STEPPED_WITNESS, town.town.root, tmp / "step"]

    with subprocess.Popen(argv) as witness:
        try:
            until(lambda: witness_status()["patrols"], step=0.2)
            for step in (HOUR, -HOUR):
                (tmp / "step").write_text(str(step))
                wait_patrols(3)
        finally:
            witness.kill()

    assert town.events("stalled", *HARM) == [] and town.alerts() == []


def test_edits_still_count_while_older_ones_bear_times_in_the_future(town):
    [sandbox] = sling_all(town, ash=LISTENER)
    write(sandbox, {"early.txt": "Written just before the clock was set back."})
    real, rounds = files._changed_at, iter(range(9))

    with mock.patch.object(
        files, "_changed_at", lambda path: real(path) + HOUR * (path.name == "early.txt")
    ):
        done = actions(
            town, 0, STALL, STALL, between=lambda: write(sandbox, {"b.txt": str(next(rounds))})
        )

    assert done == {"ash": []}


def test_an_empty_rig_is_patrolled_for_ten_thresholds_with_no_restart(town):
    town.set(witness__patrol_interval="500ms", witness__stall_threshold="500ms")
    supervise(town)

    wait_patrols(16)

    assert town.events(*HARM) == [] and town.mail() == []


def test_a_polecat_that_awaits_an_answer_is_left_alone_until_it_comes(town):
    sling_all(town, ash=LISTENER)
    gt("mail", "send", "shop/witness", "-s", "HELP: which schema?", env=inside(town, "ash"))

    assert actions(town, 0, STALL, 10 * CEILING) == {"ash": []}
    assert town.polecats()["ash"]["state"] == "waiting" and screen(town, "ash").strip() == ""

    [question] = town.mail()
    gt("mail", "reply", question["id"], "-m", "The new one")
    assert actions(town, 0, STALL - PATROL) == {"ash": []}
    [answer] = until(lambda: town.heard("ash"))
    assert "The new one" in answer


def test_the_daemons_and_tmux_outlive_the_polecat_that_started_them(town):
    gt("refinery", "stop")
    starts = 'gt witness start && gt deacon start && touch "$HOME/started"'
    sling_all(town, starter=f"{starts}; {IDLE}", other=IDLE)
    until((town.home / "started").exists, 120)
    survivors = [town.process("deacon"), town.process("shop/witness"), agent(town, "other")]

    gt("polecat", "nuke", "starter")

    wait_patrols(0)
    assert all(process.is_alive() for process in survivors)
    assert town.events("daemon_restarted") == []


def test_tmux_outlives_a_polecat_whose_set_up_started_it(town):
    helper = f"gt sling Help --name helper --agent '{IDLE}' --no-boot"
    town.set(polecat__setup_command=f'[ "$GT_POLECAT" = helper ] || {helper}')
    town.sling(IDLE, "--name=starter")
    survivors = [client.server_process(town.town), agent(town, "helper")]

    gt("polecat", "nuke", "starter")

    assert all(process.is_alive() for process in survivors)


def test_a_person_may_attach_interrupt_the_agent_and_think(town):
    interruptible = "try: print('working'); time.sleep(9999)\nexcept KeyboardInterrupt: pass\n"
    sling_all(town, ash=python(interruptible + "while True: hear(input('\\nInterrupted\\n> '))"))
    wait_shown(town, "ash", "working")

    with attached(town, "ash") as press:
        press("\x03")
        wait_shown(town, "ash", "Interrupted")
        assert actions(town, 0, STALL, PATROL, PATROL, PATROL) == {"ash": []}
        assert town.polecats()["ash"]["state"] == "waiting"

    assert town.heard("ash") == [] and len(town.alerts()) == 1
    assert actions(town, STALL, 1) == {"ash": ["nudge"]}
    assert open_alerts(town) == []


def test_a_held_polecat_is_the_persons_until_released_even_with_its_agent_quit(town):
    sling_all(town, idle=LISTENER, quit=f'{WHEN_TOLD}; rm "$HOME/go"')
    for name in ("idle", "quit"):
        gt("polecat", "hold", name)
    go(town)
    wait_ended(town, "quit")

    assert actions(town, 0, STALL, ZOMBIE, 10 * CEILING) == {"idle": [], "quit": []}
    assert gt("polecat", "stale", "--cleanup", "--json").json == []
    assert len(town.alerts()) == 2

    for name in ("idle", "quit"):
        gt("polecat", "release", name)
    assert actions(town, 0, PATROL) == {"idle": [], "quit": ["restart"]}
    assert open_alerts(town) == []


def test_no_signal_reaches_a_process_that_now_has_a_pid_on_record(town, stranger):
    sling_all(town, ash=IDLE)
    started = agent(town, "ash").started
    gt("down", "--all")
    change(town, Polecat, town.polecat("ash").id, pid=stranger.pid, pid_started=started)
    records = [daemon.lock_file(town.town) for daemon in (DEACON, Daemon("witness", "shop"))]
    for path in [*records, client.server_file(town.town)]:
        path.write_text(f"{stranger.pid} {started}")

    gt("down", "--all")
    town.patrol()
    change(town, Polecat, town.polecat("ash").id, pid=stranger.pid, pid_started=started)
    gt("polecat", "nuke", "ash")

    assert stranger.is_alive()
    assert kinds(town, "ash", "launched", "nuked") == ["launched", "launched", "nuked"]


def test_two_towns_with_the_same_rig_and_polecat_names_do_not_meet(town, tmp):
    sling_all(town, ash=LISTENER)
    first = [agent(town, "ash"), client.server_process(town.town)]
    (tmp / "second").mkdir()
    second = TestTown(tmp / "second")
    sling_all(second, ash=IDLE)

    gt("nudge", "ash", "For the second")
    gt("polecat", "nuke", "shop", "--all")
    gt("down", "--all")

    assert all(process.is_alive() for process in first) and town.heard("ash") == []
    assert second.polecat("ash").phase == "removed"


def test_a_persons_own_process_in_a_sandbox_is_not_signalled(town):
    [sandbox] = sling_all(town, ash=IDLE)

    with subprocess.Popen([shutil.which("sleep"), "100000"], cwd=sandbox) as editor:
        gt("polecat", "nuke", "ash")
        survived = editor.poll() is None
        editor.kill()

    assert survived
