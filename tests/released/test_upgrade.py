"""A busy town of each release is upgraded in place, under its running daemons."""

import json
import os
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.released.releases import RELEASES, unpack
from tests.released.scenario import IDLE, TURN, changed_checkout, comparator, loop_project
from tests.support.private_copy import PrivateCopy
from tests.support.repos import git, make_remote, write
from tests.support.town import COMMIT, LISTENER
from tests.support.waiting import until

pytestmark = pytest.mark.slow

# Each process that loads the new event loop leaves a file that is named after its pid.
ANNOUNCE = {
    "gastown/_core/daemon/event_loop.py": "import os, pathlib\n"
    "(pathlib.Path.home() / f'new-code-{os.getpid()}').touch()"
}


class Installed(PrivateCopy):
    def __call__(self, *words, cwd=None, expect=0):
        ran = subprocess.run(
            [self.gt, *words], cwd=cwd, capture_output=True, text=True, timeout=200
        )
        assert ran.returncode == expect, f"gt {words}\n{ran.stdout}\n{ran.stderr}"
        return ran.stdout

    def ask(self, *words, **how):
        return json.loads(self(*words, "--json", **how))

    def sling(self, name, script, *flags):
        """Returns the task's id."""
        return self.ask("sling", f"Be {name}", "--name", name, "--agent", script, *flags)["issue"]

    def daemons(self):
        deacon = self.ask("deacon", "status")
        return {each["address"]: each for each in (deacon, *deacon["daemons"])}


@pytest.fixture
def gt(tmp):
    return Installed(tmp / "venv")


@pytest.mark.parametrize("version", RELEASES)
def test_a_busy_town_goes_on_through_an_upgrade(tmp, gt, version):
    gt.install(source=unpack(version, tmp / "source"))
    os.environ["GT_TOWN_ROOT"] = str(tmp / "town")
    origin = make_remote(tmp / "origin.git")
    gt("install")
    gt("rig", "add", "shop", origin)
    gt("config", "set", "refinery.test_command", "true")
    gt("config", "set", "verify.comparator_command", comparator(tmp))
    held = gt.sling("held", f"sleep 1; {COMMIT}; gt done; {IDLE}", "--no-merge")
    live = gt.sling("live", f"until [ -e ~/go ]; do sleep 0.2; done; {COMMIT}; gt done; {IDLE}")
    gt.sling("asker", f"gt escalate 'Which table?' -s high; {LISTENER}")
    gt.sling("messy", IDLE)
    write(Path(gt.ask("polecat", "status", "messy")["clone_path"]), {"draft.txt": "Unsaved.\n"})
    [nuked] = gt.ask("polecat", "nuke", "messy", "--force")
    app, finds = changed_checkout(tmp)
    verdict = gt.ask("verify", "--turn", TURN, "--comparator-command", finds, cwd=app, expect=2)
    project, flags = loop_project(tmp)
    loop = gt.ask("loop", "run", "--yes", *flags, cwd=project, expect=1)
    assert loop["status"] == "paused"
    until(lambda: [each["status"] for each in gt.ask("mq", "list")] == ["held"], 120)
    [question] = until(lambda: [m for m in gt.ask("mail", "inbox") if "HELP" in m["subject"]])
    agent = gt.ask("polecat", "status", "live")["pid"]
    until(lambda: all(each["patrols"] for each in gt.daemons().values()))
    pids = {address: each["pid"] for address, each in gt.daemons().items()}
    assert sorted(pids) == ["deacon", "shop/refinery", "shop/witness"]

    gt.install(ANNOUNCE)

    # No command runs meanwhile: it would migrate the database, which also makes a daemon restart.
    until(lambda: all((tmp / f"home/new-code-{pid}").exists() for pid in pids.values()), 240)
    for address, pid in pids.items():
        command = ["-m", "gastown", "run-daemon", str(tmp / "town"), address]
        assert psutil.Process(pid).cmdline()[-5:] == command
    until(lambda: starts(gt) == 2 * len(pids), 120)
    for address, pid in pids.items():
        answer = gt.ask("nudge", address)
        assert (answer["result"], answer["pid"], answer["restarts"]) == ("delivered", pid, 0)

    assert gt.ask("polecat", "status", "live")["pid"] == agent
    (tmp / "home/go").touch()
    assert gt.ask("wait", live, "--timeout", "3m")["merged"]
    assert gt.ask("mq", "status", held)["status"] == "held"
    gt("mq", "approve", held)
    assert gt.ask("wait", held, "--timeout", "3m")["merged"]
    assert [git(origin, "show", f"main:{name}.txt") for name in ("live", "held")] == [
        "live",
        "held",
    ]

    assert gt.ask("polecat", "status", "asker")["state"] == "waiting"
    assert f"gt mail reply {question['id']}" in gt("status")
    gt("mail", "reply", question["id"], "The orders table.")
    heard = tmp / "home/heard-asker"
    until(lambda: heard.exists() and "The orders table." in heard.read_text())
    until(lambda: gt.ask("status")["needs_you"] == [])

    assert gt.ask("salvage", "show", nuked["salvage"])["uncommitted_files"] == ["draft.txt"]
    gt("salvage", "restore", nuked["salvage"], tmp / "restored")
    assert (tmp / "restored/draft.txt").read_text() == "Unsaved.\n"
    kept = gt.ask("witness", "verdicts", verdict["id"], cwd=app)
    assert (kept["verdict"], kept["findings"]) == ("BLOCK", verdict["findings"])
    assert "It is 20" in gt("witness", "verdicts", verdict["id"], cwd=app)
    assert gt.ask("loop", "status", cwd=project)["question"] == loop["question"]
    assert gt.ask("loop", "resume", "--answer", "Try a table", cwd=project)["result"] == "exit_met"
    assert git(project, "show", f"{loop['branch']}:src/ms") == "40"


