"""A round is verified as a step, and the whole goal at the end."""

import sys

import pytest

from tests.refinery.loop.scripted import Project, finding, ms
from tests.support.cli import gt

pytestmark = pytest.mark.slow

OBEDIENT = """\
import json, re, sys
asked = json.load(sys.stdin)
print(json.dumps(asked), file=open(sys.argv[1], "a"))
score, findings = int(re.search(r"\\n\\+(\\d+)", asked["diff"])[1]), []
if score > 9 or (score < 9 and not asked.get("step")):
    cited = {"turn": 1, "quote": "score to 9", "evidence": [{"changed": "score"}]}
    findings = [{"check": "content", "description": f"The score is {score}, not 9", **cited}]
print(json.dumps({"findings": findings}))
"""
RAISE = {
    "goal": "Raise the score to 9",
    "modify": "score",
    "run": "cat score",
    "evaluate": {"metrics": [{"name": "score", "pattern": r"\d+"}]},
    "judge": None,
    "witness": None,
    "exit": "score >= 9",
}
ADD_ONE = {"worker:*": "echo $(($(cat score) + 1)) > score"}
NO_NOTES = finding("scope", "There are no notes") | {"evidence": [{"absent": "src/notes"}]}


@pytest.fixture
def scores(tmp):
    project = Project(tmp, {"score": "4\n"})
    (tmp / "obedient.py").write_text(OBEDIENT)
    (tmp / "comparator.sh").write_text(f"{sys.executable} -S {tmp}/obedient.py {tmp}/asked")
    return project


def test_each_partial_gain_is_kept_and_the_whole_goal_is_checked_at_the_end(scores):
    result = scores.run(ADD_ONE, **RAISE)
    assert (result["result"], scores.counts) == ("exit_met", (5, 0, 0))
    assert [each.get("step") for each in scores.asked] == [True] * 5 + [None]
    assert result["final_check"] == "session-forest PASS"


def test_a_step_beyond_the_goal_is_still_blocked(scores):
    scores.run({1: "echo 12 > score", 2: "echo 9 > score"}, **RAISE)
    assert (scores.counts, scores.kept("score")) == ((1, 0, 1), "9")


def test_what_is_missing_at_the_exit_becomes_further_rounds(scores):
    result = scores.run(ADD_ONE, **RAISE | {"exit": "score >= 7"})
    assert (result["result"], scores.kept("score"), result["missing"]) == ("exit_met", "9", [])
    assert "The score is 7, not 9" in scores.prompt("worker:4")


def test_a_spent_budget_says_what_is_missing_and_more_rounds_supply_it(scores):
    result = scores.run(ADD_ONE, **RAISE, rounds=2)
    assert (result["result"], result["missing"]) == ("budget_spent", ["The score is 6, not 9"])
    assert "Still missing: The score is 6" in gt("loop", "status", cwd=scores.path).out
    assert scores.loop("resume", "--iterations", "5")["result"] == "exit_met"


def test_a_round_for_what_is_missing_need_not_gain_but_must_not_lose(project):
    project.comparator(("session-forest", NO_NOTES))  # It is struck out once the file exists.
    steps = {1: ms(40), 2: f"touch src/notes; {ms(45)}", 3: "touch src/notes"}
    result = project.run(steps, witness=None)
    assert (result["result"], project.counts) == ("exit_met", (2, 1, 0))
    assert (project.changed, project.kept("src/ms")) == (["src/ms", "src/notes"], "40")


def test_with_the_exit_met_and_no_budget_left_the_person_decides(project):
    project.comparator(("session-forest", NO_NOTES))
    assert project.run({1: ms(40)}, witness=None, rounds=1)["question"]["key"] == "blocked"


def test_a_file_that_nobody_asked_for_is_not_taken_for_missing_work(project):
    project.comparator(("session-forest", finding("scope", "Nobody asked for it", "src/extra")))
    result = project.run({1: f"{ms(40)}; touch src/extra"}, witness=None)
    assert (result["question"]["key"], result["iterations"]) == ("blocked", 1)
