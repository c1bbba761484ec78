"""At a usage limit a task passes to another agent, and no polecat starts on the spent one."""

import json
import shlex
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gastown._core.settings.load import load_settings
from gastown._core.store.session import writing
from gastown._core.store.tables.limits import AgentLimit
from gastown._core.store.tables.polecats import Polecat
from gastown._core.tmux.client import list_panes
from polecat._lifecycle import spawn
from polecat._lifecycle.choice import agent_to_verify
from polecat._lifecycle.launch import end_agent_processes
from tests.support.cli import gt
from tests.support.kill_steps import kill_at_every_step
from tests.support.repos import commit, make_remote, write
from tests.support.stand_in import install_claude, launches
from tests.support.waiting import until

slow = pytest.mark.slow


@pytest.fixture
def town(town, monkeypatch):
    """`claude` and `spare` are one script. `codex` is not installed."""
    monkeypatch.setattr(spawn, "_START_GRACE", 0.01)
    install_claude(town)
    town.set(agents__spare__cli="claude", agents__codex__program="/nowhere/codex")
    town.set(polecat__fallback_agents="codex,spare")
    return town


def sling(town, *flags):
    before = len(launches(town))
    slung = gt("sling", "Add a greeting.", "--no-boot", "--json", *flags).json
    if slung["name"]:
        has_replied(town, before + 1)
    return slung


def has_replied(town, count):
    until(lambda: len(launches(town)) == count and transcript(town).exists())
    until(lambda: transcript(town).read_text().endswith("}}}\n"))


def transcript(town, launch=-1):
    return town.home / f".claude/projects/p/{launches(town)[launch][1]}.jsonl"


def add_row(town, launch, content, **more):
    row = {"type": "assistant", "timestamp": datetime.now(UTC).isoformat(), **more}
    row["message"] = {"id": str(time.time()), "content": content}
    with transcript(town, launch).open("a") as file:
        print(json.dumps(row), file=file)


def hit_limit(town, hours=3, launch=-1):
    reset = time.strftime("%H:%M", time.gmtime(time.time() + 3600 * hours))
    text = f"You've hit your session limit · resets {reset} (UTC)"
    add_row(town, launch, text, isApiErrorMessage=True, error="rate_limit")


def fall_back(town, hours=3):
    before = len(launches(town))
    hit_limit(town, hours)
    town.patrol()
    has_replied(town, before + 1)


def limited():
    return [limit["agent"] for limit in gt("limit", "list", "--json").json]


def let_limit_end(town, agent, seconds=0):
    with writing(town.town) as db:
        db.need(AgentLimit, agent).until = time.time() + seconds
        db.to_wake.add("shop/witness")


def cost():
    return gt("costs", "--json").json["total"]["total"]


def dispatch(town):
    return spawn.dispatch(town.town, "shop", load_settings(town.town, "shop"))


@slow
def test_the_next_agent_has_the_sandbox_and_a_note_and_the_tokens_add_up(town):
    slung = sling(town)
    name, sandbox = slung["name"], Path(slung["clone_path"])
    commit(sandbox, {"a.txt": "a"}, "The first half")
    write(sandbox, {"unsaved.txt": "b"})
    gt("mail", "send", f"shop/{name}", "-s", "Mind the tabs", "-m", "Really.")
    add_row(town, -1, "Next I will write the test.")
    fall_back(town)

    polecat, prompt = town.polecat(name), (town.home / "prompt").read_text()
    assert (polecat.agent, polecat.restarts, town.task(slung["issue"]).attempts) == ("spare", 0, 1)
    assert launches(town)[1][0] == "--session-id" and len(list_panes(town.town)) == 1
    for words in ("Add a greeting.", "The first half", "unsaved.txt", "mayor: Mind the tabs"):
        assert words in prompt
    assert prompt.count("Next I will write the test.") == 1
    assert "spare takes over from claude" in gt("why", name).out
    assert "claude is at its usage limit until" in gt("feed").out
    assert "on spare, as a fallback for claude" in gt("status").out
    assert not town.alerts() and limited() == ["claude"]
    settings = load_settings(town.town, "shop")
    assert agent_to_verify(town.town, town.task(slung["issue"]), settings) == "spare"

    assert cost() == 2400
    town.set(polecat__token_budget=2401)
    assert town.patrol()[name].state == "working"
    town.set(polecat__token_budget=2400)
    assert "2400 tokens" in town.patrol()[name].reason
    gt("task", "cancel", slung["issue"])
    assert cost() == 2400


@slow
@pytest.mark.parametrize("flags", [(), ("--agent", "claude")])
def test_a_restart_and_rework_resume_the_fallbacks_conversation(town, flags):
    slung = sling(town)
    name, sandbox = slung["name"], Path(slung["clone_path"])
    fall_back(town)
    resumed = "--resume", launches(town)[1][1]
    end_agent_processes(town.polecat(name))
    until(lambda: town.patrol(after=10) and len(launches(town)) == 3)
    assert launches(town)[2] == resumed and town.polecat(name).agent == "spare"

    until(lambda: cost() == 3600)
    commit(sandbox, {"a.txt": "a"})
    gt("done", cwd=sandbox)
    until(lambda: name not in town.patrol())
    let_limit_end(town, "claude")
    gt("mq", "reject", slung["issue"], "--rework", "-m", "Make it shorter.")
    again = gt("task", "retry", slung["issue"], "--no-boot", "--json", *flags).json
    until(lambda: cost() == 4800)
    assert town.polecat(again["name"]).agent == ("claude" if flags else "spare")
    assert (launches(town)[3] == resumed) == (not flags)


