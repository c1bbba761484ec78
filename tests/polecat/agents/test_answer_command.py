"""`gt answer` and the dashboard settle only the dialog that the person has seen."""

import pytest

from polecat._agents.interface import Activity
from tests.gastown.tui.test_dash import drive
from tests.polecat.agents.protocol.scripted import Slung, choices, heard
from tests.support.cli import gt
from tests.support.town import LISTENER
from tests.support.waiting import until

FIRST, SECOND = "touch  'a [b]'\ntouch c", "touch d"
SCRIPT = f"""
def turn(text):
    if "Do the task" in text:
        run({FIRST!r})
        run({SECOND!r})
"""


def asking(cat, text):
    until(lambda: (dialog := cat.read().dialog) and dialog.text == text)
    return cat.read().dialog


def listed():
    needs = gt("status", "--json").json["needs_you"]
    return [need["detail"] for need in needs if need["key"].startswith("watch:")]


def test_only_the_person_answers_and_only_a_permission(town):
    town.sling(LISTENER, "--name", "ash")
    for env in ({"CLAUDECODE": "1"}, {"GT_RIG": "shop", "GT_POLECAT": "ash"}):
        assert "only the person" in gt("answer", "ash", "allow", env=env, expect=1).err
    assert "no dialog open" in gt("answer", "ash", "allow", expect=1).err
    assert "8000 characters" in gt("answer", "ash", "deny", "-m", "a" * 8001, expect=1).err
    assert gt("polecat", "status", "ash", "--json").json["dialog"] is None


@pytest.mark.slow
def test_each_report_shows_the_dialog_and_a_later_one_is_not_answered_unseen(town):
    cat = Slung(town, SCRIPT)
    first = asking(cat, FIRST)
    gt("status", env={"CLAUDECODE": "1"})
    assert "not been shown" in gt("answer", cat.name, "allow", expect=1).err
    town.patrol()
    (mail,) = gt("mail", "inbox", "mayor", "--json").json
    command = f"gt answer shop/{cat.name} --dialog {first.id} allow"
    assert FIRST in mail["body"] and command in mail["body"]
    for report in (["status"], ["why", cat.name], ["polecat", "status", cat.name]):
        said = gt(*report).out
        assert all(line in said for line in (*FIRST.split("\n"), command)), said

    assert gt("answer", cat.name, "allow", "--json").json["dialog"]["text"] == FIRST
    second = asking(cat, SECOND)
    town.patrol()
    assert second.id in gt("answer", cat.name, "allow", expect=1).err
    assert listed() == [SECOND]
    assert SECOND in gt("answer", cat.name, "allow", "--dialog", first.id, expect=1).err
    assert len(choices()) == 1

    gt("answer", cat.name, "deny", "-m", "Not d.")
    until(lambda: "[gt from mayor] I denied `touch d`. Not d." in heard()[-1])
    cat.wait(Activity.IDLE)
    assert listed() == []
    kinds = [event["kind"] for event in gt("why", cat.name, "--json").json["events"]]
    assert [kind for kind in kinds if kind in ("allowed", "denied")] == ["allowed", "denied"]


@pytest.mark.slow
def test_the_dashboard_answers_the_dialog_that_it_shows_and_no_later_one(town):
    cat = Slung(town, SCRIPT)
    first = asking(cat, FIRST)

    async def steps(person):
        await person.sees("Answer")
        await person.press("enter")
        await person.sees("y: allow once")
        assert "touch  'a [b]'" in person.screen
        gt("answer", cat.name, "allow", "--dialog", first.id)
        asking(cat, SECOND)
        await person.press("y")
        await person.until(lambda: "not the one that is open" in person.notices)
        assert len(choices()) == 1

        await person.until(lambda: person.app.rows.chosen.polecat["dialog"]["text"] == SECOND)
        await person.press("enter")
        await person.answers("n", "Not d.")
        await person.until(lambda: "Not d." in heard()[-1])

    drive(town, steps)
