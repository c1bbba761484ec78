"""Usage limits and outages of the worker, the judge and the verifier; and which model judges."""

import json
import subprocess

import pytest

from polecat._agents.outages import Kind, Outage
from refinery._loop.outages import next_try
from tests.refinery.loop.scripted import ms
from tests.support.cli import INSTALLED, gt
from tests.support.repos import write
from tests.support.waiting import until

HOUR = 3600


def once(tmp, action):
    return f"if mkdir {tmp}/once 2>/dev/null; then {action}; fi"


def fake_claude(tmp, first=":"):
    """A program that answers as `claude -p` does, and finds that every sentence holds."""
    usage = {"input_tokens": 30, "output_tokens": 12}
    answer = {"structured_output": {"holds": True, "reason": "So it is"}, "usage": usage}
    path = tmp / "tools/claude"
    path.write_text(f"#!/bin/sh\necho >> {tmp}/judged\n{first}\necho '{json.dumps(answer)}'\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("kind", "resets_in", "lasted", "pause"),
    [
        (Kind.LIMIT, 2 * HOUR, 0, 2 * HOUR),
        (Kind.LIMIT, 70 * HOUR, 12 * HOUR, 6 * HOUR),
        (Kind.LIMIT, -5, 60, 60),
        (Kind.LIMIT, None, 6 * HOUR, None),
        (Kind.PASSING, None, 0, 2),
        (Kind.PASSING, None, 2 * HOUR, 900),
        (Kind.PASSING, 20, 6 * HOUR, None),
    ],
)
def test_when_to_try_again(kind, resets_in, lasted, pause):
    now = 1_000_000
    outage = Outage(kind, "", resets_in and now + resets_in)
    assert next_try(outage, now - lasted, now, 6 * HOUR) == (pause and now + pause)


@pytest.mark.slow
def test_a_worker_at_a_usage_limit_waits_and_spends_no_round_and_no_time(project, tmp):
    limit = once(tmp, f"{ms(1)}; echo 'Usage limit reached. Try again in 6s' >&2; exit 1")
    steps = {1: f"{limit}; grep -qx 100 src/ms && {ms(40)}"}
    result = project.run(steps, constraints={"max_iterations": 1, "max_time": "5s"})
    assert (result["result"], project.counts, project.escalated) == ("exit_met", (1, 0, 0), [])
    assert "since the worker is at a usage limit: Usage limit reached" in project.said


@pytest.mark.slow
def test_a_long_wait_shows_and_can_be_stopped(project):
    project.define()
    project.script({1: "echo 'You have hit your usage limit. Try again in 2h'; exit 1"})
    command = [INSTALLED, "loop", "run", "--yes", *project.flags]
    with subprocess.Popen(command, cwd=project.path, stdin=subprocess.DEVNULL) as running:
        until(lambda: "Waiting until" in gt("loop", "status", cwd=project.path).out)
        assert project.loop("stop")["status"] == "interrupted"
    assert (running.returncode, project.steps) == (1, ["worker:1"])


@pytest.mark.slow
def test_an_outage_that_outlasts_the_ceiling_leaves_the_loop_to_be_resumed(project, tmp):
    write(tmp / "home/gt", {"town.toml": '[witness]\nlimit_ceiling = "300ms"\n'})
    project.define()
    project.script({1: "echo 'API Error: 529 Overloaded'; exit 1"})
    assert "529" in gt("loop", "run", "-y", *project.flags, cwd=project.path, expect=1).err
    project.script({1: ms(40)})
    assert (project.loop("resume")["iterations"], project.escalated) == (1, [])


@pytest.mark.slow
def test_a_keep_waits_for_a_comparator_that_is_out(project, tmp):
    script = tmp / "comparator.sh"
    script.write_text(once(tmp, "echo 'HTTP 503' >&2; exit 1") + "\n" + script.read_text())
    result = project.run({1: ms(40)}, witness=None)
    assert (result["result"], result["unverified"], len(project.asked)) == ("exit_met", 0, 2)


@pytest.mark.slow
def test_a_judge_that_is_out_is_waited_for_and_its_tokens_are_counted(project, tmp):
    fake_claude(tmp, once(tmp, "echo 'API Error: 529 Overloaded'; exit 1"))
    result = project.run({1: ms(40)}, judge={"keep": "It is elegant"})
    assert (result["result"], result["tokens"]) == ("exit_met", 42)


@pytest.mark.slow
def test_it_says_which_model_will_judge_before_anything_starts(project, tmp):
    fake_claude(tmp)
    project.define(judge={"keep": "It is elegant"})
    assert project.loop("run", *project.flags)["step"] == "approve"
    assert "The agent claude will judge `It is elegant`" in project.said
    project.define(witness=None)
    project.loop("run", *project.flags[:2])
    assert "The agent claude will verify" in project.said
    project.loop("run", *project.flags)
    assert "claude" not in project.said
    assert not (tmp / "judged").exists()
