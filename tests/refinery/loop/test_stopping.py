"""What `gt loop stop` ends, and what it leaves alone."""

import subprocess
import sys

import pytest

from gastown._core.system.processes import identify
from tests.refinery.loop.scripted import ms
from tests.refinery.loop.test_in_a_rig import ASKS, gated, worker
from tests.support.cli import INSTALLED, gt

pytestmark = pytest.mark.slow

HOLD_LOCK = """
import sys
from pathlib import Path
from gastown._core.system.files import take_lock
take_lock(Path(sys.argv[1]), wait=5, what="loop fast")
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(
    ("words", "said"), [([], "another program"), (["gt", "run-daemon", "deacon"], "is running")]
)
def test_a_program_or_a_daemon_that_holds_the_lock_is_not_signalled(project, tmp, words, said):
    project.run(ASKS)
    script = tmp / (words[0] if words else "mine.py")
    script.write_text(HOLD_LOCK.replace("argv[1]", "argv[-1]"))
    command = [sys.executable, script, *words[1:], project.path / ".git/gt/loops/fast/lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        ran = gt("loop", "stop", cwd=project.path, expect=None)
        assert holder.poll() is None
    assert (ran.code, said in ran.err) == (1, True)


def test_with_no_name_it_stops_the_loop_that_runs(project, tmp):
    project.define(name="first")
    project.script({1: f"test $GT_LOOP = first || {{ {ASKS[1]}; }}; {gated(tmp, ms(40))}"})
    command = [INSTALLED, "loop", "run", "--yes", *project.flags]
    with subprocess.Popen(command, cwd=project.path, stdin=subprocess.DEVNULL):
        try:
            pid = worker(tmp, 1)
            project.define(name="second")
            assert project.loop("run", "--yes", *project.flags)["status"] == "paused"
            assert (project.loop("stop")["id"], identify(pid)) == ("first", None)
        finally:
            (tmp / "go").touch()


def test_a_loop_is_taken_off_the_list_of_the_town_that_it_started_in(project, tmp):
    elsewhere = {"GT_TOWN_ROOT": str(tmp / "elsewhere")}
    gt("install", tmp / "elsewhere")
    project.define()
    project.script({1: gated(tmp, ms(40))})
    gt("loop", "run", "-y", "--detach", *project.flags, cwd=project.path, env=elsewhere)
    worker(tmp, 1)
    gt("loop", "stop", cwd=project.path, env={"GT_TOWN_ROOT": str(tmp / "home/gt")})
    assert gt("status", "--json", env=elsewhere).json["rigs"][0]["loops"] == []


def test_a_loop_is_taken_off_the_list_of_a_town_that_has_moved(project, tmp):
    gt("install")
    gt("rig", "add", "shop", project.path)
    project.run(ASKS)
    moved = (tmp / "home/gt").rename(tmp / "moved")
    for command in (["up"], ["loop", "stop"]):
        gt(*command, cwd=project.path, env={"GT_TOWN_ROOT": str(moved)})
    assert not list((moved / ".gt/loops").iterdir())
