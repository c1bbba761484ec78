"""What the Witness does about circles, budgets and questions, with a stand-in for Claude Code."""

import json
import sys

import pytest

from tests.support.cli import gt
from tests.support.waiting import until

# It keeps a transcript as Claude does, and notes its arguments and what its hook hands it.
CLAUDE = """
import datetime, itertools, json, os, pathlib, subprocess, sys, time

flag = "--resume" if "--resume" in sys.argv else "--session-id"
session, home = sys.argv[sys.argv.index(flag) + 1], pathlib.Path.home()
settings = json.load(open(sys.argv[sys.argv.index("--settings") + 1]))
transcript = home / f".claude/projects/p/{session}.jsonl"
transcript.parent.mkdir(parents=True, exist_ok=True)
ids = (f"{os.getpid()}-{number}" for number in itertools.count())

def add(path, value):
    with open(path, "a") as file:
        file.write(json.dumps(value) + "\\n")

def row(kind, content, **more):
    now = datetime.datetime.now(datetime.UTC).isoformat()
    message = {"id": next(ids), "content": content, "usage": {"input_tokens": 100}}
    add(transcript, {"type": kind, "version": "2.1", "timestamp": now, "message": message} | more)

def hook(name):
    event = json.dumps({"hook_event_name": name, "session_id": session}).encode()
    command = settings["hooks"][name][0]["hooks"][0]["command"]
    add(home / "handed", json.loads(subprocess.check_output(command, shell=True, input=event)))

def run(command, failed=False):
    call = {"type": "tool_use", "id": next(ids), "name": "Bash", "input": {"command": command}}
    row("assistant", [{"type": "text", "text": "Surely this time."}, call])
    result = {"tool_use_id": call["id"], "content": "No module named cart", "is_error": failed}
    row("user", [{"type": "tool_result"} | result])
    hook("PostToolUse")

print("─" * 20 + "\\n❯ ", end="", flush=True)
row("user", sys.argv[-1])
hook("UserPromptSubmit")
add(home / "launches", {"resumed": flag == "--resume", "session": session, "prompt": sys.argv[-1]})
"""


@pytest.fixture
def sling(town, tmp):
    def with_behaviour(code, **settings):
        program = tmp / "tools" / "claude"
        program.write_text(f"#!{sys.executable}\n{CLAUDE}\n{code}\ntime.sleep(1000)\n")
        program.chmod(0o755)
        town.set(witness__patrol_interval="1s", **settings)
        return gt("sling", "Mend the cart", "--agent", "claude", "--json").json

    return with_behaviour


def noted(town, name):
    path = town.home / name
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_a_circle_is_named_in_the_nudge_to_the_next_attempt_and_in_the_failure(town, sling):
    quick = {"witness__stall_threshold": "6s", "witness__nudge_timeout": "2s"}
    code = "while True: run('make test', failed=True)"
    slung = sling(code, deacon__max_attempts=2, witness__max_restarts=0, **quick)
    until(lambda: town.task(slung["issue"]).status == "failed", 180)

    seen = "`make test` has failed in the same way"
    assert seen in json.dumps(noted(town, "handed"))
    first, second = (launch["prompt"] for launch in noted(town, "launches"))
    assert seen not in first and seen in second and "No module named cart" in second
    (told,) = (mail for mail in town.mail() if "failed" in mail["subject"])
    for report in (told["body"], gt("task", "show", slung["issue"]).out):
        assert 'last message: "Surely this time."' in " ".join(report.split())


def test_an_agent_past_its_budget_is_stopped_and_resumes_when_that_is_raised(town, sling):
    code = "open('draft.txt', 'a').write('x')\nfor n in itertools.count(): run(f'step {n}')"
    slung = sling(code, polecat__token_budget=500)
    until(lambda: "is stopped" in town.polecats()[slung["name"]]["reason"])
    until(lambda: not town.polecats()[slung["name"]]["session_running"])

    used = gt("costs", "--json").json["total"]
    assert town.patrol(after=7200)[slung["name"]].state == "waiting"
    assert gt("costs", "--json").json["total"] == used
    (need,) = gt("status", "--json").json["needs_you"]
    assert gt("nudge", slung["name"], "Use tabs.", "--json").json["result"] == "queued"

    gt(*need["command"].replace(" N", " 100000").split()[1:])
    first, second = until(lambda: len(found := noted(town, "launches")) == 2 and found)
    assert second["resumed"] and second["session"] == first["session"]
    until(lambda: "Use tabs." in json.dumps(noted(town, "handed")))
    assert (town.town.sandbox(town.rig, slung["name"]) / "draft.txt").read_text() == "xx"
    assert town.polecat(slung["name"]).restarts == 0


