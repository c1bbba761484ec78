"""A scripted protocol agent as a polecat, in a real pane."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gastown._core.caller import Sender
from gastown._core.errors import Conflict
from gastown._core.store.session import writing
from gastown._core.system.files import QUIET_WAIT
from polecat._agents.clis.hooks import changing_signals
from polecat._agents.interface import Activity, Answer
from polecat._agents.turns import polecat_transcripts, read_turns
from polecat._lifecycle.nudges import REMINDER_TOPIC, queue_nudge
from tests.e2e.failures.scenes import STALL, actions, wait_ended
from tests.polecat.agents.protocol.scripted import Slung, choices, heard, logged
from tests.support.cli import gt
from tests.support.waiting import until
from witness._rules.model import Action

slow = pytest.mark.slow


def costs():
    return [row["total"] for row in gt("costs", "--json").json["polecats"]]


def test_a_task_goes_from_sling_to_done_with_one_dialog(town):
    cat = Slung(
        town,
        """
        def turn(text):
            say("I will write\\nthe file.")
            write("a.txt", "one\\n")
            run("touch b.txt")
            run("git add -A && git commit -qm 'Add files' && gt done")
            wait_for("go")
            say("Both are in.")
            return used(100, 20)
        """,
    )
    dialog = cat.wait(Activity.DIALOG).dialog
    assert dialog.text == "touch b.txt"
    assert town.patrol()[cat.name].state == "waiting"
    cat.wait_shown("I will write\nthe file.")
    with pytest.raises(Conflict):
        cat.agent.answer(*cat.seat, Answer("another", True))
    cat.agent.answer(*cat.seat, Answer(dialog.id, True))
    with pytest.raises(Conflict):
        cat.agent.answer(*cat.seat, Answer(dialog.id, True))
    until(lambda: town.polecat(cat.name).phase == "completed")
    assert town.patrol()[cat.name].next_action == Action.NUKE
    (town.home / "go").touch()
    cat.wait(Activity.IDLE)
    until(lambda: cat.name not in town.patrol())

    assert [choice for _, choice in choices()] == ["once"] * 3
    assert "Do the task" in heard()[0]
    assert costs() == [120]
    assert town.task(town.polecat(cat.name).task_id).last_message == "Both are in."


@slow
def test_the_person_types_answers_and_interrupts(town):
    cat = Slung(
        town,
        """
        def turn(text):
            if text == "Go on":
                wait_for("go")
                run("touch a")
                run("touch b")
                run("touch c")
                return hang()
            say("\\x1b]0;title\\x07Ready.")
        """,
    )
    cat.wait_shown(r"\x1b]0;title\x07Ready.")
    cat.keys("Go on")
    cat.wait(Activity.IDLE, lambda reading: reading.draft)
    gt("nudge", cat.name, "Meanwhile")
    until(lambda: len(heard()) == 2)
    cat.keys("Enter", "y")
    cat.wait(Activity.THINKING, lambda reading: reading.draft and heard()[-1] == "Go on")
    (town.home / "go").touch()
    cat.wait(Activity.DIALOG)
    cat.keys("Enter")
    cat.wait_shown("answered nothing")
    for key, then in (("n", "touch b"), ("y", "touch c")):
        cat.keys(key, "Enter")
        cat.wait(Activity.DIALOG, lambda reading, then=then: reading.detail == then)
    cat.wait_shown("scripted asks for permission:\ntouch c")
    cat.keys("C-c")
    until(lambda: len(choices()) == 3)

    assert choices() == [("touch a", "no"), ("touch b", "once"), ("touch c", "cancelled")]
    assert cat.wait(Activity.IDLE).dialog is None
    (transcript,) = polecat_transcripts(cat.seat[0].state_dir)
    assert [turn.text for turn in read_turns(transcript) if turn.by_person] == ["Go on"]


@slow
def test_nudges_wait_for_the_turn_and_a_restart_keeps_them_and_the_conversation(town):
    cat = Slung(
        town,
        """
        def turn(text):
            if "First" not in text:
                run("ls")
                return hang()
            say("Read them.")
        """,
    )
    cat.wait(Activity.THINKING, lambda reading: reading.steps == 2)
    for text in ("First", "Second"):
        assert "queued" in gt("nudge", cat.name, text).out
    assert actions(town, 0, STALL, STALL)[cat.name] == [Action.NUDGE, Action.RESTART]
    assert cat.wait(Activity.IDLE).unread == ()

    before, after = logged("heard")
    assert before["session"] == after["session"]
    assert "[gt from mayor] First\n\n[gt from mayor] Second" in after["heard"]
    cat.wait_shown("Read them.")
    screen = gt("peek", cat.name).out
    assert "$ ls" in screen and "replayed" not in screen
    assert town.patrol()[cat.name].action == Action.REMIND
    until(lambda: len(heard()) == 3)
    assert "gt done" in heard()[-1] and "First" not in heard()[-1]


@slow
def test_help_and_a_handoff_with_the_tokens_of_both_conversations(town):
    cat = Slung(
        town,
        """
        def turn(text):
            if "Half way" in text:
                say("Carrying on.")
            elif "nearly full" in text:
                wait_for("hand-off")
                run("gt handoff -m 'Half way'")
                wait_for("go")
            elif "Use SQLite" in text:
                run("ls")
                update("usage_update", used=950, size=1000)
            else:
                run("gt escalate 'Which database?'")
            return used(100, 20)
        """,
    )
    cat.wait(Activity.IDLE)
    assert "asked for help" in town.patrol()[cat.name].reason
    gt("nudge", cat.name, "Use SQLite")
    cat.wait(Activity.IDLE, lambda reading: reading.context_used == 0.95)
    town.patrol()
    cat.wait(Activity.THINKING, lambda reading: "nearly full" in heard()[-1])
    gt("nudge", cat.name, "Add an index")
    (town.home / "hand-off").touch()
    until(lambda: town.patrol()[cat.name].next_action == Action.LAUNCH)
    (town.home / "go").touch()
    # A further patrol could find the new agent idle, and remind it.
    until(lambda: town.patrol() and town.polecat(cat.name).launches == 2)
    until(lambda: "Half way" in heard()[-1])
    assert "Add an index" in heard()[-1]

    assert logged("heard")[0]["session"] != logged("heard")[-1]["session"]
    assert not cat.wait(Activity.IDLE).context_used
    until(lambda: costs() == [120 * len(heard())])


@slow
def test_rework_resumes_the_conversation_and_counts_only_what_is_new(town):
    cat = Slung(
        town,
        """
        def turn(text):
            if "Make it shorter" in text:
                say("Shortening.")
                return used(10, 2)
            write("a.txt", "one")
            run("git add -A && git commit -qm 'Add a file' && gt done")
            return used(100, 20)
        """,
    )
    cat.wait(Activity.IDLE)
    until(lambda: cat.name not in town.patrol())
    task = town.polecat(cat.name).task_id
    gt("mq", "reject", task, "--rework", "-m", "Make it shorter.")
    gt("sling", task, "--no-boot")

    assert not cat.wait(Activity.IDLE).untried_conversation
    assert len({entry["session"] for entry in logged("heard")}) == 1
    assert costs() == [120, 12]


@slow
def test_a_circle_a_limit_and_a_login_are_read_and_a_death_is_explained(town):
    cat = Slung(
        town,
        """
        def turn(text):
            if "limit" in text:
                raise Refusal(-32603, "You have hit your usage limit. Try again in 2 hours.")
            if "login" in text:
                raise Refusal(-32000, "Authentication required")
            if "die" in text.split():
                print("Out of memory", file=sys.stderr)
                sys.exit(3)
            for _ in range(4):
                run("cat missing.txt")
        """,
    )
    circle = cat.wait(Activity.IDLE).circle
    assert circle.seen == "`cat missing.txt` has failed in the same way 4 times"
    gt("nudge", cat.name, "limit")
    assert cat.wait(Activity.LIMIT).limit_resets_at
    gt("nudge", cat.name, "login")
    assert cat.wait(Activity.DIALOG).dialog is None
    gt("nudge", cat.name, "die")
    wait_ended(town, cat.name)

    reason = town.patrol()[cat.name].reason
    assert "scripted exited with status 3 in mid-turn" in reason and "Out of memory" in reason


@slow
def test_a_damaged_state_folder_stops_no_reading(town):
    cat = Slung(town, "")
    cat.wait(Activity.IDLE)
    state_dir = cat.seat[0].state_dir
    (state_dir / "signals.json").write_text(json.dumps({"host": {"dialog": 7}}))
    assert "cannot read scripted's transcript" in cat.read().detail
    shutil.rmtree(state_dir)
    assert cat.read().activity == Activity.UNKNOWN


@slow
def test_only_the_host_loads_the_sdk():
    modules = "witness._patrol.patrol, polecat._agents.protocol.agent, polecat._agents.headless"
    check = f"import sys, {modules}; print({{'acp', 'prompt_toolkit'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@slow
def test_the_agent_outlives_the_witness_and_a_flood_stops_no_patrol(town):
    cat = Slung(
        town,
        """
        def turn(text):
            log(pid=os.getpid())
            while "Flood" in text:
                update("plan", entries=[])
                print("x" * 999, file=sys.stderr)
        """,
    )
    town.set(witness__max_reminders=0)
    cat.wait(Activity.IDLE)
    gt("witness", "start")
    town.kill_daemon(f"{town.rig}/witness")
    assert "delivered" in gt("nudge", cat.name, "Flood").out
    until(lambda: len(logged("pid")) == 2)

    assert logged("pid")[0] == logged("pid")[1]
    assert actions(town, 0, STALL)[cat.name] == [Action.NUDGE]
    cat.keys("Still here")
    cat.wait(Activity.THINKING, lambda reading: reading.draft)


@slow
def test_the_words_of_a_denial_come_ahead_of_a_reminder_that_waits(town):
    cat = Slung(town, "def turn(text): 'Do the task' in text and run('touch a')")
    dialog = cat.wait(Activity.DIALOG).dialog
    with writing(town.town) as db:
        queue_nudge(db, town.polecat(cat.name), "Finish.", Sender("witness"), REMINDER_TOPIC)
    gt("answer", cat.name, "deny", "--dialog", dialog.id, "-m", "Use a link.")
    until(lambda: heard()[1:])
    assert "Use a link." in heard()[1] and "Finish." not in heard()[1]


@slow
def test_the_host_works_on_once_an_upgrade_has_taken_its_code_away(town, tmp, monkeypatch):
    old = tmp / "old"
    for package in ("gastown", "polecat"):
        shutil.copytree(Path(sys.modules[package].__file__).parent, old / package)
    monkeypatch.setattr(
        "polecat._agents.protocol.agent.python_module",
        lambda module: ["env", f"PYTHONPATH={old}", sys.executable, "-P", "-m", module],
    )
    cat = Slung(town, "def turn(_): wait_for('go'); run('touch a'); say('Made.')")
    until(heard)
    shutil.rmtree(old)

    with changing_signals(cat.seat[0].state_dir):
        (town.home / "go").touch()
        time.sleep(QUIET_WAIT + 2)  # A long wait for a lock takes code that is seldom used.
    gt("answer", cat.name, "allow", "--dialog", cat.wait(Activity.DIALOG).dialog.id)
    assert cat.wait(Activity.IDLE).last_message == "Made."


@slow
@pytest.mark.parametrize(
    "marks",
    [
        {"rawInput": {"prompt": "Look.", "agent_type": "explore"}},
        {"rawInput": {"prompt": "Look."}, "_meta": {"toolName": "agent"}},
    ],
    ids=["copilot", "qwen"],
)
def test_a_subagent_runs_a_tool_only_while_a_call_of_its_own_is_open(town, marks):
    cat = Slung(
        town,
        f"""
        def turn(text):
            update("tool_call", toolCallId="outer", title="Look", status="in_progress", **{marks})
            run("until [ -e ~/go ]; do sleep 0.1; done", asks=False)
            hang()
        """,
    )
    assert "until" in cat.wait(Activity.TOOL).detail
    (town.home / "go").touch()
    assert cat.wait(Activity.THINKING).subagent
