"""Work lands where the person meant it, and the advice for a lost target works when followed."""

import re
import shlex

import pytest

from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.store.tables.rigs import Rig
from refinery._queue.queue import Queue
from tests.support.cli import gt, installed_gt
from tests.support.kill_steps import kill_at_every_step
from tests.support.repos import commit, git, make_checkout, make_remote
from tests.support.town import IDLE
from tests.support.waiting import until


class Project:
    """A rig, and its person. `source` is the checkout or the remote that work lands in."""

    def __init__(self, town, rig, source):
        self.town, self.rig, self.source = town, rig, source
        town.set(rig, refinery__verify="skip", refinery__test_command="true")

    def try_sling(self, *flags, cwd=None, expect=0):
        where = () if cwd else ("--rig", self.rig)
        flags = ("--agent", IDLE, "--no-boot", *where, *flags)
        return gt("sling", "Do the task", *flags, cwd=cwd, expect=expect)

    def sling(self, *flags):
        return self.try_sling("--json", *flags).json

    def finish(self, slung, name):
        """Commit a file in the sandbox, and run `gt done` there."""
        sandbox = self.town.town.sandbox(self.rig, slung["name"])
        commit(sandbox, {name: name})
        gt("done", cwd=sandbox)

    def merge(self):
        Queue(self.town.town, self.rig).advance()

    def files(self, branch):
        return set(git(self.source, "ls-tree", "--name-only", branch).split()) - {"README.md"}

    def mending_commands(self, cwd=None):
        needs = gt("status", "--json", cwd=cwd).json["needs_you"]
        return [need["command"] for need in needs if "rig set" in need["command"]]


@pytest.fixture
def local(town, tmp):
    checkout = make_checkout(tmp / "src/notes")
    gt("rig", "add", "notes", checkout)
    return Project(town, "notes", checkout)


@pytest.fixture
def remote(town, tmp):
    """Its URL is no path, so that gt can learn about it only through git."""
    origin = make_remote(tmp / "blog.git")
    git(tmp, "config", "--global", f"url.{tmp}/.insteadOf", "ssh://forge.invalid/")
    gt("rig", "add", "blog", "ssh://forge.invalid/blog.git")
    return Project(town, "blog", origin)


@pytest.fixture(params=["local", "remote"])
def project(request):
    return request.getfixturevalue(request.param)


def advice(text):
    """The first gt command that a message names."""
    return re.search(r"`(gt [^`]+)`", text)[1]


def follow(command):
    return gt(*shlex.split(command)[1:])


def test_each_task_starts_from_its_target_and_lands_only_there(project):
    git(project.source, "branch", "release/2")
    first = project.sling("--target", "release/2")
    project.finish(first, "first")
    project.merge()
    usual, backport = project.sling(), project.sling("--target", "release/2")
    project.finish(usual, "feature")
    project.finish(backport, "fix")
    requests = gt("mq", "list", project.rig, "--json").json

    project.merge()

    assert backport["base"] != usual["base"] == first["base"]
    assert [r["target"] for r in requests] == [usual["target"], backport["target"]]
    assert (project.files("main"), project.files("release/2")) == ({"feature"}, {"first", "fix"})


def test_with_the_daemons_a_swarm_lands_on_its_target(town):
    git(town.origin, "branch", "next")
    town.set(refinery__verify="skip", refinery__test_command="true")
    agent = town.script('sleep 1; echo > "$GT_POLECAT"; git add -A; git commit -qm Work; gt done')

    said = gt("swarm", "create", "batch", "One", "Two", "--target", "next", "--agent", agent).out

    assert "lands on next in" in said
    until(lambda: [task.status for task in town.rows(Task)] == ["merged", "merged"], 120)
    assert len(git(town.origin, "diff", "--name-only", "main", "next").split()) == 2


def test_on_another_branch_the_advice_is_target_and_it_works(town, tmp):
    checkout = make_checkout(tmp / "notes", branch="feat/monday")
    gt("rig", "add", "notes", checkout)
    project = Project(town, "notes", checkout)
    git(checkout, "switch", "-qc", "feat/tuesday")
    commit(checkout, {"tuesday": ""})
    (checkout / "draft").touch()

    plain = project.try_sling(cwd=checkout)
    flags = shlex.split(re.search(r"`(--target [^`]+)`", plain.err)[1])
    project.finish(project.try_sling("--json", *flags, cwd=checkout).json, "work")
    project.merge()

    assert "lands on feat/monday in your checkout" in plain.out
    assert "--base" not in plain.err and "--include-dirty" not in plain.err
    assert project.files("feat/monday") == set()
    assert project.files("feat/tuesday") == {"tuesday", "work"}


