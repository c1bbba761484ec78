"""What is particular to Gitea: rights through teams, the logs of Actions, and its faults."""

from datetime import UTC, datetime

import pytest

from refinery._forge.gitea import Gitea
from refinery._forge.interface import Address, ForgeError, Trouble
from refinery._forge.records import CheckState
from tests.forge.gitea.server import ADMIN
from tests.forge.gitea.world import OWNER
from tests.forge.stand_in.server import Routes, StandIn
from tests.forge.world import ME, REVIEWER, STRANGER
from tests.support.repos import commit, git
from tests.support.waiting import until

on_gitea = pytest.mark.parametrize("kind", [pytest.param("gitea", marks=pytest.mark.gitea)])
WORKFLOW = """\
name: ci
on: push
jobs:
  lint: {runs-on: other, steps: [{run: make lint}]}
  tests: {runs-on: here, steps: [{run: make test}]}
"""


@pytest.fixture
def forge(world):
    return Gitea(Address(world.url, world.repository, world.token))


@on_gitea
def test_a_team_that_only_reads_is_not_obeyed(world, server, forge):
    def team(name, right, *members):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), right)
        made = server.api(ADMIN, "POST", f"/orgs/{OWNER}/teams", {"name": name, "units_map": units})
        server.api(ADMIN, "PUT", f"/teams/{made['id']}/repos/{world.repository}")
        for login in members:
            server.account(login)
            server.api(ADMIN, "PUT", f"/teams/{made['id']}/members/{login}")

    team("readers", "read", "rory")
    assert not forge.may_write("rory")
    team("writers", "write", ME, "wren")
    logins = ("rory", "wren", REVIEWER, STRANGER)
    # The readers are hidden from ME, and REVIEWER could be one of them.
    assert [forge.may_write(login) for login in logins] == [False, True, False, False]
    world.api(ADMIN, "PUT", f"/collaborators/{ME}", {"permission": "admin"})
    assert [forge.may_write(login) for login in logins] == [False, True, True, False]


@on_gitea
def test_the_writers_of_a_persons_repository_are_known_to_a_reader(world, server):
    fork = Gitea(Address(world.url, world.fork()[0], server.tokens[STRANGER]))
    assert [fork.may_write(login) for login in (ME, REVIEWER, STRANGER)] == [True, False, False]


@on_gitea
def test_a_failed_job_of_actions_has_its_log(world, server, forge, checkout):
    """The test plays the runner, by the protocol of the real one."""
    runner = {}

    def call(method, **body):
        path = f"/api/actions/runner.v1.RunnerService/{method}"
        reply = server.request("POST", path, json=body, headers=runner)
        assert reply.is_success, reply.text
        return reply.json()

    head = commit(checkout, {".gitea/workflows/ci.yml": WORKFLOW})
    git(checkout, "push", "-q", "origin", "main")
    ticket = world.api(ADMIN, "POST", "/actions/runners/registration-token")["token"]
    made = call("Register", name="tests", token=ticket, labels=["here"])["runner"]
    runner |= {"x-runner-uuid": made["uuid"], "x-runner-token": made["token"]}
    task = until(lambda: call("FetchTask").get("task"), step=0.2)["id"]
    now = datetime.now(UTC).isoformat()
    rows = [{"time": now, "content": "AssertionError: 3 != 4"}]
    call("UpdateLog", taskId=task, rows=rows, noMore=True)
    call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": now})
    [failed] = until(lambda: [c for c in forge.checks(head) if c.state == CheckState.FAILED])
    assert failed.url.startswith(world.url) and "3 != 4" in forge.log_of(failed)
    world.api(ADMIN, "PATCH", "", {"private": True})
    assert forge.log_of(failed) == ""
    owners = Gitea(Address(world.url, world.repository, server.tokens[ADMIN]))
    assert "3 != 4" in owners.log_of(failed)


class _Faulty(StandIn):
    routes, pull_ref, shares_numbers = Routes(), "", True


@pytest.mark.parametrize(
    ("fault", "trouble", "wait"),
    [
        ("5xx", Trouble.AWAY, 0),
        ("empty", Trouble.AWAY, 0),
        ("forbidden", Trouble.RIGHTS, 0),
        ("rate_limit", Trouble.RATE_LIMIT, 60),
    ],
)
def test_a_fault_is_never_taken_for_an_empty_list(tmp, fault, trouble, wait):
    with _Faulty(tmp / "forge") as server, pytest.raises(ForgeError) as raised:
        server.fail_next(fault)
        Gitea(Address(server.url, "acme/shop", "made-up")).labelled_issues("agent")
    assert (raised.value.trouble, raised.value.wait) == (trouble, wait)
