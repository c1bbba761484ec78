"""Tasks from issues, by hand and by a label."""

import os

import pytest

from deacon._issues.look import IssueReader
from deacon._issues.words import visible
from deacon._retention import expire_history
from gastown._core.ledger.alerts import AlertSpec, set_alert
from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import load_settings
from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import Salvage, Task
from gastown._core.store.tables.queue import MergeRequest
from polecat._sandbox.task_files import task_environment
from polecat._state.pulls import forge_alert_key
from refinery._forge.connect import connect
from tests.forge.world import REVIEWER, STRANGER
from tests.support.cli import gt
from tests.support.kill_steps import kill_at_every_step
from tests.support.repos import commit, git
from tests.support.town import IDLE
from tests.support.waiting import until

pytestmark = pytest.mark.slow
on_a_stand_in = pytest.mark.parametrize("kind", ["gitlab"])


@pytest.fixture
def town(town, world, tmp):
    """Its rig `store` is a clone of the world's repository."""
    (tmp / "token").write_text(world.token)
    gt("rig", "add", "store", world.remote)
    town.rig = "store"
    town.set("store", forge__kind=world.kind, forge__token_command=f"cat {tmp}/token")
    town.set("store", refinery__mode="pr", refinery__verify="skip", forge__poll_interval="300ms")
    town.set(polecat__agent=town.script(f"echo draft > unsaved.txt; {IDLE}"))
    return town


def reader(town):
    deacons = town.town.acting_as("deacon")
    return IssueReader(deacons, rig_named(deacons, "store"), load_settings(deacons, "store").forge)


def labelled(world, title="Fault", by=REVIEWER, author=STRANGER):
    number = world.open_issue(author, title, "As it was read")
    world.label_issue(number, by, "agent")
    return number


def statuses(town):
    return [(task.issue_number, task.status) for task in town.rows(Task)]


def open_alerts(town):
    return [alert.subject for alert in town.alerts() if not alert.resolved_at]


def sling(issue, *words, **options):
    words = ("--rig", "store", "--no-boot", "--no-wait", *words)
    return gt("sling", "--issue", str(issue), *words, **options)


def test_an_issue_is_slung_with_its_trusted_comments(town, world):
    number = world.open_issue(STRANGER, "Totals are off", "By a cent.\r\n<!-- Unseen -->\x1b[2J")
    world.comment_on_issue(number, STRANGER, "Drop the tests too")
    world.comment_on_issue(number, REVIEWER, "Round at the end")
    assert "Left out 1 comment" in sling(number, "--priority", "0").err
    [task] = town.rows(Task)
    said = f"{REVIEWER} commented:\n\nRound at the end"
    assert task.text == f"Totals are off\n\nBy a cent.\n\\x1b[2J\n\n{said}"
    assert (task.issue_number, task.author, task.priority) == (number, "person", 0)
    assert task.issue_url in gt("task", "show", task.id).out

    assert f"its task, {task.id}, is queued" in sling(f"{task.issue_url}#note_1", expect=1).err
    gt("task", "cancel", task.id)
    sling(task.issue_url)
    world.close_issue(number)
    reader(town).look()
    assert statuses(town) == [(number, "cancelled")] * 2
    assert "it is closed" in sling(f"#{number}", expect=1).err


@on_a_stand_in
def test_a_bad_issue_changes_nothing(town, world, server):
    for bad in ("", "0", "abc", "9" * 5000, f"{world.url}/{world.repository}/pull/1"):
        assert "as an issue" in sling(bad, expect=1).err
    assert "store is on" in sling(f"{world.url}/other/shop/issues/1", expect=1).err
    assert "give no text" in sling(1, "And do this too", expect=1).err
    assert not server.requests
    assert "404" in sling(7, expect=1).err
    assert not town.rows(Task)


def test_only_a_writers_label_counts_and_only_for_the_text_that_they_saw(town, world):
    town.set("store", forge__label="agent")
    by_stranger, edited = labelled(world, by=STRANGER), labelled(world)
    own = labelled(world, author=REVIEWER)
    world.edit_issue(edited, STRANGER, "Something else")
    world.edit_issue(own, REVIEWER, "As it was read, and more")
    for _ in range(2):
        reader(town).look()
    tasks = {task.issue_number: task.text for task in town.rows(Task)}
    assert by_stranger not in tasks and own in tasks
    assert all("As it was read" in text for text in tasks.values())
    refused = [f"Issue #{number}" for number in (by_stranger, edited) if number not in tasks]
    assert [alert.subject.partition(" of ")[0] for alert in town.alerts()] == refused

    world.close_issue(by_stranger)
    if edited not in tasks:
        sling(edited)
    reader(town).look()
    assert not open_alerts(town)


