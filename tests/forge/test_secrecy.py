"""A forge's token reaches git and the forge, and nothing else."""

import os
from pathlib import Path

import pytest

from gastown._core.environments.tokens import without_tokens
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.polecats import TaskStatus
from refinery._queue.queue import Queue
from tests.refinery.loop.scripted import Project, ms
from tests.support.cli import gt
from tests.support.repos import commit, git
from tests.support.town import COMMIT, IDLE
from tests.support.waiting import until

_ENV = dict.fromkeys(("GH_TOKEN", "GITLAB_TOKEN", "WORK_PAT", "ANTHROPIC_API_KEY", "HOME"), "x")


@pytest.mark.parametrize(
    ("settings", "withheld"),
    [
        ({"refinery": {"mode": "merge"}}, ""),
        ({"refinery": {"mode": "pr", "pr_command": "mine"}}, ""),
        ({"refinery": {"mode": "pr"}}, "GH_TOKEN GITLAB_TOKEN"),
        ({"forge": {"label": "agent"}}, "GH_TOKEN GITLAB_TOKEN"),
        ({"forge": {"label": "agent", "share_tokens": "GH_TOKEN"}}, "GITLAB_TOKEN"),
        (
            {"forge": {"token_command": 'cd $HOME; echo "$WORK_PAT"'}},
            "GH_TOKEN GITLAB_TOKEN WORK_PAT",
        ),
    ],
)
def test_tokens_are_withheld_only_where_gt_uses_a_forge(settings, withheld):
    left = without_tokens(_ENV, Settings.model_validate(settings))
    assert sorted(_ENV.keys() - left.keys()) == withheld.split()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["gitlab"])
def test_the_token_is_nowhere_in_a_town_that_pushed_with_it(town, tmp, server, world, checkout):
    def spy(name):
        return f'env | tee -a "$HOME/seen-by-{name}"'

    def holders():
        files = (p for p in tmp.rglob("*") if p.is_file() and not p.is_symlink())
        return [p for p in files if world.token.encode() in p.read_bytes()]

    server.is_private = True
    os.environ.update(GITLAB_TOKEN=world.token, GITLAB_HOST=world.url)
    helper = '!f() { echo username=dana; echo "password=$GITLAB_TOKEN"; }; f'
    git(tmp, "config", "--global", "credential.helper", helper)
    hook = tmp / "hooks" / "pre-push"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\n{spy('hook-${GT_ROLE##*/}')}\n")
    hook.chmod(0o755)
    git(tmp, "config", "--global", "core.hooksPath", hook.parent)
    gt("rig", "add", "web", world.remote)
    town.set(
        "web",
        refinery__mode="pr",
        forge__kind="gitlab",
        forge__url=world.url,
        forge__poll_interval="1s",
        polecat__setup_command=spy("setup"),
        polecat__teardown_command=spy("teardown"),
        # It fails once, so that what it printed is stored, and goes to the next agent.
        refinery__test_command=f'{spy("tests")}; test "$(cat count)" != x',
        verify__comparator_command=f"{spy('verifier')}; exit 1",
        refinery__verify="optional",
    )
    agent = town.script(f"{spy('agent')}; printf x >> count; {COMMIT}; gt done -m Done; sleep 1000")
    slung = gt("sling", "Do the task", "--rig", "web", "--agent", agent, "--json")
    assert "do not get GITLAB_TOKEN" in slung.err
    task = slung.json["issue"]

    [pull] = until(world.pulls)
    assert holders() == [town.town.state / "tasks" / task / "environment"]
    assert world.token not in pull["body"]
    seen = {path.name.removeprefix("seen-by-") for path in town.home.glob("seen-by-*")}
    assert seen >= {"agent", "setup", "teardown", "tests", "verifier", "hook-refinery"}
    assert len([name for name in seen if name.startswith("hook-")]) > 1

    world.merge(pull["number"], "squash")
    until(lambda: town.task(task).status == TaskStatus.MERGED)
    until(lambda: not (town.town.state / "tasks" / task).exists())
    gt("down")
    assert holders() == []


@pytest.mark.slow
def test_a_commit_hook_in_the_gate_does_not_get_it(town, tmp, checkout):
    os.environ["GH_TOKEN"] = "made-up-token"
    gt("rig", "add", "web", checkout)
    town.set("web", forge__kind="github", refinery__test_command="true", refinery__verify="skip")
    agent = town.script(IDLE)
    slung = gt("sling", "Do the task", "web", "--agent", agent, "--no-boot", "--json").json
    commit(Path(slung["clone_path"]), {"a": ""})
    gt("done", cwd=slung["clone_path"])
    hook = checkout / ".git/hooks/commit-msg"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f'#!/bin/sh\necho "[$GH_TOKEN]" > {tmp}/seen\n')
    hook.chmod(0o755)

    Queue(town.town, "web").advance()

    assert (town.task(slung["issue"]).status, (tmp / "seen").read_text()) == ("merged", "[]\n")


@pytest.mark.slow
def test_a_loop_and_gt_verify_do_not_get_it(tmp):
    project = Project(tmp)
    os.environ["GH_TOKEN"] = "made-up-token"
    gt("install")
    gt("rig", "add", "shop", project.path)
    gt("config", "set", "refinery.mode", "pr", "--rig", "shop")

    def spy(name):
        return f'echo "{name}[$GH_TOKEN]" >> {tmp}/seen'

    project.run({1: f"{spy('worker')}; {ms(40)}"}, run=f"{spy('run')}; sh bench.sh")
    (project.path / "src/ms").write_text("1\n")
    asking = ("--check", spy("check"), "--comparator-command", spy("comparator"))
    gt("verify", "--turn", "Make it 1", *asking, cwd=project.path, expect=None)

    assert set((tmp / "seen").read_text().split()) == {
        "worker[]",
        "run[]",
        "check[]",
        "comparator[]",
    }
