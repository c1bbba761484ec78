"""What is carried from the person's checkout to a sandbox."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from polecat._agents.clis.permissions.caches import cache_folders
from polecat._agents.clis.permissions.checkout import bring_local_files
from polecat._agents.clis.permissions.claude_approvals import Approvals
from polecat._agents.clis.permissions.claude_hook import decision
from polecat._agents.clis.permissions.codex import prepare_sandbox, server_choices
from polecat._agents.clis.permissions.gemini import carry_approvals, is_trusted, policy_for
from polecat._agents.interface import Start, Workplace
from tests.support.repos import make_checkout, write


def claudes_settings(tmp, local, own=None):
    files = {
        "app/.claude/settings.local.json": local if isinstance(local, str) else json.dumps(local),
        "box/.mcp.json": json.dumps({"mcpServers": {"a": {}, "b": {}}}),
        ".claude/settings.json": json.dumps(own or {}),
    }
    write(tmp, files)
    return Approvals(tmp / "app", tmp / "box", tmp / ".claude.json", tmp).settings(tmp / ".claude")


def start_in(tmp):
    place = Workplace(make_checkout(tmp / "box"), tmp, tmp, tmp, "")
    return Start(place, "", Path(), {}, False, checkout=make_checkout(tmp / "app"))


@pytest.mark.parametrize(
    ("local", "own", "enabled", "disabled"),
    [
        ({"enabledMcpjsonServers": ["a"]}, {}, ["a"], ["b"]),
        ({}, {"enabledMcpjsonServers": ["b"]}, ["b"], ["a"]),
        ({"disabledMcpjsonServers": ["a"]}, {"enableAllProjectMcpServers": True}, ["b"], ["a"]),
        ({"enabledMcpjsonServers": "a", "permissions": []}, {}, [], ["a", "b"]),
        ('{"enableAllProjectMcpServers": true', {}, [], ["a", "b"]),
    ],
)
def test_each_mcp_server_is_on_only_if_the_person_said_so(tmp, local, own, enabled, disabled):
    settings = claudes_settings(tmp, local, own)
    assert settings["enabledMcpjsonServers"] == enabled
    assert settings["disabledMcpjsonServers"] == disabled


def test_a_rule_about_the_checkout_is_about_the_sandbox(tmp):
    rules = {
        "allow": ["Edit(/src/**)", f"Bash({tmp}/app/run:*)", f"Read(/{tmp}/app2/**)"],
        "deny": ["Read(~/app/.env)"],
        "additionalDirectories": ["../docs", "src"],
        "defaultMode": "bypassPermissions",
    }
    assert claudes_settings(tmp, {"permissions": rules})["permissions"] == {
        "allow": [f"Edit(/{tmp}/box/src/**)", f"Bash({tmp}/box/run:*)", f"Read(/{tmp}/app2/**)"],
        "ask": [],
        "deny": [f"Read(/{tmp}/box/.env)", f"Read(/{tmp}/app/.env)"],
        "additionalDirectories": [f"{tmp}/docs"],
    }


def test_claudes_hook_allows_nothing_outside_the_sandbox(tmp):
    def allows(line, folder="box"):
        event = {"tool_input": {"command": line}, "cwd": f"{tmp}/{folder}"}
        return bool(decision(event, tmp / "box", ["git restore"]))

    write(tmp, {"box/src/a": "", "app/a": "", "home/key": ""})
    assert allows("git restore .", "box/src") and allows("grep -r /api/ src/*")
    assert not allows("git restore .", "app")
    assert not (allows("cat ~/k*") or allows("cat ../app/a") or allows(f"grep --file={tmp}/app/a"))


def test_only_untracked_files_are_brought_and_never_through_a_symlink(tmp):
    app, box = make_checkout(tmp / "app", {"c/tracked": ""}), make_checkout(tmp / "box")
    write(app, {"c/mine": "mine", "link/mine": ""})
    (box / "link").symlink_to(tmp / "home")
    bring_local_files(app, box, "c/*", "link/*")
    assert [file.name for file in (box / "c").iterdir()] == ["mine"]
    assert not (tmp / "home/mine").exists()


def test_a_command_that_is_no_longer_allowed_leaves_codexs_rules(tmp):
    start, rules = start_in(tmp), tmp / "box/.codex/rules/gt.rules"
    prepare_sandbox(start, ["npm run lint"])
    assert '["npm", "run", "lint"]' in rules.read_text()
    assert prepare_sandbox(start, []) == [".codex/rules/gt.rules"]
    assert rules.read_text() == ""


@pytest.mark.parametrize("level", ["trusted", "untrusted", None])
def test_codex_starts_a_projects_servers_only_if_its_checkout_is_trusted(tmp, level):
    start = start_in(tmp)
    trust = f'[projects."{tmp}/app"]\ntrust_level = "{level}"' if level else ""
    write(tmp, {"box/.codex/config.toml": '[mcp_servers.db]\ncommand = "db"', "config.toml": trust})
    off = ["-c", 'mcp_servers={"db"={enabled=false,command="db"}}']
    assert server_choices(start, tmp) == ([] if level == "trusted" else off)


def test_geminis_accepted_agents_replace_those_of_an_earlier_sandbox(tmp):
    accepted = {f"{tmp}/app": {"a": "1"}, f"{tmp}/box": {"b": "2"}}
    write(tmp, {"acknowledgments/agents.json": json.dumps(accepted)})
    carry_approvals(start_in(tmp), tmp)
    now = json.loads((tmp / "acknowledgments/agents.json").read_text())
    assert now == {folder: {"a": "1"} for folder in accepted}


def test_the_caches_of_installed_tools_are_writable_but_never_the_home(tmp):
    for name in ("cargo", "npm"):
        (tmp / "tools" / name).touch(mode=0o755)
    home = tmp / "home"
    env = {"HOME": str(home), "PATH": str(tmp / "tools"), "npm_config_cache": str(home)}
    found = {str(folder.relative_to(home)) for folder in cache_folders(env, tmp)}
    assert found - {"Library/Caches"} == {".cache", ".cargo/registry", ".cargo/git"}


def test_no_pattern_for_gemini_has_a_quantified_group():
    """It would drop that rule, and `find -delete` would then run unasked."""
    rules = tomllib.loads(policy_for(["git commit", "make 'a(b)*'"]))["rule"]
    patterns = [rule["commandRegex"] for rule in rules if "commandRegex" in rule]
    assert patterns and not any(re.search(r"\)[*+?{]", pattern) for pattern in patterns)


@pytest.mark.parametrize(
    ("choices", "trusted"),
    [
        ({}, False),
        ({"/a/other": "TRUST_PARENT"}, True),
        ({"/a": "TRUST_FOLDER", "/a/app": "DO_NOT_TRUST"}, False),
    ],
)
def test_the_nearest_choice_says_whether_gemini_trusts_the_checkout(tmp, choices, trusted):
    write(tmp, {"trustedFolders.json": json.dumps(choices)})
    assert is_trusted(Path("/a/app"), tmp) == trusted
