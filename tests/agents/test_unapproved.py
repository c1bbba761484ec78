"""What the person has denied, or never approved, stays off in a sandbox."""

import json

import pytest

from tests.agents.asked import Approver
from tests.agents.steps import Run, Write
from tests.agents.test_permissions import crew_with_checkout, only


@only("opencode")
def test_opencode_keeps_the_persons_denials(tmp, cli, model):
    crew = crew_with_checkout(tmp, cli, {}, {})
    file = tmp / "home/.config/opencode/opencode.json"
    rules = {"bash": {"git rm *": "deny"}, "edit": {"*.md": "deny"}}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"permission": rules}))

    def steps():
        return [
            (Run("git rm README.md"), "rule"),
            (Write(crew.sandbox / "new.md", "New."), "rule"),
            (Write(crew.sandbox / "new.txt", "New."), ""),
            (Run("touch asked"), ""),
        ]

    assert list(Approver(crew, model, steps).run().asked) == [4]
    names = {file.name for file in crew.sandbox.glob("[!.]*")}
    assert names == {"README.md", "new.txt", "asked"}
    assert "$ touch asked" in crew.screen()


@only("codex")
@pytest.mark.parametrize("is_trusted", [True, False])
def test_codex_starts_committed_servers_only_for_a_trusted_checkout(tmp, cli, model, is_trusted):
    def server(name):
        return f'[mcp_servers.{name}]\ncommand = "touch"\nargs = ["{tmp}/started-{name}"]\n'

    crew = crew_with_checkout(tmp, cli, {".codex/config.toml": server("project")}, {})
    with (tmp / "home/.codex/config.toml").open("a") as config:
        config.write(server("own"))
        config.write(f'[projects."{tmp}/checkout"]\ntrust_level = "trusted"\n' * is_trusted)

    assert Approver(crew, model, lambda: [(Run("ls"), "README")]).run().asked == {}
    assert (tmp / "started-own").exists()
    assert (tmp / "started-project").exists() == is_trusted
