"""A polecat's life on each real CLI, in its default permission mode."""

import os
from contextlib import suppress

import psutil
import pytest

from tests.agents.homes import PROTOCOL_CLIS, on_all_clis
from tests.agents.steps import Hang, Run, Say, Write
from tests.agents.town import HOUSE_RULE, NAME
from tests.support.cli import gt
from tests.support.isolation import processes_of
from tests.support.repos import git, write


def write_greeting(crew):
    return lambda _: Write(crew.until(lambda: crew.sandbox) / "greeting.txt", "hello\n")


def agent_processes(tmp):
    def is_agents(process):
        try:
            return "GT_SPAWN_ID" in process.environ()
        except psutil.Error:
            return False

    return list(filter(is_agents, processes_of(tmp / "home")))


@on_all_clis
def test_a_task_goes_from_sling_to_a_pushed_commit_and_is_cleaned_up(crew, model, tmp):
    model.script(write_greeting(crew), Run('git add -A && git commit -m "Greet"'), Run("gt done"))
    slung = crew.sling("Add a greeting.")
    crew.until_gone()

    assert model.heard("Add a greeting.") == 1
    assert HOUSE_RULE in model.requests[0].text
    assert git(crew.origin, "diff", "--name-only", "main", slung["branch"]) == "greeting.txt"
    assert gt("task", "show", crew.task, "--json").json["status"] == "submitted"
    assert not crew.sandbox.exists() and not agent_processes(tmp)
    assert gt("salvage", "list", "--json").json == []
    (cost,) = gt("costs", "--json").json["polecats"]
    if crew.cli == "opencode":  # It reports the last request of a turn, and no other.
        assert cost["total"] == 110
        return
    if crew.cli not in PROTOCOL_CLIS:
        assert cost["estimated_usd"] or cost["unpriced_models"], "its transcript names the model"
    # Cleanup may come before the CLI has written down what its last reply cost.
    assert cost["total"] in (110 * replies for replies in range(2, len(model.requests) + 1))


def test_an_answer_of_several_lines_needs_no_permission(crew, model):
    answer = "It is slow because `total()` runs a query for each row.\n\n- It costs $2; see a | b."
    model.script(Run(f"gt done --status ANSWERED -m '{answer}'"))
    crew.sling("Find out why it is slow; change nothing.")
    crew.until_gone()

    task = gt("task", "show", crew.task, "--json").json
    assert (task["status"], task["summary"]) == ("answered", answer)


def test_done_pushes_with_the_persons_own_ssh_command(crew, model, tmp):
    """Gemini blanks that setting for the commands that it runs. This one stays on the machine."""
    write(tmp, {"ssh.sh": 'for last; do :; done; exec sh -c "$last"\n'})
    write(tmp / "tools", {"ssh": "#!/bin/sh\nexit 1\n"})
    (tmp / "tools" / "ssh").chmod(0o755)
    git(tmp, "config", "--global", "core.sshCommand", f"sh {tmp}/ssh.sh")
    git(tmp, "config", "--global", f"url.localhost:{tmp}/.pushInsteadOf", f"{tmp}/")
    model.script(write_greeting(crew), Run("git add -A && git commit -m Greet"), Run("gt done"))
    slung = crew.sling()
    crew.until_gone()
    assert git(crew.origin, "log", "-1", "--format=%s", slung["branch"]) == "Greet"


@on_all_clis
def test_a_turn_that_ends_without_done_is_reminded_at_once_and_only_so_often(crew, model):
    crew.set("witness.patrol_interval", "1h")
    crew.sling()
    crew.until(lambda: len(model.requests) == 3)

    crew.set("witness.patrol_interval", "1s")
    gt("nudge", "shop/witness", "context check")
    crew.let_patrols_pass(5)
    assert len(model.requests) == 3
    assert sum(text.startswith("[gt] ") for text in model.requests[-1].heard) == 3


@on_all_clis
def test_a_killed_agent_resumes_its_conversation(crew, model, tmp):
    model.script(Run("echo the-first-life"), Hang())
    crew.sling()
    crew.until(lambda: model.finished)
    model.otherwise = Hang()
    asked = len(model.requests)
    # These two save a tool's result a moment after sending it to the model.
    late = {
        "claude": ("**/projects/*/*.jsonl", "tool_result"),
        "copilot": ("home/.copilot/**/events.jsonl", "tool.execution_complete"),
    }
    if crew.cli in late:
        files, result = late[crew.cli]
        crew.until(lambda: any(result in file.read_text() for file in tmp.glob(files)))

    for process in agent_processes(tmp):
        with suppress(psutil.NoSuchProcess):
            process.kill()

    crew.until(lambda: len(model.requests) > asked)
    assert "the-first-life" in "".join(model.requests[-1].results)
    crew.until_state("working")


@on_all_clis
def test_help_waits_for_the_mayor_and_the_reply_reaches_the_agent(crew, model):
    model.script(Run('gt escalate "Which database should I use?"'), Say("Waiting."))
    crew.sling()
    (help_mail,) = crew.until(lambda: [m for m in crew.mail() if m["subject"].startswith("HELP")])
    crew.until(lambda: model.finished)
    crew.let_patrols_pass(4)
    assert (crew.status()["state"], len(model.requests)) == ("waiting", 2)

    model.otherwise = Hang()
    gt("mail", "reply", help_mail["id"], "-m", "Use the staging one.")

    crew.until(lambda: model.heard("Use the staging one.") == 1)
    crew.until_state("working")


