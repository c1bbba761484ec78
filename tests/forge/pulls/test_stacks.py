"""With `forge.stack`, a task builds on the open pull request of the one that it comes after."""

from pathlib import Path

import pytest

from tests.forge.pulls.desk import RIG, Desk
from tests.forge.world import REVIEWER
from tests.support.cli import gt
from tests.support.repos import commit, git
from tests.support.town import IDLE
from tests.support.waiting import until

pytestmark = pytest.mark.slow
on_one_kind = pytest.mark.parametrize("kind", ["gitlab"])


class Stack:
    def __init__(self, desk, checkout):
        self.desk, self.world, self.checkout = desk, desk.world, checkout
        desk.t.set(RIG, forge__stack=True)
        sandbox = desk.sling(text="Add a")
        commit(sandbox, {"a": "0\n"}, "Begin a")
        desk.done(sandbox, {"a": "1\n"})
        desk.deliver()
        self.tasks = [desk.task_id]

    def queue_next(self):
        sling = ("sling", "Go on", RIG, "--agent", self.desk.t.script(IDLE), "--no-boot", "--json")
        self.tasks.append(gt(*sling, "--after", self.tasks[-1]).json["issue"])
        self.desk.poll()

    def add(self, files):
        self.queue_next()
        self.desk.done(self.desk.rework(), files)
        self.desk.deliver()

    def pull(self, place):
        return self.world.pulls()[place]

    def shape(self, place):
        """Its base, and the subjects of the commits that it would add to that."""
        pull = self.pull(place)
        git(self.checkout, "fetch", "-q", "origin")
        span = f"origin/{pull['base']}..origin/{pull['branch']}"
        return pull["base"], git(self.checkout, "log", "--format=%s", span).splitlines()

    def file(self, place, name):
        return git(self.checkout, "show", f"origin/{self.pull(place)['branch']}:{name}")

    def settle(self):
        for _ in range(2):
            self.desk.poll()
            self.desk.queue.advance()
        self.desk.poll()

    def request(self, place):
        self.desk.task_id = self.tasks[place]
        return self.desk.request


@pytest.fixture
def stack(desk, checkout):
    return Stack(desk, checkout)


def test_a_stack_is_merged_from_the_bottom_up(stack, desk, world):
    stack.add({"a": "2\n"})
    stack.add({"c": "1\n"})
    assert stack.shape(1) == (stack.pull(0)["branch"], ["Write a"])
    assert stack.shape(2) == (stack.pull(1)["branch"], ["Write c"])
    desk.t.set(RIG, forge__auto_merge=True, refinery__strategy="squash", forge__reviewers=REVIEWER)
    world.protect("main", "ci")
    desk.poll(5)
    assert [pull["state"] for pull in world.pulls()] == ["open"] * 3
    assert "to merge: " in stack.request(1).reason

    for place in range(3):
        assert stack.shape(place)[0] == "main"
        world.report_check(stack.pull(place)["head"], "ci", "passed")
        world.review(stack.pull(place)["number"], REVIEWER, approve=True)
        until(lambda place=place: desk.poll() or stack.pull(place)["state"] == "merged", step=0.2)
        stack.settle()
        if place == 0:
            assert stack.shape(1) == ("main", ["Write a"])
            assert stack.shape(2) == (stack.pull(1)["branch"], ["Write c"])

    assert [desk.t.task(task).status for task in stack.tasks] == ["merged"] * 3
    assert [desk.t.task(task).attempts for task in stack.tasks] == [1] * 3
    git(stack.checkout, "fetch", "-q", "origin")
    assert git(stack.checkout, "show", "origin/main:a", "origin/main:c") == "2\n1"
    assert not desk.alerts


