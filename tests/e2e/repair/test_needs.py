"""What stands still is listed in `gt status`, and its command sets it going."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sqlmodel import select

from gastown._core.daemon.health import health
from gastown._core.daemon.identity import daemon_at
from gastown._core.store.session import writing
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.store.tables.rigs import DaemonRecord
from tests.deacon.overview.scenes import add_task
from tests.e2e.repair.troubles import needs as needs_from_deacon
from tests.support.cli import INSTALLED, gt
from tests.support.repos import git, make_remote
from tests.support.town import COMMIT, IDLE
from tests.support.waiting import until

FINISHES = f"sleep 0.6; {COMMIT}; gt done; sleep 1000"
DAY = 86400.0
# A real daemon that patrols, but in which one function does nothing: a fault that no rule knows.
FAULTY_DAEMON = """
import pkgutil, sys
from gastown._core.daemon.entry import run_daemon

owner, _, name = sys.argv[3].rpartition(".")
setattr(pkgutil.resolve_name(owner), name, lambda *_, **__: None)
run_daemon(*sys.argv[1:3])
"""


@pytest.fixture(autouse=True)
def tested(town):
    town.set(refinery__test_command="true")


def needs(*rig):
    return gt("status", "--json", *rig).json["needs_you"]


def the_need(*rig):
    (need,) = until(lambda: needs(*rig))
    return need


def follow(need):
    """Run the entry's command in a shell, as it is printed."""
    assert f"\n    {need['command']}\n" in gt("status").out
    env = os.environ | {"PATH": f"{Path(INSTALLED).parent}:{os.environ['PATH']}"}
    ran = subprocess.run(need["command"], shell=True, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def all_land(town, *tasks):
    until(lambda: all(town.task(task).status == "merged" for task in tasks), 150)
    until(lambda: not needs())


def committed(town):
    """A polecat that has a commit, and whose successor would hand it in."""
    mark = town.home / "committed"
    work = f"if [ -e {mark} ]; then gt done; else {COMMIT}; touch {mark}; fi"
    slung = town.sling(f"sleep 0.6; {work}; {IDLE}")
    until(mark.exists)
    return slung


def a_day_passes(town):
    """Date everything back, except the heartbeats."""
    with writing(town.town) as db:
        for table, column in (
            (Task, "updated_at"),
            (MergeRequest, "updated_at"),
            (Event, "at"),
            (DaemonRecord, "started_at"),
        ):
            for row in db.exec(select(table)):
                setattr(row, column, getattr(row, column) and getattr(row, column) - DAY)
    for file in (town.town.settings_file, town.town.rig_settings_file(town.rig)):
        if file.exists():
            os.utime(file, (time.time() - DAY,) * 2)


@pytest.fixture
def faulty_daemon(town):
    started = []

    def start(address, function):
        argv = [sys.executable, "-c", FAULTY_DAEMON, town.town.root, address, function]
        started.append(subprocess.Popen(argv))
        until(lambda: health(town.town, daemon_at(address)).patrols)
        for role in ("witness", "refinery", "deacon"):
            gt(role, "start")

    yield start
    gt("down")
    for process in started:
        process.kill()
        process.wait()


def test_a_healthy_town_never_needs_you(town):
    town.set(polecat__max_running=1, refinery__test_command="sleep 1")
    gt("up")
    first = town.sling(FINISHES)["issue"]
    tasks = [first, town.sling(FINISHES, "--after", first)["issue"], town.sling(FINISHES)["issue"]]

    def calm_and_landed():
        assert needs() == []
        return all(town.task(task).status == "merged" for task in tasks)

    until(calm_and_landed, 150, step=0.2)


def test_long_waits_for_work_that_advances_need_nobody(town):
    town.set(polecat__max_running=1, refinery__test_command="touch ~/testing; sleep 1000")
    town.sling(FINISHES, boot=True)
    until((town.home / "testing").exists)
    working = town.sling()["issue"]
    until(lambda: [p["state"] for p in town.polecats().values()] == ["working"])
    town.sling(IDLE, "--after", working)
    town.sling()
    with writing(town.town) as db:
        for task in db.exec(select(Task)):
            task.updated_at -= DAY

    assert needs() == []


def test_a_branch_named_polecat_that_is_made_after_the_sling(town):
    slung = committed(town)
    git(town.origin, "branch", "polecat", "main")
    gt("up")

    gt("done", cwd=slung["clone_path"], expect=1)
    assert needs() == []
    gt("done", cwd=slung["clone_path"], expect=1)

    need = the_need()
    assert "it has a branch polecat" in need["detail"]
    follow(need)
    all_land(town, slung["issue"])
    assert git(town.origin, "show", f"main:{slung['name']}.txt") == slung["name"]


def test_a_remote_that_starts_refusing(town):
    hook = town.origin / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho 'error: over quota' >&2; exit 1\n")
    hook.chmod(0o755)
    tries = "for try in 1 2 3; do gt done; done; touch ~/gave-up"
    task = town.sling(f"sleep 0.6; {COMMIT}; {tries}; {IDLE}", boot=True)["issue"]
    until((town.home / "gave-up").exists)

    need = the_need()
    assert "keeps failing" in need["subject"] and "cannot push" in need["detail"]
    assert [letter["subject"] for letter in town.mail()] == [need["subject"]]
    hook.unlink()
    follow(need)
    all_land(town, task)


def test_a_refusal_is_the_agents_to_mend_until_it_keeps_coming(town):
    sandbox = Path(committed(town)["clone_path"])
    gt("up")
    for name in ("one", "two", "three"):
        (sandbox / name).touch()
        gt("done", cwd=sandbox, expect=1)
    gt("done", cwd=sandbox, expect=1)
    assert needs() == []

    gt("done", cwd=sandbox, expect=1)
    assert "uncommitted changes in one" in the_need()["detail"]

    (sandbox / "one").unlink()
    gt("done", cwd=sandbox, expect=1)
    assert needs() == []


def test_tasks_that_come_after_each_other(town):
    town.set(polecat__max_running=1)
    busy = town.sling(boot=True)["issue"]
    first = town.sling(FINISHES)["issue"]
    second = town.sling(FINISHES, "--after", first)["issue"]
    with writing(town.town) as db:  # As version 0.1 allowed.
        db.need(Task, first).come_after([second])
    gt("task", "cancel", busy)

    need = the_need()
    assert "for ever" in need["subject"]
    follow(need)
    all_land(town, first, second)


def test_a_rigs_status_shows_what_it_waits_for_in_another(town, tmp):
    gt("rig", "add", "blog", make_remote(tmp / "blog.git"))
    first = town.sling(FINISHES, "--rig", "blog", "--no-merge", boot=True)["issue"]
    second = town.sling(FINISHES, "--rig", "shop", "--after", first, boot=True)["issue"]

    need = the_need("shop")
    assert need["rig"] == "blog"
    follow(need)
    all_land(town, first, second)


def test_a_witness_that_only_observes(town):
    town.set(town.rig, witness__observe_only="true")
    with writing(town.town) as db:
        task = add_task(db, "Starts by no command", status="cancelled").id
    gt("estop")
    gt("task", "retry", task, "--agent", town.script(FINISHES))

    for subject in ("is frozen", "only observes"):
        need = the_need()
        assert subject in need["subject"]
        follow(need)
    all_land(town, task)


def test_a_parked_rig_in_a_town_that_is_down(town):
    slung = committed(town)
    gt("done", cwd=slung["clone_path"])
    gt("rig", "park", town.rig)

    for subject in ("is parked", "its Witness is not running"):
        need = the_need()
        assert subject in need["subject"]
        follow(need)
    all_land(town, slung["issue"])


def test_a_refinery_that_was_never_started(town):
    slung = committed(town)
    gt("done", cwd=slung["clone_path"])
    gt("witness", "start")

    follow(the_need())

    all_land(town, slung["issue"])


def test_a_task_that_a_stopped_deacon_would_hand_out_again(town):
    town.set(witness__max_restarts=0, witness__zombie_threshold="1s")
    gt("up")
    gt("deacon", "stop")
    task = town.sling(f"sleep 2; [ -e ~/died ] || exec touch ~/died; {FINISHES}")["issue"]

    need = the_need()
    assert "Deacon" in need["subject"]
    follow(need)
    all_land(town, task)


def test_a_hung_witness_that_nobody_replaces(town):
    slung = committed(town)
    gt("up")
    gt("deacon", "stop")
    town.freeze_daemon("shop/witness")
    a_day_passes(town)
    with writing(town.town) as db:
        db.need(DaemonRecord, "shop/witness").last_patrol_at -= DAY

    need = the_need()
    assert "has not patrolled" in need["subject"]
    town.town.woke_file.touch()
    assert needs() == []
    town.town.woke_file.unlink()
    follow(need)
    gt("done", cwd=slung["clone_path"])
    all_land(town, slung["issue"])


def test_a_queue_that_does_not_move_for_no_known_reason(town, faulty_daemon):
    slung = committed(town)
    faulty_daemon("shop/refinery", "refinery._queue.queue.Queue._round")
    gt("done", cwd=slung["clone_path"])
    town.wait_gone(slung["name"])
    assert needs() == []
    a_day_passes(town)

    need = the_need()
    assert "does not move" in need["subject"]
    assert needs_from_deacon() == [need]
    follow(need)
    all_land(town, slung["issue"])


def test_a_task_that_does_not_start_for_no_known_reason(town, faulty_daemon):
    town.set(polecat__max_running=1)
    faulty_daemon("shop/witness", "witness._daemon._Witness._start_tasks")
    busy, task = town.sling()["issue"], town.sling(FINISHES)["issue"]
    gt("task", "cancel", busy)
    assert needs() == []
    a_day_passes(town)

    need = the_need()
    assert "could start, but has not" in need["subject"]
    follow(need)
    all_land(town, task)


def test_a_polecat_that_is_not_launched_for_no_known_reason(town, faulty_daemon):
    slung = committed(town)
    faulty_daemon("shop/witness", "witness._patrol.act.launch")
    town.tmux("kill-server")
    until(lambda: town.events("resume"))

    def late():
        a_day_passes(town)
        return [need for need in needs() if need["key"].startswith("standstill:")]

    (need,) = until(late, step=0.5)
    assert need["command"] == f"gt polecat nuke shop/{slung['name']} --force --retry"
    follow(need)
    until(lambda: town.task(slung["issue"]).status == "merged", 150)


def test_a_submitted_task_whose_request_is_missing(town):
    with writing(town.town) as db:
        task = add_task(db, "Round prices", status="submitted").id
    gt("up")

    need = the_need()
    assert f"{task} is submitted, and nothing is working on it" in need["subject"]
    follow(need)
    assert needs() == []