def test_a_retry_a_rework_and_a_task_that_comes_after_keep_the_target(local):
    git(local.source, "branch", "next")
    first = local.sling("--target", "next")
    gt("task", "cancel", first["issue"])
    retried = gt("task", "retry", first["issue"], "--no-boot", "--json").json
    after = local.sling("--after", first["issue"])
    elsewhere = local.try_sling("--after", first["issue"], "--target", "main")
    local.finish(retried, "work")
    gt("mq", "reject", first["issue"], "--rework", "-m", "Again")

    assert retried["target"] == after["target"] == local.town.task(first["issue"]).target == "next"
    assert f"{first['issue']} lands on next" in elsewhere.err


@pytest.mark.parametrize(
    ("target", "cause"),
    [("mian", "Did you mean 'main'"), ("", "no branch name"), ("main~1", "no branch name")],
)
def test_a_target_that_is_no_branch_is_refused(remote, target, cause):
    assert cause in remote.try_sling("--target", target, expect=1).err
    assert not remote.town.rows(Task) and not remote.town.alerts()


def test_offline_only_a_target_that_was_fetched_will_do(remote):
    git(remote.source, "branch", "next")
    remote.source.rename(remote.source.with_name("away"))

    assert "cannot reach" in remote.try_sling("--target", "next", expect=1).err
    assert "as it was last fetched" in remote.try_sling().err


def test_a_remote_that_may_only_be_read_is_refused_before_an_agent_starts(remote):
    refuse = "echo Permission denied >&2; false"
    git(remote.town.town.repo("blog"), "config", "remote.origin.receivepack", refuse)

    assert "Permission denied" in remote.try_sling(expect=1).err
    assert not remote.town.rows(Task)


@pytest.mark.parametrize("in_the_way", ["polecat", "polecat/ash"])
def test_a_branch_named_polecat_is_refused_with_a_prefix_that_works(project, in_the_way):
    git(project.source, "branch", in_the_way)

    refused = project.try_sling(expect=1).err
    assert "polecat.branch_prefix" in refused and not project.town.rows(Task)
    follow(advice(refused))
    project.finish(project.sling(), "work")
    project.merge()

    assert project.files("main") == {"work"}
    assert git(project.source, "branch", "--format=%(refname:short)").split() == [
        "main",
        in_the_way,
    ]


def test_cleanup_goes_by_the_records_and_not_by_the_prefix(remote):
    git(remote.source, "branch", "next")
    queued, by_hand = remote.sling(), remote.sling("--target", "next")
    remote.finish(by_hand, "by-hand")
    gt("mq", "reject", by_hand["issue"])
    git(remote.source, "branch", "-f", "next", by_hand["branch"])
    remote.finish(queued, "queued")
    gt("config", "set", "polecat.branch_prefix", "feat/")
    seed = remote.source.with_suffix(".seed")
    for mine in ("feat/mine", "polecat/mine"):
        commit(seed, {mine: ""})
        git(seed, "push", "-q", "origin", f"HEAD:refs/heads/{mine}")
        gt("mq", "submit", mine, "blog")

    remote.merge()
    gt("polecat", "gc", "blog")

    assert remote.files("main") == {"queued", "feat", "polecat"}
    left = git(remote.source, "branch", "--format=%(refname:short)").split()
    assert left == ["feat/mine", "main", "next", "polecat/mine"]


@pytest.mark.parametrize("prefix", ["my branch/", "-x/", "a//", "/a", "a.lock/", "refs/heads/"])
def test_a_prefix_that_no_branch_could_have_is_refused(town, prefix):
    assert "can start" in gt("config", "set", "--", "polecat.branch_prefix", prefix, expect=1).err