@on_one_kind
@pytest.mark.parametrize(
    ("strategy", "delete_branch"), [("merge", True), ("squash", True), ("rebase", False)]
)
def test_it_moves_through_the_gates_when_its_base_merges(
    town, world, checkout, strategy, delete_branch
):
    stack = Stack(Desk(town, world, world.remote), checkout)
    desk = stack.desk
    stack.add({"a": "2\n"})
    desk.push({"b": "theirs\n"})
    desk.push({"late": "1\n"}, stack.pull(0)["branch"])
    desk.poll()
    world.merge(stack.pull(0)["number"], strategy, delete_branch)
    desk.queue.advance()
    stack.settle()
    base, subjects = stack.shape(1)
    assert (base, subjects) == ("main", ["Suggest b", "Write a"])
    request = stack.request(1)
    assert (request.commit, request.status) == (stack.pull(1)["head"], "held")
    assert request.onto == git(checkout, "rev-parse", "origin/main")
    assert not git(checkout, "ls-remote", "origin", stack.pull(0)["branch"])
    assert not [alert.subject for alert in desk.t.alerts() if "waits for you" not in alert.subject]


@on_one_kind
def test_it_follows_a_rework_of_its_base_and_is_not_pushed_if_that_breaks_it(stack, desk, world):
    def rework_base(change):
        world.comment(stack.pull(0)["number"], REVIEWER, f"Please change it: {change}")
        desk.poll(2)
        sandbox = desk.rework()
        git(sandbox, "reset", "-q", "--hard", "origin/main")
        desk.done(sandbox, change)
        stack.settle()

    stack.add({"b": "1\n"})
    rework_base({"a": "mended\n"})
    assert stack.shape(1) == (stack.pull(0)["branch"], ["Write b"])
    assert stack.file(1, "a") == "mended"

    before = stack.pull(1)["head"]
    desk.t.set(RIG, refinery__test_command="! ls b d")
    rework_base({"a": "mended\n", "d": "1\n"})
    assert (stack.request(1).failure, stack.pull(1)["head"]) == ("tests", before)
    sandbox = desk.rework()
    git(sandbox, "mv", "b", "e")
    desk.done(sandbox, {"e": "1\n"})
    desk.deliver()
    assert stack.shape(1) == (stack.pull(0)["branch"], ["Write e", "Write b"])
    assert len(world.pulls()) == 2


@on_one_kind
def test_an_agent_goes_on_while_its_base_is_squashed(stack, desk, world):
    stack.queue_next()
    sandbox = desk.rework()
    assert (sandbox / "a").read_text() == "1\n"
    world.merge(stack.pull(0)["number"], "squash", delete_branch=True)
    stack.settle()
    desk.done(sandbox, {"a": "2\n"})
    desk.deliver()
    assert stack.shape(1) == ("main", ["Write a"])


@on_one_kind
def test_the_person_is_told_when_its_base_is_closed(stack, desk, world):
    stack.add({"b": "1\n"})
    desk.t.set(RIG, forge__auto_merge=True)
    world.close_pull(stack.pull(0)["number"])
    stack.settle()
    desk.poll(5)
    [alert] = desk.alerts
    assert "which was closed" in stack.request(1).reason and stack.pull(1)["state"] == "open"

    desk.t.set(RIG, forge__auto_merge=False)
    gt(*alert.command.split()[1:])
    stack.settle()
    assert stack.request(1).waits_for == "forge" and stack.pull(2)["state"] == "open"


@on_one_kind
def test_nothing_is_stacked_without_the_setting_or_from_a_fork(stack, desk, world, checkout):
    desk.t.set(RIG, forge__stack=False)
    stack.queue_next()
    git(checkout, "remote", "rename", "origin", "upstream")
    git(checkout, "remote", "add", "origin", world.fork()[1])
    desk.t.set(RIG, forge__stack=True)
    desk.poll()
    later = desk.t.task(stack.tasks[1])
    assert (later.status, later.target, later.stacked_on) == ("queued", "main", None)


@on_one_kind
def test_it_can_go_on_without_a_base_that_was_given_up(stack, desk, world):
    stack.add({"b": "1\n"})
    gt("task", "cancel", stack.tasks[0])
    stack.settle()
    gt("mq", "reject", stack.request(1).id, "--rework", "-m", "Do without a")
    desk.t.patrol()
    slung = gt("task", "retry", stack.tasks[1], "--target", "main", "--no-boot", "--json").json
    desk.done(Path(slung["clone_path"]), {"c": "1\n"})
    stack.settle()
    assert stack.shape(1) == ("main", ["Write c", "Write b"])