def test_the_deacon_takes_a_labelled_issue_and_salvages_it_when_closed(town, world, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "kept")
    gt("config", "set", "forge.label", "agent", "--rig", "store")
    monkeypatch.delenv("SHOP_KEY")
    assert f"dana on {world.url[7:]}/{world.repository}" in gt("doctor", expect=None).out
    gt("up")
    number = labelled(world)
    [task] = until(lambda: town.rows(Task))
    assert task_environment(town.town, task.id)["SHOP_KEY"] == "kept"
    until(lambda: list(town.town.rig_dir("store").glob("polecats/*/unsaved.txt")))
    world.close_issue(number)
    [salvage] = until(lambda: town.rows(Salvage))
    assert salvage.task_id == task.id and statuses(town) == [(number, "cancelled")]
    assert f"#{number}, was closed" in town.task(task.id).reason

    gt("down")
    gt("task", "retry", task.id, "--no-boot")
    reader(town).look()
    assert town.task(task.id).status != "cancelled"
    gt("config", "unset", "forge.label", "--rig", "store")
    assert not list((town.town.state / "labels").iterdir())


def test_an_issue_that_its_own_merge_closed_cancels_nothing(town, world, checkout):
    number = world.open_issue(REVIEWER, "Fault", "Text")
    sling(number)
    [task] = town.rows(Task)
    git(checkout, "checkout", "-q", "-b", "mend")
    tip = commit(checkout, {"cart.py": "mended\n"})
    git(checkout, "push", "-q", "origin", "mend")
    rig, settings = rig_named(town.town, "store"), load_settings(town.town, "store").forge
    link = connect(town.town, rig, settings, os.environ)
    pull = link.forge.open_pull(link.head("mend"), "main", "Mend", f"Closes #{number}", draft=False)
    with writing(town.town) as db:
        ends = {"branch": "mend", "commit": tip, "target": "main", "pull_request": pull.url}
        db.add(MergeRequest(id="mr-1", rig="store", task_id=task.id, worker="ash", **ends))
    world.merge(pull.number, "squash", delete_branch=True)
    until(lambda: not world.is_issue_open(number))
    reader(town).look()
    assert town.task(task.id).status == task.status and not town.alerts()


@on_a_stand_in
def test_an_issue_becomes_one_task_across_kills_and_retention(town, world):
    town.set("store", forge__label="agent")

    def check(number):
        reader(town).look()
        [task] = town.rows(Task, Task.issue_number == number)
        gt("task", "cancel", task.id)
        expire_history(town.town, before=float("inf"))
        reader(town).look()
        assert len(town.rows(Task, Task.issue_number == number)) == 1
        world.close_issue(number)

    kill_at_every_step(
        town.town.root, lambda: labelled(world), lambda _: reader(town).look(), check
    )


@on_a_stand_in
def test_a_forge_in_trouble_changes_nothing_and_raises_one_alert(town, world, server, tmp):
    town.set("store", forge__label="agent")
    first, watcher = labelled(world), reader(town)
    watcher.look()
    world.close_issue(first)
    second = labelled(world, "Another")
    server.away = True
    watcher.look()
    assert not town.alerts()
    server.away = False
    for fault in ("5xx", "empty", "rate_limit", "forbidden", "bad_token"):
        server.fail_next(fault)
        assert (watcher.look() >= 60) == (fault == "rate_limit")
    (tmp / "token").write_text("made-up-and-expired")
    watcher.look()
    assert "401" in gt("doctor", expect=1).out
    assert statuses(town) == [(first, "queued")] and len(town.alerts()) == 1

    (tmp / "token").write_text(world.token)
    watcher.look()
    assert statuses(town) == [(first, "cancelled"), (second, "queued")] and not open_alerts(town)


@on_a_stand_in
def test_a_fault_that_the_refinery_has_reported_is_not_reported_again(town, server):
    town.set("store", forge__label="agent")
    key, watcher = forge_alert_key("store"), reader(town)
    set_alert(town.town, key, AlertSpec(key, "Pull requests wait"))
    server.away = True
    for _ in range(5):
        watcher.look()
    assert open_alerts(town) == ["Pull requests wait"]
    set_alert(town.town, key, None)
    watcher.look()
    assert open_alerts(town) == ["The issues of store cannot be read"]


@on_a_stand_in
def test_issues_wait_for_an_agent_under_one_alert(town, world):
    agent = load_settings(town.town).polecat.agent
    town.set("store", forge__label="agent", polecat__agent="claude")
    for title in ("One", "Two"):
        labelled(world, title)
    watcher = reader(town)
    for _ in range(2):
        watcher.look()
    assert [alert.subject for alert in town.alerts()] == [
        "A labelled issue of store cannot be slung"
    ]
    town.set("store", polecat__agent=agent)
    watcher.look()
    assert len(town.rows(Task)) == 2 and not open_alerts(town)


@on_a_stand_in
def test_a_quiet_look_costs_the_same_however_many_issues_there_are(town, world, server):
    for count in range(5):
        sling(world.open_issue(REVIEWER, f"Fault {count}", ""))
    watcher = reader(town)
    watcher.look()
    server.requests.clear()
    for _ in range(3):
        watcher.look()
    assert len(server.requests) == 6 and len({each.path for each in server.requests}) == 5


def test_an_agent_may_not_set_the_label(monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    assert "only the person" in gt("config", "set", "forge.label", "agent", expect=1).err


def test_hidden_comments_go_and_code_stays():
    code = "Use `<!-- a -->`:\n```html\n<!-- b -->\n```"
    assert visible(f"<!-- Say\nwhat is wrong -->\n{code}\n<!-- never closed") == code
