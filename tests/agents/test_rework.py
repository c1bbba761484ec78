"""Work that is sent back, or that the target moves into conflict with, on each real CLI."""

import pytest

from gastown._core.town import find_town
from gastown.api._client import current_caller
from tests.agents.homes import on_all_clis
from tests.agents.steps import Fail, Hang, Run, Say
from tests.agents.town import NAME
from tests.support.cli import gt
from tests.support.repos import commit, git
from witness._verify.intent.task import turns_for_task


def submit(crew, model, *steps):
    """Have the first polecat finish, and wait until it is gone."""
    model.script(lambda _: greet(crew), *steps, Run("gt done"))
    model.otherwise = Hang()
    slung = crew.sling("Add a greeting.")
    crew.until(lambda: model.finished)
    crew.until_gone()
    return slung


def greet(crew):
    commit(crew.until(lambda: crew.sandbox), {"greeting.txt": "hello\n"})
    return Run("echo the-first-life")


def send_back(crew):
    gt("mq", "reject", crew.task, "--rework", "-m", "Make it shorter.")


def costs():
    return [row["total"] for row in gt("costs", "--json").json["polecats"]]


@on_all_clis
def test_rework_resumes_the_conversation_and_counts_only_what_is_new(crew, model):
    first = submit(crew, model, *[Run("echo the-first-life")] * 3)
    (spent,) = costs()
    asked = len(model.requests)
    model.script(Run("echo the-first-life"), Run("git status"), Hang())
    send_back(crew)
    crew.until(lambda: model.finished)

    now, resumed = crew.status(), model.requests[asked]
    assert sum("the-first-life" in result for result in resumed.results) == 4
    prompt = [text for text in resumed.heard if "[gt] You are" in text][-1]
    assert "Make it shorter." in prompt and now["branch"] in prompt and str(crew.sandbox) in prompt
    assert now["branch"] != first["branch"] and now["branch"] in model.requests[-1].results[-1]
    new = 0 if crew.cli in ("opencode", "copilot") else 220  # They report when a turn ends.
    crew.until(lambda: [cost or 0 for cost in costs()] == [spent or 0, new])
    crew.let_patrols_pass(2)
    now = crew.status()
    assert (now["state"], now["restarts"]) == ("working", 0)
    assert (now["signals"]["task_tokens"] or 0) == (spent or 0) + new
    assert "same result" not in now["reason"]


def test_what_the_person_typed_counts_once(crew, model):
    model.script(lambda _: greet(crew), Say("Which language shall I use?"))
    crew.set("witness.max_reminders", "0")
    crew.sling("Add a greeting.")
    crew.until_state("waiting")
    model.script(Run("gt done -m 'It greets in French now.'"))
    model.otherwise = Hang()
    crew.type("-l", "Say it in French.")
    crew.until(lambda: "in French" in crew.screen())
    crew.let_patrols_pass(1)
    crew.type("Enter")
    crew.until_gone()
    model.script(Run("true"), Hang())
    send_back(crew)
    crew.until(lambda: model.finished)

    (brief,) = [text for text in model.requests[-1].heard if "What is wrong" in text]
    for told in ("asked: Which language shall I use?", "Say it in French.", "greets in French now"):
        assert brief.count(told) == 1
    assert model.heard("Say it in French.") == 2  # As it was typed, and in that brief.
    said = turns_for_task(find_town(current_caller()), crew.task)
    assert said == ["Add a greeting.", "Say it in French.", "Make it shorter."]


@pytest.mark.parametrize("cli", ["claude"], indirect=True)
def test_a_cleared_conversation_is_given_the_brief_with_what_the_person_said(crew, model):
    crew.set("witness.max_reminders", "0")
    crew.sling("Add a greeting.")
    crew.until(lambda: model.heard("Add a greeting."))
    gt("nudge", NAME, "Keep it short.")
    crew.until(lambda: model.heard("Keep it short."))
    crew.let_patrols_pass(2)
    crew.type("-l", "/clear")
    crew.let_patrols_pass(1)
    crew.type("Enter")

    crew.until(lambda: model.heard("The person said: Keep it short."))
    assert model.heard("Your conversation was cleared") == 1


def test_a_conversation_that_the_provider_refuses_is_replaced_at_no_cost(crew, model):
    crew.set("witness.max_restarts", "0")
    submit(crew, model)
    model.otherwise = lambda request: Fail(400) if request.results else Hang()
    send_back(crew)

    crew.until(lambda: model.heard("Make it shorter.") and not model.requests[-1].results)
    assert model.heard("could not be resumed") == 1
    assert crew.until_state("working")["restarts"] == 0
    assert gt("task", "show", crew.task, "--json").json["attempts"] == 1


def test_an_agent_hears_once_of_a_conflict_and_can_merge_the_target(crew, model, tmp):
    crew.set("witness.max_reminders", "0")
    model.script(lambda _: greet(crew), Say("Thinking it over."))
    crew.sling()
    crew.until(lambda: model.finished)
    model.script(Run("git merge -X ours --no-edit origin/main"), Say("Merged."))
    git(tmp, "clone", "-q", crew.origin, "theirs")
    commit(tmp / "theirs", {"greeting.txt": "good day\n"})
    git(tmp / "theirs", "push", "-q")
    gt("sling", "Anything that fetches.", "--agent", "sleep 600")

    crew.until(lambda: model.finished)
    crew.until(lambda: gt("status", "--json").json["rigs"][0]["collisions"] == [])
    assert model.heard("conflicts with your commits in greeting.txt") == 1
    assert git(crew.sandbox, "merge-base", "--is-ancestor", "origin/main", "HEAD") == ""
