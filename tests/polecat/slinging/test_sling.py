import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gastown._core.store.tables.polecats import Task
from gastown._core.system.processes import identify
from gastown._core.tmux.client import list_panes
from polecat._agents.terminal.plain import with_variables
from polecat._state.polecats import process_of
from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout, write
from tests.support.town import IDLE
from tests.support.waiting import until

AWKWARD = '-it\'s "$(touch pwned)" `touch pwned` #{pid} {prompt} $name;\r\n日本語 🎉\\\n'
DUMP = f"""{sys.executable} -c 'import json, os; print(json.dumps(dict(os.environ)))' > "$HOME/t"
mv "$HOME/t" "$HOME/env"; {IDLE}"""


def assert_nothing_was_left(town):
    assert list((town.town.rig_dir("shop") / "polecats").iterdir()) == []
    assert git(town.town.repo("shop"), "branch") == ""
    assert "polecats" not in git(town.town.repo("shop"), "worktree", "list")
    assert not list_panes(town.town)


def test_the_agent_gets_its_identity_and_the_slingers_environment_and_nobody_else_does(town):
    secret = "Zq9'secret\n$(x)"
    env = {"API_KEY": secret, "TMUX": "/elsewhere,1,0", "GIT_DIR": "/elsewhere"}
    args = ["--stdin", "--agent", town.script(DUMP), "--name", "Ash", "--no-boot", "--json"]
    slung = gt("sling", *args, stdin=AWKWARD, env=env).json

    until((town.home / "env").exists)
    seen = json.loads((town.home / "env").read_text())
    assert seen["API_KEY"] == secret and not {"TMUX", "GIT_DIR"} & set(seen)
    assert seen["GT_ROLE"] == "shop/polecats/ash"
    assert seen["PWD"] == seen["GT_POLECAT_PATH"] == slung["clone_path"]
    assert seen["GT_BRANCH"] == slung["branch"] and slung["branch"].startswith("polecat/ash/")
    assert Path(seen["GT_TASK_FILE"]).read_bytes() == AWKWARD.encode()
    assert gt("hook", "--json", cwd=slung["clone_path"]).json["text"] == AWKWARD
    assert "gt done" in gt("prime", cwd=slung["clone_path"]).out

    def holders():
        files = [path for path in town.town.root.rglob("*") if path.is_file()]
        return [path.name for path in files if b"Zq9" in path.read_bytes()]

    assert holders() == ["environment"]
    assert "Zq9" not in town.tmux("show-environment", "-g").text
    gt("task", "cancel", slung["issue"])
    assert holders() == []


@pytest.mark.parametrize(
    "command",
    [
        "printf %s {prompt}",
        "printf %s '{prompt}'",
        'printf %s "{prompt}"',
        "sh -c 'printf %s {prompt}'",
        'sh -c "printf %s {prompt}"',
        "sh -c 'printf %s \"$1\"' sh {prompt}",
    ],
)
def test_no_shell_parses_the_prompt_however_the_command_quotes_it(command):
    env = {**os.environ, "GT_PROMPT": AWKWARD}
    printed = subprocess.check_output(["sh", "-c", with_variables(command)], env=env)
    assert printed.decode() == AWKWARD


def test_a_task_of_megabytes_reaches_an_agent_that_takes_its_prompt_as_an_argument(town, tmp):
    text = "a long task " * 150_000
    (tmp / "task.md").write_text(text, encoding="utf-16")
    agent = f'printf %s {{prompt}} > "$HOME/prompt"; cp {{prompt_file}} "$HOME/file"; {IDLE}'
    gt("sling", "--file", tmp / "task.md", "shop", "--agent", agent, "--no-boot")
    until(lambda: (town.home / "file").exists() and text in (town.home / "file").read_text())
    assert "task.md" in (town.home / "prompt").read_text()


