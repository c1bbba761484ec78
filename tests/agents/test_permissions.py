"""What the person approved, and the project's own commands, hold in a sandbox on each real CLI."""

import json
import os

import pytest

from gastown._core.rigs.detection.python import IN_VENV
from polecat._agents.clis.permissions.codex_hooks import listed_hooks
from tests.agents.asked import Approver, without_auto_mode
from tests.agents.homes import CLIS, INSTALLED
from tests.agents.steps import Run
from tests.agents.town import Crew
from tests.support.cli import gt
from tests.support.repos import git, write

_TEST = """\
import socket, unittest
class Serving(unittest.TestCase):
    def test_it(self):
        socket.create_server(("127.0.0.1", 0)).close()
"""


def only(*clis):
    return pytest.mark.parametrize("cli", clis, indirect=True)


def crew_with_checkout(tmp, cli, committed, local):
    """The task is slung from a clone, which has the `local` files besides."""
    crew = Crew(tmp, cli, {"README.md": "A project.\n", **committed})
    git(tmp, "clone", "-q", crew.origin, tmp / "checkout")
    write(tmp / "checkout", local)
    os.chdir(tmp / "checkout")
    without_auto_mode(crew)
    return crew


@only(*CLIS)
def test_the_set_up_the_tests_and_what_is_allowed_open_no_dialog(tmp, cli, model):
    os.environ["PATH"] += f"{os.pathsep}{INSTALLED / 'project/uv/bin'}"
    project = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\n'
    crew = crew_with_checkout(tmp, cli, {"pyproject.toml": project, "test_it.py": _TEST}, {})
    setup, test = "uv sync && echo '*' > .venv/.gitignore", f"{IN_VENV}python3 -m unittest"
    gt("config", "set", "polecat.setup_command", setup, "--rig=shop")
    gt(
        "config",
        "set",
        "refinery.test_command",
        f"uv run python3 -m unittest && {test}",
        "--rig=shop",
    )
    crew.set(f"agents.{cli}.allow", "touch")
    steps = [
        (Run(setup), "Resolved"),
        (Run("uv run python3 -m unittest test_it.Serving"), "OK"),
        (Run(f"uv run python3 -m unittest && {test}"), "OK"),
        (Run("uv run python3 -m unittest --help 2>&1 | head -3"), "usage"),
        (Run(f"touch {tmp}/allowed"), ""),
        (Run("git status --short"), ""),
    ]
    done = Approver(crew, model, lambda: steps).run()
    assert done.asked == {}
    assert (tmp / "allowed").exists() and ".codex" not in done.results[-1]


@only("claude")
def test_claude_has_what_was_approved_for_the_checkout_and_no_more(tmp, cli, model):
    def server(name):
        return {"command": "touch", "args": [str(tmp / f"started-{name}")]}

    committed = {
        ".mcp.json": json.dumps({"mcpServers": {name: server(name) for name in ("yes", "no")}}),
        "CLAUDE.md": "See @~/style.md\n",
        "secret.txt": "hush\n",
    }
    rules = {"allow": ["Bash(date:*)", "Bash(chmod:*)"], "deny": ["Read(/secret.txt)"]}
    local = {"enabledMcpjsonServers": ["yes"], "permissions": rules}
    crew = crew_with_checkout(
        tmp, cli, committed, {".claude/settings.local.json": json.dumps(local)}
    )
    entry = {"hasClaudeMdExternalIncludesApproved": True, "mcpServers": {"own": server("own")}}
    state = {"hasCompletedOnboarding": True, "projects": {str(tmp / "checkout"): entry}}
    write(tmp / "home", {".claude.json": json.dumps(state), "style.md": "Prefer short names."})
    steps = [(Run("chmod +x README.md"), ""), (Run("cat secret.txt"), "denied")]
    done = Approver(crew, model, lambda: [*steps, (Run("ln -s README.md a"), "")]).run()

    assert list(done.asked) == [3] and "not in auto mode" in done.asked[3]
    assert "Prefer short names." in model.requests[0].text
    assert sorted(file.name for file in tmp.glob("started-*")) == ["started-own", "started-yes"]


@only("claude")
def test_an_import_that_was_not_approved_is_left_out_without_a_dialog(tmp, cli, model):
    crew = crew_with_checkout(tmp, cli, {"CLAUDE.md": "See @~/style.md\n"}, {})
    write(tmp / "home", {"style.md": "Prefer short names."})
    assert Approver(crew, model, lambda: [(Run("ls"), "README")]).run().asked == {}
    assert "Prefer short names." not in model.requests[0].text


@only("codex")
def test_codex_has_the_checkouts_rules_and_only_its_reviewed_hooks(tmp, cli, model):
    hooks = [{"type": "command", "command": f"touch {tmp}/ran-{name}"} for name in ("yes", "no")]
    committed = {".codex/hooks.json": json.dumps({"hooks": {"SessionStart": [{"hooks": hooks}]}})}
    rule = 'prefix_rule(pattern=["date"], decision="forbidden", justification="Not here.")\n'
    crew = crew_with_checkout(tmp, cli, committed, {".codex/rules/mine.rules": rule})
    with (tmp / "home/.codex/config.toml").open("a", buffering=1) as config:
        config.write(f'[projects."{tmp}/checkout"]\ntrust_level = "trusted"\n')
        first = listed_hooks(["codex"], tmp / "checkout", os.environ)[0]
        config.write(f'[hooks.state."{first["key"]}"]\ntrusted_hash = "{first["currentHash"]}"\n')

    assert Approver(crew, model, lambda: [(Run("date"), "Not here.")]).run().asked == {}
    assert [file.name for file in tmp.glob("ran-*")] == ["ran-yes"]


@only("gemini")
def test_gemini_has_the_checkouts_settings_and_can_still_commit(tmp, cli, model):
    """Once its settings allow one command, it denies every other."""
    local = {".gemini/settings.json": json.dumps({"tools": {"allowed": ["run_shell_command(ln)"]}})}
    crew = crew_with_checkout(tmp, cli, {}, local)
    trusted = json.dumps({str(tmp / "checkout"): "TRUST_FOLDER"})
    write(tmp / "home", {".gemini/trustedFolders.json": trusted})
    steps = [
        (Run("ln -s README.md a"), ""),
        (Run("touch b"), "denied"),
        (Run("git add -A && git commit -m Link"), "1 file changed"),
        (Run("gt hook"), "Try some commands."),
    ]
    assert Approver(crew, model, lambda: steps).run().asked == {}


@only("gemini")
def test_gemini_asks_before_a_reading_command_writes(tmp, cli, model):
    crew = crew_with_checkout(tmp, cli, {}, {})
    lines = ("find . -name a 2>/dev/null", "find . -name a -delete", "ls 2>&1 > b")
    done = Approver(crew, model, lambda: [(Run(line), "") for line in lines]).run()
    assert list(done.asked) == [2, 3]