@slow
def test_with_all_at_their_limit_it_goes_on_with_the_first_to_reset(town):
    town.set(witness__nudge_timeout="1ms")
    name = sling(town)["name"]
    fall_back(town, hours=1)
    hit_limit(town, hours=4)
    verdict = town.patrol()[name]
    assert (verdict.state, verdict.next_action) == ("waiting", "fall_back")
    assert 3400 < verdict.next_in < 3700 and limited() == ["claude", "spare"]

    let_limit_end(town, "claude")
    town.patrol()
    until(lambda: cost() == 3600)
    assert (town.polecat(name).agent, town.polecat(name).stands_in_for) == ("claude", None)


@slow
def test_a_new_task_in_any_rig_starts_on_a_fallback_or_waits_and_says_why(town):
    sling(town)
    fall_back(town)
    gt("rig", "add", "blog", make_remote(town.folder / "blog.git"))
    started = gt("sling", "Go.", "--rig", "blog", "--no-boot", "--json")
    assert town.polecat(started.json["name"]).agent == "spare" and "spare stands in" in started.err

    gt("config", "unset", "polecat.fallback_agents")
    waits = gt("sling", "Wait.", "--rig", "shop", "--no-boot")
    (task,) = gt("status", "shop", "--json").json["rigs"][0]["held_by_limits"]
    assert "once the usage limit has ended" in waits.out and "gt limit clear claude" in waits.err
    assert "A usage limit holds 1 task until" in gt("status").out
    assert "waits until" in gt("why", task).out
    other = gt(
        "sling", "Go.", "--rig", "shop", "--agent", "spare", "--no-wait", "--no-boot", "--json"
    )
    town.set(polecat__max_running=2)
    assert dispatch(town).polecat.task_id == other.json["issue"]

    town.set(polecat__max_running=3)
    assert dispatch(town) is None
    assert "Did you mean" in gt("limit", "clear", "claud", expect=1).err
    gt("limit", "clear", "claude")
    assert dispatch(town).polecat.task_id == task


@slow
def test_the_witness_starts_a_waiting_task_at_the_reset(town):
    town.set(polecat__fallback_agents="")
    first = sling(town)
    hit_limit(town)
    town.patrol()
    gt("task", "cancel", first["issue"])
    task = sling(town)["issue"]
    gt("up")
    until(lambda: gt("witness", "status", "--json").json["patrols"])
    assert town.task(task).status == "queued"
    assert not gt("status", "--json").json["needs_you"]
    let_limit_end(town, "claude", seconds=2)
    until(lambda: town.task(task).status == "running")


@slow
def test_a_limit_is_forgotten_once_its_agent_is_seen_to_work(town):
    town.set(polecat__fallback_agents="")
    call = [{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "make"}}]
    sling(town)
    stopped = sling(town)["name"]
    hit_limit(town)
    town.patrol()
    add_row(town, 0, call)
    town.patrol()
    assert limited() == ["claude"], "that request may have been let in before the limit"

    town.set(witness__nudge_timeout="1ms")
    town.patrol()
    assert limited() == []
    town.patrol()
    assert town.events("wake", polecat=stopped)


@slow
@pytest.mark.parametrize("setting", ["program", "command"])
def test_a_fallback_that_does_not_start_costs_no_restart_or_attempt(town, setting):
    broken = town.folder / "broken"
    if setting == "program":
        broken.write_text("#!/bin/sh\necho 'unknown flag'; exit 2\n")
        broken.chmod(0o755)
    town.set(**{f"agents__codex__{setting}": shlex.quote(str(broken))})
    slung = sling(town)
    hit_limit(town)
    until(lambda: town.patrol() and len(launches(town)) == 2)

    polecat = town.polecat(slung["name"])
    assert (polecat.agent, polecat.restarts, town.task(slung["issue"]).attempts) == ("spare", 0, 1)
    assert [mail["subject"][:19] for mail in town.mail()] == ["codex did not start"]
    assert town.polecat(sling(town)["name"]).agent == "spare"


@slow
@pytest.mark.timeout(600)
def test_whichever_step_the_witness_dies_at_the_task_passes_on_once(town):
    def prepare():
        slung = sling(town)
        write(Path(slung["clone_path"]), {"unsaved.txt": "b"})
        hit_limit(town)
        return slung, len(launches(town)), cost()

    def check(subject):
        slung, launched, spent = subject
        until(lambda: town.patrol()[slung["name"]].state == "working")
        until(lambda: cost() == spent + 1200)
        (polecat,) = town.rows(Polecat, Polecat.task_id == slung["issue"])
        assert (polecat.agent, polecat.launches, polecat.restarts) == ("spare", 2, 0)
        assert len(launches(town)) == launched + 1 and len(list_panes(town.town)) == 1
        assert "unsaved.txt" in (town.home / "prompt").read_text()
        (Path(slung["clone_path"]) / "unsaved.txt").unlink()
        gt("task", "cancel", slung["issue"])
        gt("limit", "clear", "claude")

    steps = kill_at_every_step(town.folder, prepare, lambda _: town.patrol(), check)
    assert {"commit #1", "tmux new-session #1"} <= set(steps), steps


def test_a_mistake_in_the_setting_is_refused_or_reported(town):
    key = "polecat.fallback_agents"
    assert "commas" in gt("config", "set", key, "codex gemini", expect=1).err
    said = gt("config", "set", key, "codx,sh,codex,Claude").err
    assert "skip codx: there is no such agent. Did you mean" in said and "skip sh" in said
    assert "not installed" in said and "Claude" not in said


@slow
def test_sling_and_doctor_report_a_mistake_that_was_made_in_the_file(town):
    town.set(polecat__fallback_agents="codx")
    assert "skip codx" in gt("sling", "Go.", "--no-boot").err
    assert "skip codx" in gt("doctor", expect=None).out