def test_a_failed_set_up_shows_its_output_and_leaves_nothing(town):
    town.set(polecat__setup_command="echo no such package; touch junk; exit 3")
    refused = gt("sling", "x", "--agent", IDLE, "--no-boot", expect=1)
    assert "exited 3\nno such package" in refused.err
    assert [task.status for task in town.rows(Task)] == ["failed"]
    assert_nothing_was_left(town)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["  "], "empty task"),
        (["x", "nope"], "no rig 'nope'"),
        (["fix", "the", "bug"], "in quotes"),
        (["x", "--name", "../x"], "as a polecat name"),
        (["x", "--name", "witness"], "reserved"),
        (["x", "--base", "nope"], "no such commit"),
        (["x", "--after", "gt-1234"], "no task 'gt-1234'"),
        (["gt-1234567"], "no task"),
        (["x", "--agent", "nonesuch"], "no agent or program"),
        (["--file", "missing.md"], "cannot read missing.md"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(town, args, cause):
    assert cause in gt("sling", "--agent", IDLE, "--no-boot", *args, expect=1).err
    assert town.rows(Task) == []
    assert list(town.town.state.glob("tasks/*")) == []
    assert_nothing_was_left(town)


def test_a_first_sling_that_cannot_work_makes_no_town(tmp):
    checkout = make_checkout(tmp / "project")
    assert "cannot find an agent" in gt("sling", "x", cwd=checkout, expect=1).err
    git(tmp, "init", "-q", "empty")
    assert "no commits" in gt("sling", "x", "--agent", IDLE, cwd=tmp / "empty", expect=1).err
    assert not (tmp / "home/gt").exists()


def test_a_worktree_gets_the_persons_files_and_set_up_and_is_still_clean(town, tmp):
    checkout = make_checkout(tmp / "notes")
    git(checkout, "config", "user.name", "Only Here")
    write(checkout, {".env": "KEY=1"})
    gt("rig", "add", "notes", checkout)
    setup = "mkdir node_modules; cat .env > node_modules/$GT_POLECAT"
    town.set("notes", polecat__copy_files=".env", polecat__setup_command=setup)

    sandbox = Path(town.sling(IDLE, "--rig", "notes", "--name", "ash")["clone_path"])

    assert (sandbox / "node_modules/ash").read_text() == "KEY=1"
    assert git(sandbox, "status", "--porcelain") == ""
    assert git(sandbox, "config", "user.name") == "Only Here"


def test_the_start_can_be_another_commit_or_the_uncommitted_files(town, tmp):
    checkout = tmp / "origin.seed"
    unpushed = commit(checkout, {"local.txt": "1"})
    write(checkout, {"draft.txt": "2"})

    def sling(*flags):
        ran = gt("sling", "x", "--agent", IDLE, "--no-boot", "--json", *flags, cwd=checkout)
        return Path(ran.json["clone_path"]), ran.err

    default, warnings = sling()
    assert not (default / "local.txt").exists()
    assert "--include-dirty" in warnings and "--base HEAD" in warnings
    assert git(sling("--base", "HEAD")[0], "rev-parse", "HEAD") == unpushed
    dirty, warnings = sling("--include-dirty")
    assert (dirty / "draft.txt").read_text() == "2" and warnings == ""
    assert git(checkout, "status", "--porcelain") == "?? draft.txt"


def test_a_task_past_the_cap_waits_and_a_name_is_given_once(town):
    town.set(polecat__max_running=1)
    town.sling(IDLE, "--name", "ash")
    waiting = town.sling(IDLE, "--name", "elm")
    assert (waiting["status"], waiting["name"]) == ("queued", None)
    for name in ("ASH", "elm"):
        assert "is taken" in gt("sling", "x", "--agent", IDLE, "--name", name, expect=1).err
    statuses = [task["status"] for task in gt("task", "list", "--json").json]
    assert statuses == ["running", "queued"]
    gt("polecat", "nuke", "ash")
    gt("witness", "patrol")
    assert list(town.polecats()) == ["elm"]


def test_a_service_from_the_set_up_outlives_a_restart_but_not_the_sandbox(town):
    service = "(while echo tick; do echo >> ~/ticks; sleep 0.1; done) & echo $! > ~/pid"
    town.set(polecat__setup_command=service, polecat__teardown_command='touch "$HOME/down"')
    town.sling(IDLE, "--name", "ash")
    running = identify(int((town.home / "pid").read_text()))
    first = process_of(town.polecat("ash"))
    first.signal(signal.SIGKILL)

    until(lambda: town.patrol(after=5) and town.polecat("ash").launches == 2)

    ticks = (town.home / "ticks").stat().st_size
    until(lambda: (town.home / "ticks").stat().st_size > ticks)
    gt("polecat", "nuke", "ash")
    assert not running.is_alive() and (town.home / "down").exists()


def test_a_task_may_be_a_markdown_list(town):
    text = "- fix the list\n- and the help"
    slung = gt("sling", text, "shop", "--agent", IDLE, "--no-boot", "--json").json
    assert town.task(slung["issue"]).text == text


def test_a_bad_pattern_in_copy_files_is_named_and_leaves_nothing(town):
    town.set(polecat__copy_files="**.env")
    assert "**.env" in gt("sling", "x", "--agent", IDLE, "--no-boot", expect=1).err
    assert_nothing_was_left(town)


def test_work_that_lands_during_a_sling_is_not_called_the_persons(town, tmp):
    checkout = make_checkout(tmp / "notes")
    gt("rig", "add", "notes", checkout)
    lands = f"git -C {checkout} commit -q --allow-empty -m 'Another task'"
    town.set("notes", polecat__setup_command=lands)

    ran = gt("sling", "x", "notes", "--agent", IDLE, "--no-boot", cwd=checkout)

    assert git(checkout, "log", "-1", "--format=%s") == "Another task"
    assert "has commits" not in ran.err
