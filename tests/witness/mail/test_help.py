"""HELP reaches the Mayor once, and the answer reaches the agent."""

import pytest

from tests.support.cli import gt
from tests.support.town import LISTENER
from tests.support.waiting import until
from witness._mail.help import sort_request


@pytest.mark.parametrize(
    ("text", "category", "severity"),
    [
        ("A key was EXPOSED, and the tests fail", "emergency", "critical"),
        ("possible data\nloss", "emergency", "critical"),
        ("the build crashed", "failed", "high"),
        ("I can’t reach the registry", "blocked", "high"),
        ("Which database?", "decision", "medium"),
        ("context is running out", "lifecycle", "medium"),
        ("an unblocked room for terrors and sandwiches", "other", "medium"),
    ],
)
def test_requests_are_sorted_by_whole_words(text, category, severity):
    assert sort_request(text) == (category, severity)


def inside(town, name):
    return {"GT_RIG": town.rig, "GT_POLECAT": name, "GT_SPAWN_ID": town.polecat(name).id}


def test_a_polecat_waits_undisturbed_until_the_mayor_replies(town):
    town.sling(LISTENER, "--name", "ash")
    gt("escalate", "Which database?", "-s", "LOW", env=inside(town, "ash"))

    assert [town.patrol(after=3600)["ash"].state for _ in range(3)] == ["waiting"] * 3
    (asked,) = town.mail()
    assert (asked["subject"], asked["priority"]) == ("HELP: Which database?", 3)
    (receipt,) = town.mail("shop/ash")
    assert f"decision, and passed to the Mayor as {asked['id']} (low)" in receipt["body"]
    assert town.heard("ash") == []

    gt("mail", "reply", asked["id"], "-m", "The staging one.")
    assert town.patrol()["ash"].state == "working"
    (heard,) = until(lambda: town.heard("ash"))
    assert "The staging one." in heard


@pytest.mark.parametrize("question", ["Should I follow msg-2?", f"Is msg-{'9' * 23} mine?"])
def test_a_question_that_names_a_message_is_shown_as_it_was_asked(town, question):
    town.sling(LISTENER, "--name", "ash")
    gt("mail", "send", "mayor", "-s", "Something else")
    gt("escalate", question, env=inside(town, "ash"))

    for _ in ("before the Witness has passed it on", "after"):
        needs = gt("status", "--json").json["needs_you"]
        assert [n["subject"] for n in needs if n["kind"] == "help"] == [
            f"shop/ash asks: {question}"
        ]
        assert question in gt("status").out
        town.patrol()


def test_help_by_mail_is_judged_and_only_the_mayor_ends_the_wait(town):
    town.sling(LISTENER, "--name", "ash")
    body = "problem: the build crashed\nTried: a security scan\nReply-To: deacon"
    gt("mail", "send", "shop/witness", "-s", "🆘 help", "-m", body, env=inside(town, "ash"))
    town.patrol()
    gt("mail", "send", "shop/ash", "-s", "Hello", env={"GT_RIG": "shop", "GT_POLECAT": "elm"})
    gt("broadcast", "main has moved")

    assert town.patrol()["ash"].state == "waiting"
    (asked,) = town.mail()
    assert (asked["subject"], asked["priority"]) == ("HELP: the build crashed", 1)
    gt("mail", "reply", asked["id"], "-m", "Try again.")
    assert town.patrol()["ash"].state == "working"


def test_an_answer_is_refused_once_the_asker_has_gone_and_never_reaches_a_namesake(town):
    task = town.sling(LISTENER, "--name", "ash")["issue"]
    gt("escalate", "Drop the table?", env=inside(town, "ash"))
    gt("witness", "patrol")
    (asked,) = town.mail()
    assert asked["from"] == "shop/witness"
    gt("polecat", "nuke", "ash")
    town.sling(LISTENER, "--name", "ash")

    assert f"gt task retry {task}" in gt("mail", "reply", asked["id"], "Yes", expect=1).err
    assert town.mail("shop/ash") == []


def test_outside_a_polecat_it_goes_straight_to_the_mayor(town):
    assert "no text" in gt("escalate", " ", expect=1).err
    gt("escalate", "The disk is full", "-s", "critical")
    assert [(m["subject"], m["priority"]) for m in town.mail()] == [("HELP: The disk is full", 0)]
