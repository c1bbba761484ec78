"""One run with no terminal: an isolated question, and a step of work."""

import os

import pytest

from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from polecat._agents.headless import ask_isolated, run_worker
from polecat._agents.outages import ModelFailed
from tests.agents.situations import usage_limit
from tests.agents.steps import Answer, Fail, Say, Write
from tests.support.repos import make_checkout, write

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
PROMPT = "/help\n@@ -1 +1 @@\n+@cached  def f(): a@b.c\n!ls"
# They change nothing, and see no more than the empty folder.
INERT_TOOLS = {
    "StructuredOutput",
    "DeferredToolPlaceholder",
    "request_user_input",
    "list_directory",
}


def ask(cli):
    return ask_isolated(
        cli,
        Settings(),
        system="Be a judge.",
        prompt=PROMPT,
        schema=SCHEMA,
        env=os.environ,
        timeout=150,
    )


def test_a_question_goes_out_whole_with_no_tools_or_memory(cli, model, tmp):
    write(tmp / "home", dict.fromkeys((".claude/CLAUDE.md", ".gemini/GEMINI.md"), "A MEMORY"))
    write(tmp, dict.fromkeys(("CLAUDE.md", "AGENTS.md", "GEMINI.md"), "A MEMORY"))
    model.aside = Answer({"n": 7})

    answer = ask(cli)

    assert answer.value == {"n": 7}
    assert answer.tokens.input and answer.tokens.output

    request = model.asides[-1]
    assert any(PROMPT in text for text in request.heard)
    assert "Be a judge." in request.text and "A MEMORY" not in request.text
    assert set(request.tools) <= INERT_TOOLS


def test_an_answer_in_prose_is_an_error(cli, model):
    model.aside = Say("It looks fine to me.")
    with pytest.raises(GtError, match=r"not JSON|cannot ask"):
        ask(cli)


def test_a_refused_question_gives_the_clis_own_words(cli, model):
    model.aside = Fail(400, {"type": "invalid_request_error", "message": "no such model"})
    with pytest.raises(GtError, match="no such model"):
        ask(cli)


def test_a_worker_edits_its_folder_and_gives_its_last_message(cli, model, tmp):
    checkout = make_checkout(tmp / "work")
    model.script(Write(checkout / "new.txt", "made"), Say("STATUS: DONE"))

    outcome = run_worker(cli, Settings(), cwd=checkout, prompt="Edit.", env=os.environ, timeout=150)

    assert (outcome.ok, outcome.output) == (True, "STATUS: DONE"), outcome
    assert (checkout / "new.txt").read_text() == "made"
    assert outcome.tokens.input and outcome.tokens.output


def test_a_usage_limit_is_told_from_a_lasting_failure(cli, model):
    model.aside = usage_limit(cli)
    with pytest.raises(ModelFailed) as limited:
        ask(cli)
    assert limited.value.outage.passes, limited.value.outage

    model.aside = Fail(
        400, {"type": "invalid_request_error", "message": "credit balance is too low"}
    )
    with pytest.raises(ModelFailed, match="balance is too low") as refused:
        ask(cli)
    assert not refused.value.outage.passes