@pytest.mark.parametrize("renamed", ["trunk", "main/2"])
def test_after_the_target_is_renamed_status_names_the_command_that_mends_it(project, renamed):
    town = project.town
    submitted, running = project.sling(), project.sling()
    project.finish(submitted, "submitted")
    gt("swarm", "create", "later", "Wait", "--rig", project.rig, "--agent", IDLE, "--no-boot")
    git(project.source, "branch", "-m", "main", renamed)

    gt("witness", "patrol", project.rig, expect=None)
    project.merge()
    (command,) = project.mending_commands()
    assert command == f"gt rig set {project.rig} --branch {renamed}"
    assert advice(project.try_sling(expect=1).err) == command
    assert command in gt("doctor", expect=1).out
    assert not [p for p in town.rows(Polecat) if p.launches][2:], "no agent was started in vain"
    assert sum("cannot land" in alert.subject for alert in town.alerts()) == 1
    follow(command)
    git(running["clone_path"], "fetch", "--prune", "origin")
    git(running["clone_path"], "rebase", f"origin/{renamed}")
    project.finish(running, "running")
    project.merge()

    assert project.files(renamed) == {"submitted", "running"}
    assert {task.target for task in town.rows(Task)} == {renamed}
    assert [task.attempts for task in town.rows(Task) if task.swarm_id] == [0]
    assert not project.mending_commands()


def test_waiting_tasks_start_once_their_target_is_back(remote):
    gt("swarm", "create", "later", "One", "Two", "--rig", "blog", "--agent", IDLE, "--no-boot")
    git(remote.source, "branch", "-m", "main", "away")
    gt("witness", "patrol", "blog", expect=1)
    gt("witness", "patrol", "blog")
    assert len(remote.town.rows(Polecat)) == 1 and not remote.town.polecats()

    git(remote.source, "branch", "-m", "away", "main")
    remote.merge()
    gt("witness", "patrol", "blog")

    assert len(remote.town.polecats()) == 1 and not remote.mending_commands()


def test_a_deleted_target_is_not_replaced_by_whichever_branch_is_checked_out(local):
    git(local.source, "switch", "-qc", "feat/monday")
    gt("rig", "set", "notes", "--branch", "feat/monday")
    git(local.source, "switch", "-qc", "feat/tuesday")
    git(local.source, "branch", "-d", "feat/monday")

    assert local.mending_commands() == ["gt rig set notes --branch main"]


def test_work_whose_own_target_has_gone_can_be_given_another(project):
    git(project.source, "branch", "next")
    project.finish(project.sling("--target", "next"), "stranded")
    project.finish(project.sling(), "usual")
    git(project.source, "branch", "-D", "next")

    project.merge()
    assert project.files("main") == {"usual"}
    (command,) = project.mending_commands()
    follow(command)
    project.merge()

    assert project.files("main") == {"usual", "stranded"} and not project.mending_commands()


@pytest.mark.parametrize("new_place", ["src/renamed notes", "elsewhere"])
def test_after_the_checkout_is_moved_status_names_the_command_that_mends_it(local, tmp, new_place):
    submitted, running = local.sling(), local.sling()
    local.finish(submitted, "submitted")
    moved = local.source = local.source.rename(tmp / new_place)

    local.merge()
    (command,) = local.mending_commands(cwd=moved if new_place == "elsewhere" else None)
    assert advice(local.try_sling(cwd=moved, expect=1).err) == command
    assert "gt rig set notes --url" in local.try_sling(expect=1).err
    assert command in gt("doctor", cwd=moved, expect=1).out
    assert [rig.name for rig in local.town.rows(Rig)] == ["shop", "notes"]
    follow(command)
    git(running["clone_path"], "fetch", "origin")
    local.finish(running, "running")
    local.merge()

    assert (moved / "submitted").exists() and (moved / "running").exists()
    assert local.try_sling("--json", cwd=moved).json["rig"] == "notes"
    assert not local.mending_commands()


def test_a_rig_moves_to_another_remote_that_is_ahead_of_it(remote, tmp):
    remote.finish(remote.sling(), "work")
    seed = remote.source.with_suffix(".seed")
    commit(seed, {"newer": ""})
    git(tmp, "clone", "-q", "--bare", seed, "fork.git")

    gt("rig", "set", "blog", "--url", "ssh://forge.invalid/fork.git")
    remote.merge()

    assert remote.files("main") == set()
    remote.source = tmp / "fork.git"
    assert remote.files("main") == {"newer", "work"}


