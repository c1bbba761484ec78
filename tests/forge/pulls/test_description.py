"""What a pull request says of itself, on each kind of forge."""

import os
from pathlib import Path

import pytest

from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import load_settings
from refinery._forge.connect import connect
from tests.forge.pulls.desk import RIG
from tests.forge.world import REVIEWER
from tests.support.cli import gt
from tests.support.town import IDLE
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_a_rework_rewrites_the_gates_results_and_keeps_peoples_edits(desk, world):
    number, settings = desk.open(), load_settings(desk.town, RIG).forge
    forge = connect(desk.town, rig_named(desk.town, RIG), settings, os.environ).forge

    def rework(name, summary):
        world.comment(number, REVIEWER, f"Please add {name}")
        until(lambda: desk.poll() or desk.task.status == "queued")
        head = desk.done(desk.rework(), {name: ""}, summary)
        desk.deliver()
        until(lambda: desk.poll() or any(head in reply for reply in desk.replies(number)))
        return head

    first, edited = desk.pull["head"], f"Mine.\n\n{desk.pull['body']}\nMine too."
    forge.edit_pull(number, body=edited.replace("\n", "\r\n"))  # As a browser sends it.
    rework("b", "Now with b.\n<!-- gt rewrites up to here -->")
    head = rework("c", "Now with c.")

    body = desk.pull["body"]
    assert body.startswith("Mine.") and body.endswith("Mine too.")
    assert f"The gates ran on {head[:9]}" in body and first[:9] not in body
    assert [body.count(f"| {words}.") for words in ("It is done", "Now with b", "Now with c")] == [
        1
    ] * 3

    forge.edit_pull(number, body="All mine.")
    rework("d", "Now with d.")
    assert desk.pull["body"] == "All mine."


@pytest.mark.parametrize("kind", [pytest.param("gitea", marks=pytest.mark.gitea)])
def test_what_an_issues_text_says_it_fixes_stays_open(desk, world):
    other = world.open_issue(REVIEWER, "Another matter", "")
    issue = world.open_issue(REVIEWER, "Add a", f"Someone said that this fixes #{other}")
    agent = desk.t.script(IDLE)
    slung = gt("sling", "--issue", issue, "--rig", RIG, "--agent", agent, "--no-boot", "--json")
    desk.done(Path(slung.json["clone_path"]), {"a": ""})
    desk.deliver()

    world.merge(desk.pull["number"], "rebase")

    until(lambda: not world.is_issue_open(issue))
    assert world.is_issue_open(other)


@pytest.mark.parametrize("kind", [pytest.param("gitea", marks=pytest.mark.gitea)])
def test_a_draft_that_conflicts_is_reworked(desk):
    desk.t.set(RIG, forge__draft=True)
    desk.open()
    desk.push({"a": "other\n"}, "main")

    until(lambda: desk.poll() or desk.task.status == "queued", step=0.5)

    assert desk.request.failure == "conflict"
