"""A subscription's usage limit in the real Claude Code, and a hand-over to the real Codex."""

import os
import time

import pytest

from gastown._core.console.durations import epoch_of
from tests.agents.steps import Fail, Hang, Run
from tests.agents.town import NAME
from tests.support.cli import gt
from tests.support.repos import git

pytestmark = pytest.mark.parametrize("cli", ["claude"], indirect=True)


@pytest.fixture
def subscription(model):
    """Claude shows a usage limit only to a subscription, whose token it does not check itself."""
    del os.environ["ANTHROPIC_AUTH_TOKEN"]
    os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up-token"


def limit(resets_at):
    unified = {"status": "rejected", "representative-claim": "five_hour", "reset": resets_at}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()}
    error = {"type": "rate_limit_error", "message": "Rate limited"}
    return Fail(429, error, headers | {"x-should-retry": "false"})


def test_a_subscriptions_limit_is_waited_out_and_keeps_new_tasks_queued(subscription, crew, model):
    resets_at = int(time.time()) + 7200
    crew.set("witness.max_restarts", "0")
    model.script(Run("echo before-the-limit"), limit(resets_at))
    model.otherwise = Hang()
    crew.sling()
    assert "usage limit" in crew.until_state("waiting")["reason"]
    (known,) = crew.until(lambda: gt("limit", "list", "--json").json)
    assert 0 < epoch_of(known["until"]) - resets_at <= 60
    later = gt("sling", "Another task.", "--agent", "claude", "--json").json
    crew.let_patrols_pass(3)
    assert gt("task", "show", later["issue"], "--json").json["status"] == "queued"
    assert len(model.requests) == 2

    gt("task", "cancel", later["issue"])
    gt("limit", "clear", "claude")
    crew.until(lambda: len(model.requests) == 3)
    assert crew.until_state("working")["nudges"] == 0
    assert model.heard("before-the-limit")
    assert not gt("limit", "list", "--json").json


def test_codex_finishes_what_claude_began(subscription, crew, model):
    crew.set("polecat.fallback_agents", "codex")
    model.script(
        Run("git mv README.md GUIDE.md && git commit -qm 'Rename the guide'"),
        Run("git mv GEMINI.md NOTES.md"),
        limit(int(time.time()) + 7200),
        Run("git commit -qm 'Rename the notes'"),
        Run("gt done -m 'Both are renamed.'"),
    )
    branch = crew.sling("Rename the guide and the notes.")["branch"]
    crew.until_gone()

    assert [request.cli for request in model.requests[:5]] == ["claude"] * 3 + ["codex"] * 2
    brief = "\n".join(model.requests[3].heard)
    for words in ("Rename the guide and the notes.", "Rename the guide\n", "- NOTES.md"):
        assert words in brief
    log = git(crew.origin, "log", "-2", "--format=%s", branch)
    assert log.splitlines() == ["Rename the notes", "Rename the guide"]
    task = gt("task", "show", crew.task, "--json").json
    assert (task["status"], task["attempts"]) == ("submitted", 1)
    assert "codex takes over from claude" in gt("why", NAME).out
    assert gt("costs", "--json").json["total"]["input"] >= 300  # Each reply reports 100.