def test_pull_requests_that_the_first_release_opened_go_on(tmp, gt):
    gt.install(source=unpack("0.1.0", tmp / "source"))
    os.environ["GT_TOWN_ROOT"] = str(tmp / "town")
    origin, opened = make_remote(tmp / "origin.git"), tmp / "opened"
    gt("install")
    gt("rig", "add", "shop", origin)
    command = f"echo $GT_BRANCH >> {opened}; echo https://forge.invalid/$GT_ISSUE"
    for name, value in {"mode": "pr", "pr_command": command, "test_command": "true"}.items():
        gt("config", "set", f"refinery.{name}", value)
    script = f"echo more >> $(basename $(dirname $GT_TASK_FILE)); {COMMIT}; gt done; {IDLE}"
    merged, reworked = gt.sling("merged", script), gt.sling("reworked", script)

    def request(task):
        return gt.ask("mq", "status", task)

    until(lambda: [bool(r["pull_request"]) for r in gt.ask("mq", "list")] == [True] * 2, 120, 0.5)
    before = request(reworked)
    gt("down")
    gt.install()
    gt("config", "unset", "refinery.pr_command")
    gt("config", "set", "forge.kind", "gitlab")  # A new one would now be opened by its API.
    gt("up")

    gt("mq", "reject", reworked, "--rework", "-m", "Add more")
    git(tmp, "clone", "-q", origin, "clone")
    git(tmp / "clone", "merge", "--squash", f"origin/{request(merged)['branch']}")
    git(tmp / "clone", "commit", "-qm", "Squashed")
    git(tmp / "clone", "push", "-q")
    gt("nudge", "shop/refinery")
    until(lambda: request(merged)["status"] == "merged", 120, 0.5)
    until(lambda: request(reworked)["status"] == "held", 120, 0.5)

    assert request(reworked)["pull_request"] == before["pull_request"]
    assert git(origin, "show", f"{before['branch']}:{reworked}") == "more\nmore"
    assert len(opened.read_text().split()) == 2


def starts(gt):
    return len(gt.ask("feed", "--kind", "daemon_started"))


@pytest.mark.parametrize(
    "broken", ["", "gastown/_core/daemon/event_loop.py", "refinery/_daemon.py"]
)
def test_a_daemon_old_or_new_accepts_only_code_that_imports(gt, broken):
    gt.install({broken: "import half_installed"} if broken else {})
    for check in (
        ["-c", "import gastown._daemon.shell, refinery.queue._daemon"],  # What 0.1.0 runs.
        ["-m", "gastown", "check-daemon", "shop/refinery"],
    ):
        ran = subprocess.run([gt.python, "-E", "-P", *check], capture_output=True, text=True)
        assert (ran.returncode, "half_installed" in ran.stderr) == (
            (1, True) if broken else (0, False)
        )
