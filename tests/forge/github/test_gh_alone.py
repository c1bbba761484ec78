"""A person who has done nothing but `gh auth login`."""

import json
import os
import sys

import pytest

from tests.forge.pulls.desk import RIG, Desk
from tests.support.cli import gt
from tests.support.repos import git

pytestmark = pytest.mark.slow

GH = """\
import json, pathlib, sys
folder, words = pathlib.Path({folder!r}), sys.argv[1:]
with open(folder / "calls", "a") as calls:
    print(json.dumps(words), file=calls)
if words[0] == "auth":
    token = folder / "gh-token"
    sys.exit(print(token.read_text()) if token.exists() else "unknown command")
if words[1] == "create":
    print("https://forge.invalid/pull/1")
"""


@pytest.fixture
def calls(tmp):
    """Stands in for `gh`, and returns what that has been asked."""
    (tmp / "tools/gh").write_text(f"#!{sys.executable} -S\n{GH.format(folder=str(tmp))}")
    (tmp / "tools/gh").chmod(0o755)
    return lambda: [json.loads(line) for line in (tmp / "calls").read_text().splitlines()]


def desk_without(town, world, checkout, *settings):
    desk = Desk(town, world, checkout)
    for name in settings:
        gt("config", "unset", f"forge.{name}", "--rig", RIG)
    return desk


def test_its_token_gives_the_whole_following(town, world, checkout, calls, tmp):
    (tmp / "gh-token").write_text(world.token)
    desk = desk_without(town, world, checkout, "token_command")
    desk.open()
    world.report_check(desk.pull["head"], "ci", "failed", "3 != 4")
    desk.poll(2)
    mended = desk.done(desk.rework(), {"a": "2\n"})
    desk.deliver()

    assert [pull["head"] for pull in world.pulls()] == [mended]
    host = world.url.removeprefix("http://")
    assert {tuple(call) for call in calls()} == {("auth", "token", f"--hostname={host}")}


@pytest.mark.parametrize(
    ("unset", "is_fork"),
    [(["token_command"], True), (["token_command", "kind"], True), (["token_command"], False)],
    ids=["no token", "no kind", "no fork"],
)
def test_otherwise_gh_opens_it(town, server, world, checkout, calls, unset, is_fork):
    pushed_to = world.fork()[1] if is_fork else world.remote
    if is_fork:
        git(checkout, "remote", "rename", "origin", "upstream")
        git(checkout, "remote", "add", "origin", pushed_to)
    desk = desk_without(town, world, checkout, *unset)
    head = desk.done(desk.sling(), {"a": "1\n"})
    desk.deliver()

    branch, repository = desk.request.branch, f"--repo={world.remote.removesuffix('.git')}"
    listing, creation = [call for call in calls() if call[0] == "pr"]
    assert {repository, f"--head={branch}"} <= set(listing)
    assert ('"dana"' in listing[-1]) == is_fork
    assert {repository, f"--head={'dana:' * is_fork}{branch}", "--base=main"} <= set(creation)
    assert git(checkout, "ls-remote", pushed_to, branch).startswith(head)
    assert desk.request.pull_request == "https://forge.invalid/pull/1" and not server.requests


def test_the_remote_that_gh_has_as_its_default_is_used(town, world, checkout):
    git(checkout, "remote", "add", "upstream", world.fork()[1])
    git(checkout, "config", "remote.origin.gh-resolved", "base")
    desk = Desk(town, world, checkout)
    desk.open()

    assert world.repository in desk.request.pull_request and desk.request.waits_for


@pytest.mark.parametrize("way", ["variable", "default"])
def test_another_repository_that_gh_was_told_is_left_to_it(
    town, server, world, checkout, calls, tmp, way
):
    (tmp / "gh-token").write_text(world.token)
    if way == "variable":
        os.environ["GH_REPO"] = "parent/shop"
    else:
        git(checkout, "config", "remote.origin.gh-resolved", "parent/shop")
    desk = desk_without(town, world, checkout, "token_command")
    desk.done(desk.sling(), {"a": "1\n"})
    desk.deliver()

    head = f"--head={world.repository.partition('/')[0]}:{desk.request.branch}"
    assert {"create", "--repo=parent/shop", head} <= set(calls()[-1]) and not world.pulls()
