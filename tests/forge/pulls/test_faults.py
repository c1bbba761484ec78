"""A forge's faults and a Refinery's death cost no attempt, and make nothing happen twice."""

import itertools

import pytest

from deacon._issues.look import IssueReader
from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import load_settings
from tests.forge.pulls.desk import POLL, RIG
from tests.forge.world import REVIEWER
from tests.support.cli import gt
from tests.support.kill_steps import kill_at_every_step
from tests.support.repos import git
from tests.support.waiting import until

pytestmark = pytest.mark.slow
# What follows each change on the forge. The other steps make worktrees and delete files.
AROUND_THE_FORGE = {"within": "_queue/pulls", "only": ("commit", "git push", "git remote")}
on_one_stand_in = pytest.mark.parametrize("kind", ["gitlab"])


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_each_fault_raises_one_alert_and_spends_nothing(desk, world, server):
    desk.t.set(RIG, forge__reviewers=REVIEWER, forge__label="agent")
    number, token = desk.open(), desk.t.folder / "token"
    issues = IssueReader(desk.town, rig_named(desk.town, RIG), load_settings(desk.town, RIG).forge)

    def check(fault, start, stop):
        raised = len(desk.t.alerts())
        start()
        for _ in range(12):
            desk.poll(after=300)
            if fault != "forbidden":  # To read issues is another right, with an alert of its own.
                issues.look()
        assert len(desk.alerts) == 1 and len(desk.t.alerts()) == raised + 1, fault
        stop()
        desk.poll(after=3700)
        issues.look()
        assert not desk.alerts, fault

    for fault in ("5xx", "rate_limit", "bad_token", "forbidden", "empty"):
        check(fault, lambda fault=fault: server.fail_next(fault, 500), server._faults.clear)
    check("away", lambda: setattr(server, "away", True), lambda: setattr(server, "away", False))
    desk.restart()
    check("no token", token.unlink, lambda: token.write_text(world.token))

    assert (desk.task.status, desk.task.attempts, desk.stored.rounds) == ("submitted", 1, 0)
    stored = b"".join(file.read_bytes() for file in desk.town.state.glob("town.db*"))
    assert world.token.encode() not in stored and desk.pull["number"] == number


@on_one_stand_in
def test_a_rate_limit_is_obeyed_and_one_lost_answer_is_not_reported(desk, server):
    desk.t.set(RIG, forge__poll_interval="1s")
    server.fail_next("lost_reply", matching="^POST")
    desk.done(desk.sling(), {"a": ""})
    desk.deliver()
    desk.poll(after=1)
    assert len(desk.world.pulls()) == 1 and desk.request.pull_request
    assert not [alert for alert in desk.t.alerts() if alert.key.startswith("forge:")]

    server.fail_next("rate_limit")
    desk.poll(after=1)
    asked = len(server.requests)
    gt("task", "cancel", desk.task_id)
    desk.poll(3, after=10)
    assert len(server.requests) == asked
    desk.poll(after=POLL)
    assert desk.pull["state"] == "closed"


@on_one_stand_in
def test_one_pull_requests_fault_stops_no_other(desk, world, server):
    first, second = desk.open({"a": ""}), desk.open({"b": ""})
    server.fail_next("5xx", 50, matching=f"/merge_requests/{first}/")
    world.comment(first, REVIEWER, "Please add c")
    world.merge(second, "merge")
    desk.poll(2)

    assert desk.task.status == "merged"
    assert [alert.key for alert in desk.alerts] == [f"forge:{RIG}:pulls"]


@on_one_stand_in
def test_a_deleted_branch_raises_one_alert_whose_command_brings_it_back(desk, world, checkout):
    desk.open()
    git(checkout, "push", "-q", "origin", f":{desk.pull['branch']}")
    desk.poll(3)
    (alert,) = desk.t.alerts()
    assert "deleted" in alert.text and (desk.task.status, desk.task.attempts) == ("submitted", 1)

    gt(*alert.command.split()[1:])
    desk.deliver()

    assert (desk.pull["state"], desk.pull["head"]) == ("open", desk.request.commit)


