"""What an hour of polling costs, through the Refinery's follower and the Deacon's reader."""

import pytest

from deacon._issues.look import IssueReader
from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import load_settings
from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import MergeRequest
from tests.forge.github.world import HOURLY_ALLOWANCE
from tests.forge.pulls.desk import POLL, RIG, Desk
from tests.forge.world import ME, REVIEWER, STRANGER
from tests.support.town import IDLE

pytestmark = pytest.mark.slow


def columns(row):
    return {name: getattr(row, name) for name in type(row).model_fields}


def copy_pull(desk, count):
    """Give the first pull request and its records a twin, which is quicker than a sling."""
    repo, branch = desk.world.model, f"twin-{count}"
    request, stored = columns(desk.request), columns(desk.stored)
    tree = f"{stored['head']}^{{tree}}"
    head = repo.bare.git("commit-tree", "-p", "main", "-m", branch, tree)
    repo.bare.git("update-ref", f"refs/heads/{branch}", head)
    repo.branches[branch] = head
    number = repo.open_pull(ME, repo, branch, "main", branch, "").number
    stored["url"] = request["pull_request"] = f"{stored['url'].rpartition('/')[0]}/{number}"
    both = {"id": f"mr-{count}", "branch": branch}
    with writing(desk.town) as db:
        db.add(MergeRequest(**request | both | {"task_id": None, "commit": head}))
        db.add(
            PullRequest(
                **stored | both | {"request_id": both["id"], "head": head, "number": number}
            )
        )


def test_fifty_quiet_pull_requests_use_under_a_tenth_of_the_allowance(
    server, world, town, checkout
):
    server.page_size = 100
    world.protect("main", "ci")
    desk = Desk(town, world, checkout)
    town.set(RIG, forge__auto_merge=True, forge__label="agent", polecat__agent=town.script(IDLE))
    desk.open()
    for count in range(49):
        copy_pull(desk, count)
    for pull in world.pulls():
        number = pull["number"]
        world.report_check(pull["head"], "ci", "passed" if number % 2 else "pending")
        world.report_check(pull["head"], "jenkins", "passed", external=True)
        world.comment(number, REVIEWER, "Nice", "a", 1)
    # One becomes a task. Those that a stranger labelled are asked about again and again.
    for by in (REVIEWER, STRANGER, STRANGER):
        world.label_issue(world.open_issue(STRANGER, "Fault", "Text"), by, "agent")
    deacons = desk.town.acting_as("deacon")
    reader = IssueReader(deacons, rig_named(deacons, RIG), load_settings(deacons, RIG).forge)
    desk.restart()  # So the hour includes the first reading of each.
    server.spent.clear()
    server.requests.clear()

    for count in range(3600 // POLL):
        server.working_out_merges = count % 10 == 5  # As after each push to the target.
        desk.poll()
        reader.look()
        if count == 0:
            at_first = dict(server.spent)

    print(f"the first poll: {at_first}; the hour: {dict(server.spent)}")
    assert server.spent.total() <= HOURLY_ALLOWANCE / 10  # Though each API has its own.
    assert sum(b"...mark" in request.body for request in server.requests) == 2 * 120
    waits = [request.waits_for for request in town.rows(MergeRequest)]
    assert (waits.count("ci"), waits.count("review")) == (25, 25)
    assert len([task for task in town.rows(Task) if task.issue_number]) == 1

    world.review(49, REVIEWER, approve=True)
    desk.poll()
    assert [pull["number"] for pull in world.pulls() if pull["state"] == "merged"] == [49]
