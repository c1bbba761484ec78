"""A hand-over at a usage limit, from and to a real protocol agent."""

import time
from datetime import datetime

import pytest

from tests.agents import situations
from tests.agents.steps import Hang, Run
from tests.support.cli import gt
from tests.support.repos import git


@pytest.mark.parametrize("cli", ["copilot"], indirect=True)
def test_a_task_passes_from_a_protocol_agent_to_a_terminal_one_and_on(crew, model):
    crew.set("polecat.fallback_agents", "codex,qwen")
    model.script(
        Run("git mv README.md GUIDE.md"),
        situations.usage_limit("copilot"),
        situations.usage_limit("codex"),
        Run("git commit -qm 'Rename the guide'"),
        Run("gt done"),
    )
    branch = crew.sling("Rename the guide.")["branch"]
    crew.until_gone()

    assert [r.cli for r in model.requests[:4]] == ["copilot", "copilot", "codex", "qwen"]
    assert "- GUIDE.md" in "\n".join(model.requests[3].heard)
    assert git(crew.origin, "log", "-1", "--format=%s", branch) == "Rename the guide"
    assert gt("task", "show", crew.task, "--json").json["attempts"] == 1


@pytest.mark.parametrize("cli", ["opencode"], indirect=True)
def test_agents_that_would_retry_by_themselves_hand_over_and_say_until_when(crew, model):
    crew.set("polecat.fallback_agents", "qwen,codex")
    model.script(Run("echo begun"))
    model.otherwise = lambda request: (
        Hang() if request.cli == "codex" else situations.usage_limit(request.cli)
    )
    began = time.time()
    crew.sling()
    crew.until(lambda: "codex" in [request.cli for request in model.requests])

    limits = gt("status", "--json").json["limits"]
    resets = {each["agent"]: datetime.fromisoformat(each["until"]) for each in limits}
    assert set(resets) == {"opencode", "qwen"}
    assert all(began < at.timestamp() - 3600 < time.time() + 60 for at in resets.values())
    assert gt("task", "show", crew.task, "--json").json["attempts"] == 1