def test_the_budget_alert_keeps_up_with_the_tokens_and_the_budget(town, sling):
    slung = sling("for n in itertools.count(): run(f'step {n}')", polecat__token_budget=500)
    until(lambda: "is stopped" in town.polecats()[slung["name"]]["reason"])
    (stop,) = town.events("stop")
    (alert,) = town.alerts()
    assert stop.reason.startswith(alert.text)

    town.set(polecat__token_budget=501)
    until(lambda: [mail for mail in town.mail() if "tokens of 501" in mail["body"]])
    until(lambda: len(gt("status", "--json").json["needs_you"]) == 1)


def test_a_request_that_hangs_is_cured_by_a_restart_with_its_conversation(town, sling):
    code = "run('ls')\nwhile flag == '--resume': run(f'step {next(ids)}')"
    slung = sling(code, witness__stall_threshold="6s", witness__nudge_timeout="2s")
    _, second = until(lambda: len(found := noted(town, "launches")) == 2 and found)
    assert second["resumed"] and "a nudge cannot reach it" in second["prompt"]
    until(lambda: town.polecats()[slung["name"]]["state"] == "working")
    assert town.polecat(slung["name"]).restarts == 1 and not town.events("escalate")


def test_a_question_in_prose_reaches_the_mayor_and_a_reply_only_its_asker(town, sling):
    code = (
        "row('assistant', 'Two fit.\\nWhich database?')\nrow('system', '', subtype='turn_duration')"
    )
    slung = sling(code, witness__max_reminders=0)
    (asked,) = until(lambda: [mail for mail in town.mail() if "Which database?" in mail["body"]])
    assert town.polecats()[slung["name"]]["state"] == "waiting"
    assert [need["subject"] for need in gt("status", "--json").json["needs_you"]] == [
        asked["subject"]
    ]

    gt("mail", "reply", asked["id"], "-m", "SQLite")
    assert [mail["body"] for mail in town.mail(f"shop/{slung['name']}")] == ["SQLite"]
    gt("polecat", "nuke", slung["name"], "--force")
    assert "has ended" in gt("mail", "reply", asked["id"], "-m", "No, Postgres", expect=1).err


def test_the_failure_of_a_plain_agents_task_quotes_its_screen(town):
    town.set(deacon__max_attempts=1, witness__stall_threshold="3s", witness__max_nudges=0)
    town.set(witness__patrol_interval="1s")
    slung = town.sling("echo The schema is missing.; exec sleep 1000", boot=True)
    until(lambda: town.task(slung["issue"]).status == "failed")
    assert town.task(slung["issue"]).reason.endswith('last message: "The schema is missing."')


def test_a_second_question_between_two_patrols_is_mailed_too(town, sling):
    code = """
row("assistant", "Which database?")
row("system", "", subtype="turn_duration")
while not (home / "answered").exists(): time.sleep(0.05)
with open(transcript, "a") as file:  # In one write, so that no patrol sees it at work.
    file.write(transcript.read_text().replace("database", "schema"))
"""
    slung = sling(code, witness__max_reminders=0)
    until(lambda: [mail for mail in town.mail() if "Which database?" in mail["body"]])
    (town.home / "answered").touch()
    until(lambda: [mail for mail in town.mail() if "Which schema?" in mail["body"]])
    until(lambda: len(gt("status", "--json").json["needs_you"]) == 1)
    assert "needs an answer" in gt("wait", slung["issue"], "--timeout", "0s", expect=1).err


def test_a_spent_budget_stays_spent_while_the_transcript_cannot_be_read(town, sling):
    slung = sling("run('ls')", polecat__token_budget=100)
    until(lambda: town.events("ask_pause"))
    assert "spent its tokens" in gt("wait", slung["issue"], "--timeout", "0s", expect=1).err

    (launch,) = town.town.spawn_dir(town.polecat(slung["name"]).id).rglob("launch.json")
    launch.write_text("damaged")
    assert town.patrol()[slung["name"]].concern.kind == "budget"
    assert not town.events("carry_on")