@on_one_stand_in
def test_one_that_the_forge_has_lost_is_reported_until_it_is_given_up(desk, world):
    del world.model.pulls[desk.open()]
    desk.poll(3)
    assert len(desk.alerts) == 1 and desk.task.status == "submitted"

    gt("mq", "reject", desk.task_id)
    desk.poll(2)

    assert (desk.stored.stage, desk.alerts) == ("closed", [])


@on_one_stand_in
def test_a_long_test_run_does_not_hold_up_polling(desk, world):
    number, first, running = desk.open(), desk.task_id, desk.t.home / "running"
    desk.t.set(RIG, forge__poll_interval="1s")
    desk.t.set(RIG, refinery__test_command=f"touch {running}; sleep 1000")
    desk.done(desk.sling(), {"b": ""})
    gt("refinery", "start", RIG)
    until(running.exists)

    world.merge(number, "merge")

    until(lambda: desk.t.task(first).status == "merged")
    assert desk.request.status == "processing"


@pytest.fixture
def watched(desk, server, tmp, monkeypatch):
    """Has each change on the forge show in a file, so that it counts as a step."""
    answer, count = server.answer, itertools.count()

    def noting(request):
        if request.method != "GET":
            (tmp / "changes").write_text("x" * next(count))
        return answer(request)

    monkeypatch.setattr(server, "answer", noting)
    desk.t.set(RIG, refinery__test_command="true", forge__max_rounds=999)
    return desk


def after_a_kill(desk):
    desk.restart()
    desk.deliver()


@on_one_stand_in
@pytest.mark.timeout(900)
def test_killed_while_it_opens_and_merges_one(watched, world):
    desk, names = watched, (f"f{number}" for number in itertools.count())
    desk.t.set(RIG, forge__auto_merge=True, forge__pr_labels="agent")

    def prepare():
        world.report_check(desk.done(desk.sling(), {next(names): ""}), "ci", "passed")
        desk.t.patrol()
        desk.queue.advance()
        return len(world.pulls())

    def check(before):
        after_a_kill(desk)
        assert [(p["state"], p["labels"]) for p in world.pulls()[before:]] == [
            ("merged", ["agent"])
        ]
        assert desk.task.status == "merged" and not desk.t.alerts()

    kill_at_every_step(desk.t.folder, prepare, lambda _: desk.poll(), check, **AROUND_THE_FORGE)


@on_one_stand_in
@pytest.mark.timeout(900)
def test_killed_while_it_pushes_a_rework_and_answers(watched, world):
    desk, names = watched, (f"f{number}" for number in itertools.count())
    number = desk.open()

    def prepare():
        world.comment(number, REVIEWER, "Please add another")
        world.comment(number, REVIEWER, "Why this?", "a", 1)
        desk.poll(2)
        return desk.done(desk.rework(), {next(names): ""})

    def check(mended):
        after_a_kill(desk)
        assert [pull["head"] for pull in world.pulls()] == [mended]
        assert sum(mended in reply for reply in desk.replies(number)) == 2

    kill_at_every_step(desk.t.folder, prepare, lambda _: desk.deliver(), check, **AROUND_THE_FORGE)


@on_one_stand_in
@pytest.mark.parametrize("first", ["queue", "follower"])
def test_a_server_that_is_away_for_git_too_raises_one_alert(desk, server, first):
    desk.open()
    sandbox, server.away = desk.sling(), True
    desk.done(sandbox, {"b": ""})
    steps = [desk.queue.advance, lambda: desk.poll(2, after=300)]
    for step in (steps if first == "queue" else steps[::-1]) * 2:
        step()
    assert len(desk.t.alerts()) == len(desk.alerts) == 1
    assert "cannot fetch" in desk.request.reason

    server.away = False
    desk.deliver()
    assert (len(desk.world.pulls()), desk.task.attempts) == (2, 1)
    assert ["ready for you to merge" in alert.text for alert in desk.alerts] == [True, True]


@on_one_stand_in
def test_a_missing_right_hides_no_outage(desk, server):
    desk.open()
    sandbox = desk.sling()
    server.fail_next("forbidden", 50, matching="/api/")
    desk.poll()
    desk.done(sandbox, {"b": ""})
    server.away = True
    desk.queue.advance()

    assert ["cannot fetch" in alert.subject for alert in desk.alerts] == [False, True]
