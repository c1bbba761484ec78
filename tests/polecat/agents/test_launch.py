"""Choosing an agent, and what its launch says and writes."""

import json
import os

import pytest

from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from polecat._agents.headless import ask_isolated, run_worker
from polecat._agents.registry import choose_agent, find_cli
from tests.polecat.agents.replay import Replay


def installed(tmp, *names):
    for name in names:
        (tmp / "tools" / name).touch(mode=0o755)
    return os.environ


def test_the_first_installed_cli_is_the_default(tmp):
    assert choose_agent("", Settings(), installed(tmp, "gemini", "codex")) == "codex"
    assert choose_agent("Gemini", Settings(), os.environ) == "gemini"


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        ("", "none of claude, codex and gemini"),
        ("codex", "npm install -g @openai/codex"),
        ("claud", "Did you mean 'claude'"),
        ("mine", "agents.mine.command"),
    ],
)
def test_a_missing_agent_is_an_error_with_the_next_step(wanted, words):
    with pytest.raises(GtError) as error:
        choose_agent(wanted, Settings.model_validate({"agents": {"mine": {}}}), os.environ)
    assert words in str(error.value)


def test_a_cli_with_flags_or_under_a_second_name_keeps_its_adapter():
    settings = Settings.model_validate({"agents": {"big": {"cli": "claude", "model": "opus"}}})
    assert find_cli("big", settings)[1].model == ["--model", "opus"]
    assert find_cli("codex -m 'a b'", settings)[1].args == ["-m", "a b"]
    assert find_cli("claude -p {prompt}", settings) is None


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
@pytest.mark.parametrize("bypass", [False, True])
def test_permissions_are_bypassed_only_by_the_setting(tmp, cli, bypass):
    options = {"bypass_permissions": bypass, "model": "m1", "args": "--x 'a b'"}
    argv = Replay(tmp, cli, {"agents": {cli: options}}).first_launch.argv
    assert any("dangerously" in word or word == "yolo" for word in argv) == bypass
    assert {"m1", "--x", "a b"} <= set(argv)


def test_the_persons_own_flag_replaces_ours(tmp):
    argv = Replay(tmp, "codex", {"agents": {"codex": {"args": "-a never"}}}).first_launch.argv
    assert "on-request" not in argv and "workspace-write" in argv


def test_nothing_enters_the_sandbox(replay):
    assert list(replay.place.sandbox.iterdir()) == []


def test_claudes_state_gains_the_trust_and_keeps_all_else(tmp):
    real = tmp / "dotfiles.json"
    real.write_text(json.dumps({"theme": "é", "projects": {"/other": {"x": 1}}}))
    (tmp / "home" / ".claude.json").symlink_to(real)
    replay = Replay(tmp, "claude")
    trusted = {"hasTrustDialogAccepted": True, "hasClaudeMdExternalIncludesWarningShown": True}
    assert json.loads(real.read_text()) == {
        "theme": "é",
        "projects": {"/other": {"x": 1}, str(replay.place.repo): trusted},
        "hasCompletedOnboarding": True,
    }
    written = real.stat().st_ino
    replay.launch()
    assert real.stat().st_ino == written
    assert os.listdir(tmp / "home").count(".claude.json.lock") == 0


def test_a_broken_claude_state_is_left_alone(tmp):
    (tmp / "home" / ".claude.json").write_text('{"oauth": ')
    Replay(tmp, "claude")
    assert (tmp / "home" / ".claude.json").read_text() == '{"oauth": '


def test_a_plain_command_works_a_step_but_is_no_comparator(tmp):
    env, prompt = os.environ, "$(touch x) 'a'"
    outcome = run_worker(
        "echo {prompt}; cat", Settings(), cwd=tmp, prompt=prompt, env=env, timeout=60
    )
    assert outcome.output == f"{prompt}\n{prompt}"
    with pytest.raises(GtError, match="plain command"):
        ask_isolated("cat", Settings(), system="", prompt="", schema={}, env=env, timeout=60)