def test_rig_set_refuses_bad_input_and_changes_nothing(local, tmp):
    slung = local.sling()
    stranger = make_checkout(tmp / "stranger", {"other": "project"})
    git(local.source, "fetch", "-q", stranger, "main:pages")
    before = gt("rig", "list", "--json").json

    for flags, cause in [
        ((), "Give --branch"),
        (("--branch", "nope"), "no such branch"),
        (("--branch", ""), "no branch name"),
        (("--url", tmp / "nope"), "no folder"),
        (("--url", stranger), "shares no history"),
        (("--url", slung["clone_path"]), "part of the rig"),
        (("--url", "https://me:secret@forge.invalid/x.git"), "password"),
        (("--retarget", "nope", "main"), "no work"),
        (("--branch", "pages"), "share no history"),
    ]:
        assert cause in gt("rig", "set", "notes", *flags, expect=1).err

    assert gt("rig", "list", "--json").json == before
    assert local.town.task(slung["issue"]).target == "main"


def test_a_branch_is_submitted_to_the_target_that_is_named(local):
    git(local.source, "branch", "next")
    git(local.source, "switch", "-qc", "fix")
    commit(local.source, {"fix": ""})

    for flags in (("--target", "next"), ()):
        gt("mq", "submit", *flags, cwd=local.source)
    assert [request.target for request in local.town.rows(MergeRequest)] == ["next"]
    local.merge()

    assert (local.files("main"), local.files("next")) == (set(), {"fix"})


def test_a_killed_rig_set_has_happened_wholly_or_not_at_all(local, tmp):
    town, slung = local.town, local.sling()
    copy = tmp / "copy"
    git(tmp, "clone", "-q", local.source, copy)
    git(copy, "branch", "-m", "main", "trunk")
    places = {str(local.source): "main", str(copy): "trunk"}

    def rig():
        return town.rows(Rig, Rig.name == "notes")[0]

    def prepare():
        return next(url for url in places if url != rig().url)

    def check(_):
        gt("doctor", expect=None)
        url = rig().url
        assert rig().branch == town.task(slung["issue"]).target == places[url]
        for repo in (town.town.repo("notes"), slung["clone_path"]):
            assert git(repo, "config", "remote.origin.url") == url

    def act(url):
        gt("rig", "set", "notes", "--url", url, "--branch", places[url])

    kill_at_every_step(town.town.root, prepare, act, check)


def test_the_shell_completes_a_target_with_the_persons_branches(local):
    git(local.source, "branch", "next")
    local.finish(local.sling(), "work")
    typed = {"_GT_COMPLETE": "bash_complete", "COMP_WORDS": "gt sling --target ", "COMP_CWORD": "3"}

    assert sorted(installed_gt(env=typed).out.split()) == ["plain,main", "plain,next"]


def test_an_agent_can_push_to_the_remote_that_took_the_place_of_a_checkout(local, tmp):
    sandbox = local.town.town.sandbox(local.rig, local.sling()["name"])
    git(tmp, "clone", "-q", "--bare", local.source, "server.git")

    gt("rig", "set", local.rig, "--url", tmp / "server.git")

    assert "receivepack" not in git(sandbox, "config", "--get-regexp", "^remote")
    git(sandbox, "push", "origin", "HEAD:refs/heads/draft")


def test_a_task_for_a_pull_request_starts_without_unpushed_commits_and_says_so(local, tmp):
    git(tmp, "clone", "-q", "--bare", local.source, "server.git")
    git(local.source, "remote", "add", "origin", tmp / "server.git")
    git(local.source, "fetch", "-q", "origin")
    local.town.set(local.rig, refinery__mode="pr", refinery__pr_command="true")
    assert "origin lacks" not in local.try_sling().err

    commit(local.source, {"private": ""})

    assert "1 commit that origin lacks" in local.try_sling().err
    sandbox = local.town.town.sandbox(local.rig, local.sling()["name"])
    git(sandbox, "fetch", "-q", "origin")
    assert git(sandbox, "rev-parse", "HEAD", "origin/main").split() == 2 * [
        git(tmp / "server.git", "rev-parse", "main")
    ]
