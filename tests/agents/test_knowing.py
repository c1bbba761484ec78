"""The Witness is right about each real CLI, whatever its screen and CPU do."""

import os

import pytest

from tests.agents import situations
from tests.agents.homes import PROTOCOL_CLIS, on_all_clis
from tests.agents.steps import Hang, Run, Say
from tests.agents.town import NAME
from tests.support.cli import gt


@on_all_clis
def test_a_hung_api_behind_a_spinner_is_stalled(crew, model):
    model.script(Run("echo begun"), Hang())
    crew.sling()
    crew.until(lambda: model.finished)
    crew.set("witness.stall_threshold", "3s")

    crew.until_state("stalled")
    if crew.cli not in PROTOCOL_CLIS:  # Those have no spinner.
        screen = crew.screen()
        crew.until(lambda: crew.screen() != screen)
    assert crew.status()["state"] == "stalled"


@on_all_clis
def test_a_long_silent_tool_is_not_stalled_and_a_nudge_does_not_interrupt_it(crew, model):
    def call_the_tool(_):
        os.mkfifo(crew.until(lambda: crew.sandbox) / "fifo")
        return situations.LONG_SILENT_TOOL

    model.script(call_the_tool)
    model.otherwise = situations.keep_waiting
    crew.sling()
    crew.until(lambda: "a running tool" in crew.status()["reason"])
    crew.set("witness.stall_threshold", "3s")
    assert crew.nudge("Mind the tabs.") == "queued"

    for _ in range(8):
        crew.let_patrols_pass(1)
        assert (crew.status()["state"], crew.status()["nudges"]) == ("working", 0)
    crew.set("witness.stall_threshold", "15m")
    with open(os.open(crew.sandbox / "fifo", os.O_WRONLY | os.O_NONBLOCK), "w") as fifo:
        fifo.write("the tool's own end")
    crew.until(lambda: model.heard("the tool's own end") and model.heard("Mind the tabs.") == 1)


@on_all_clis
def test_a_permission_dialog_is_waiting_and_is_never_approved(crew, model, tmp):
    model.script(situations.needs_permission(tmp / "approved"))
    crew.sling()
    crew.until_state("waiting")
    crew.set("witness.stall_threshold", "1s")
    crew.set("witness.nudge_timeout", "1s")

    assert [crew.nudge(text) for text in ("y", "1")] == ["queued", "queued"]
    gt("mail", "send", f"shop/{NAME}", "-s", "yes")
    crew.let_patrols_pass(6)

    assert (crew.status()["state"], len(model.requests)) == ("waiting", 1)
    assert not (tmp / "approved").exists()
    assert len([mail for mail in crew.mail() if "cp README.md" in mail["body"]]) == 1
    crew.set("witness.stall_threshold", "15m")
    crew.approve()
    crew.until(lambda: (tmp / "approved").exists())
    crew.until(lambda: model.heard("[gt from mayor] y") == model.heard("[gt from mayor] 1") == 1)


@on_all_clis
def test_a_rejected_key_is_waiting_with_the_clis_words_and_the_next_step(crew, model):
    model.otherwise = situations.BAD_KEY
    crew.sling()
    crew.until_state("waiting")
    words = "Authentication failed" if crew.cli == "copilot" else "API key not valid"
    (told,) = crew.until(lambda: [m for m in crew.mail() if words in m["body"]])
    assert f"Run `{crew.cli}" in told["body"]


@on_all_clis
def test_a_cli_that_is_not_logged_in_is_waiting(crew, model, tmp):
    for name in ("ANTHROPIC_AUTH_TOKEN", "LOOPBACK_KEY", "GEMINI_API_KEY"):
        del os.environ[name]
    for name in ("OPENAI_API_KEY", "COPILOT_PROVIDER_API_KEY"):
        del os.environ[name]
    if asks_even_so := crew.cli in ("opencode", "copilot"):  # A local model may need no key.
        model.otherwise = situations.BAD_KEY
    if gt("sling", "Go.", "--name", NAME, "--agent", crew.cli, expect=None).code == 0:
        crew.until_state("waiting")
    assert bool(model.requests) == asks_even_so


def test_an_agent_that_gave_up_on_api_errors_is_set_going_again(crew, model):
    model.otherwise = lambda request: (
        Say("Back.") if "still open" in request.text else situations.REFUSED
    )
    crew.sling()
    crew.until(lambda: "Back." in crew.screen())


@pytest.mark.parametrize("cli", ["codex", "gemini", *PROTOCOL_CLIS], indirect=True)
def test_a_usage_limit_spends_no_budget_and_is_resumed(crew, model):
    crew.set("witness.max_restarts", "0")
    tries = 4 if crew.cli == "qwen" else 1  # Its client library repeats any 429 three times.
    model.script(Run("echo before-the-limit"), *[situations.usage_limit(crew.cli)] * tries)
    model.otherwise = Hang()
    crew.sling()
    assert "limit" in crew.until_state("waiting")["reason"]
    crew.let_patrols_pass(3)
    assert len(model.requests) == 1 + tries

    crew.set("witness.limit_ceiling", "1s")
    crew.until(lambda: len(model.requests) == 2 + tries)
    assert crew.until_state("working")["nudges"] == 0
    assert model.heard("before-the-limit")
