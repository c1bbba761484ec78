"""A loop that is killed, damaged or run from a terminal."""

import json
import os
import pty
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from gastown._core.system.processes import identify
from refinery._loop.store import Store
from tests.refinery.loop.scripted import ms
from tests.support.cli import INSTALLED, gt
from tests.support.repos import git
from tests.support.waiting import until

pytestmark = pytest.mark.slow


class Killed(BaseException):
    """Passes every handler, as SIGKILL would."""


def test_killed_just_before_and_just_after_every_save_it_ends_the_same(project, monkeypatch):
    save, died_at = Store.save, []

    def save_or_die(store, state):
        place = (state.iterations, state.step)
        fresh = place not in died_at and state.step != "baseline"
        if not fresh:
            save(store, state)
        if died_at.count(place) < 2:
            died_at.append(place)
            raise Killed

    project.define(witness=None)
    project.script({1: ms(200), 2: "echo more >> src/parser.py; " + ms(40)})
    monkeypatch.setattr(Store, "save", save_or_die)
    with pytest.raises(Killed):
        gt("loop", "run", "--yes", *project.flags, cwd=project.path)
    for _ in range(100):
        with suppress(Killed):
            project.loop("resume")
            break
    assert {"work", "measure", "gates", "commit", "conclude", "finished"} < {s for _, s in died_at}
    assert (project.result["result"], project.counts) == ("exit_met", (1, 1, 0))
    assert (len(project.subjects), project.kept("src/parser.py")) == (1, "pass\nmore")
    assert len(project.asked) == 2
    assert len(git(project.path, "worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_real_kill_loses_no_kept_commit_and_leaves_no_worker(project, tmp, number):
    hang = f"{ms(1)}; echo $$ > {tmp}/p; mv {tmp}/p {tmp}/pid; sleep 600"
    project.define()
    project.script({1: ms(80), 2: hang})
    command = [INSTALLED, "loop", "run", "--yes", *project.flags]
    with subprocess.Popen(command, cwd=project.path, stdin=subprocess.DEVNULL) as running:
        until((tmp / "pid").exists)
        assert "round 2/6 · work · ms 100 -> 80" in gt("loop", "status", cwd=project.path).out
        assert "is running" in gt("loop", "resume", cwd=project.path, expect=1).err
        running.send_signal(number)
    worker = int((tmp / "pid").read_text())
    assert (identify(worker) is None) == (number == signal.SIGTERM)
    assert project.loop("status")["status"] == "interrupted"
    assert project.kept("src/ms") == "80"
    project.script({2: f"grep -qx 80 src/ms && {ms(40)}"})
    assert project.loop("resume")["metrics"] == {"ms": [100, 80, 40]}
    assert identify(worker) is None


def test_unattended_nothing_runs_before_the_definition_is_approved(project, tmp):
    project.define(setup=f"touch {tmp}/ran")
    project.script({1: ms(40)})
    result = project.loop("run", *project.flags)
    assert (result["result"], (tmp / "ran").exists(), project.steps) == ("paused", False, [])
    assert "exit: ms <= 50" in result["question"]["text"]
    assert project.loop("resume", "--yes")["result"] == "exit_met"


def test_a_long_pause_survives_git_gc_and_the_loss_of_the_worktree(project):
    result = project.run({1: ms(40)}, judge={"keep": "The user approves"})
    git(project.path, "gc", "-q", "--prune=now")
    project.loop("resume")
    shutil.rmtree(result["worktree"])
    project.loop("resume")
    assert project.steps.count("worker:1") == 1
    shutil.rmtree(result["worktree"])
    git(project.path, "gc", "-q", "--prune=now")
    project.loop("resume")
    assert project.steps.count("worker:1") == 2
    assert (project.answer("keep")["result"], project.kept("src/ms")) == ("exit_met", "40")


def test_a_branch_that_the_person_has_checked_out_is_not_moved_under_them(project):
    project.run({1: ms(40)}, judge={"keep": "The user approves"})
    git(project.path, "switch", "-q", "loop/fast")
    assert "checked out" in gt("loop", "resume", "--answer=keep", cwd=project.path, expect=1).err
    assert git(project.path, "status", "--porcelain", "-uno") == ""
    git(project.path, "switch", "-q", "main")
    assert (project.loop("resume")["result"], project.kept("src/ms")) == ("exit_met", "40")


def test_a_worker_that_cannot_start_is_an_error_and_another_can_take_over(project):
    project.define()
    project.script({1: ms(40)})
    ran = gt("loop", "run", "-y", "--agent-command", "no-such-worker", cwd=project.path, expect=1)
    assert "cannot start the worker" in ran.err
    assert project.loop("resume", *project.flags)["iterations"] == 1


@pytest.mark.parametrize(("change", "said"), [({"version": 2}, "newer"), ({"step": 7}, "damaged")])
def test_state_that_it_cannot_read_is_refused(project, change, said):
    project.define()
    project.loop("run", *project.flags)
    path = project.path / ".git/gt/loops/fast/state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert said in gt("loop", "resume", cwd=project.path, expect=1).err


def test_in_a_terminal_it_asks_and_shows_a_live_line(project):
    project.define(judge={"keep": "The user approves"})
    project.script({1: f"{ms(40)}; echo 'LESSON: Profile first'"})
    ours, theirs = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        [INSTALLED, "loop", "run", *project.flags], cwd=project.path, **ends
    ) as run:
        os.close(theirs)
        os.write(ours, b"yes\nwhat?\nkeep\ny\n")
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert run.returncode == 0, shown
    assert "\r\x1b[Kfast · round 1/6 · judge · ms 100 -> 40" in shown.decode()
    assert (project.path / ".git/gt/loops/lessons.md").read_text() == "- Profile first\n"


def test_a_stored_rule_that_a_new_loop_may_not_have_keeps_its_meaning(project):
    project.define(judge={"keep": "previous.ms - ms > 10"}, rounds=2)
    project.script({1: ms(95), 2: ms(40)})
    project.loop("run", *project.flags)
    stored = project.path / ".git/gt/loops/fast/state.json"
    stored.write_text(stored.read_text().replace("ms > 10", "ms > 10%"))
    assert (project.answer("yes")["result"], project.counts) == ("exit_met", (1, 0, 1))