@on_all_clis
def test_a_handoff_gives_a_fresh_agent_the_task_the_note_and_the_files(crew, model):
    model.script(write_greeting(crew), Run('gt handoff -m "Only the commit is left."'))
    model.otherwise = Hang()
    crew.sling("Add a greeting.")

    crew.until(lambda: model.heard("Only the commit is left.") and not model.requests[-1].results)
    assert model.heard("Add a greeting.") == 1
    assert (crew.sandbox / "greeting.txt").read_text() == "hello\n"


@on_all_clis
def test_a_full_context_brings_a_request_to_hand_off(crew, model):
    crew.set(f"agents.{crew.cli}.context_window", "10000")
    model.script(Say("Much was read.", tokens=9000))  # Copilot's own count is about the same.
    model.otherwise = Say("Noted.", tokens=9000)
    crew.sling()
    crew.until(lambda: model.heard("gt handoff") == 2)


def test_a_spent_token_budget_makes_it_wait(crew, model):
    crew.set("polecat.token_budget", "5000")
    model.otherwise = Say("Much was read.", tokens=6000)
    crew.sling()
    assert "token" in crew.until_state("waiting")["reason"]


@on_all_clis
def test_a_nuke_leaves_no_process(crew, model, tmp):
    crew.set("refinery.test_command", "sh detach.sh")
    script = "setsid nohup sleep 9876 >/dev/null 2>&1 &\nsleep 9875\n"
    model.script(lambda _: Write(crew.until(lambda: crew.sandbox) / "detach.sh", script))
    model.script(Run("sh detach.sh"))
    crew.sling()

    def sleepers():
        try:
            commands = [" ".join(process.cmdline()) for process in agent_processes(tmp)]
        except psutil.NoSuchProcess:  # One of the CLI's own short-lived children.
            return []
        return [command for command in commands if command.startswith("sleep 987")]

    crew.until(lambda: len(sleepers()) == 2)
    running = [*agent_processes(tmp), *psutil.Process(crew.status()["pid"]).children(True)]
    gt("polecat", "nuke", NAME, "--force")

    assert not agent_processes(tmp)
    assert not [p for p in running if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_a_message_left_unread_at_a_handoff_reaches_the_fresh_agent(crew, model):
    model.script(Hang())
    crew.sling()
    crew.until(lambda: model.requests)
    assert crew.nudge("Mind the tabs.") == "queued"
    model.otherwise = Hang()

    gt("handoff", "-m", "Start over.", cwd=crew.sandbox)

    crew.until(lambda: model.heard("Start over."))
    # The brief also retells it, among all that was said.
    assert model.heard("[gt from mayor] Mind the tabs.") == 1


def test_the_sender_learns_of_a_nudge_that_was_never_read(crew, model):
    model.otherwise = Hang()
    crew.sling()
    crew.until(lambda: model.requests)
    assert crew.nudge("Mind the tabs.") == "queued"

    gt("polecat", "nuke", NAME, "--force")

    assert [mail for mail in crew.mail() if "Mind the tabs." in mail["body"]]


def test_bypassing_permissions_is_a_setting(crew, model, tmp):
    crew.set(f"agents.{crew.cli}.bypass_permissions", "true")
    model.script(Run(f"touch {tmp}/outside"))
    if crew.cli == "claude" and os.getuid() == 0:
        slung = gt("sling", "Go.", "--name", NAME, "--agent", "claude", expect=None)
        crew.until(lambda: "root" in slung.err or "root" in crew.status()["reason"])
    else:
        crew.sling()
        crew.until((tmp / "outside").exists)


@pytest.mark.parametrize("cli", ["codex"], indirect=True)
def test_codexs_sandbox_stays_shut_to_all_but_commits(crew, model, tmp):
    town = tmp / "my town"
    rigs, own = town / "shop" / ".repo.git", town / "shop" / "repos" / f"{NAME}.git"
    targets = [tmp / "outside", town / ".gt/new", rigs / "objects/new", own / "hooks/new"]
    model.script(*(Run(f"touch '{target}'") for target in targets), Run("true && gt done"), Hang())
    crew.sling()
    crew.until(lambda: model.finished)

    *touches, done = model.requests[-1].results
    assert all("Read-only" in said or "not permitted" in said for said in touches), touches
    assert "on its own" in done


def test_an_agent_can_sling_without_passing_for_the_polecats_parent(crew, model):
    model.script(Run("echo hi"), Run("gt escalate 'Which way?'"), Say("Waiting."))
    os.environ.update(CLAUDECODE="1", CLAUDE_CODE_CHILD_SESSION="1", CLAUDE_CODE_SESSION_ID="x")
    os.environ.update(CODEX_THREAD_ID="x", GEMINI_CLI="1", GEMINI_CLI_IN_SHELL="1")
    crew.sling()
    crew.until(lambda: gt("costs", "--json").json["total"]["total"] == 330)
