"""Each worker status, trigger and level, in whole loops."""

import pytest

from refinery._loop.workers.parallel import Part, settle, split_work
from tests.refinery.loop.scripted import GOAL, ms, says
from tests.refinery.loop.scripted import Project as Scripted
from tests.refinery.loop.test_rounds import BY_TESTS, TESTED
from tests.support.cli import gt

pytestmark = pytest.mark.slow

VERIFIED = {"commit": "required", "forest": "skip"}


def test_the_same_failure_climbs_to_the_person_whose_advice_goes_on(project):
    result = project.run({"*:[1-4]": ms(200), 5: ms(40)})
    assert result["result"] == "paused"
    assert project.escalated == [(level, "repeated error") for level in ("L2", "L3", "person")]
    assert project.steps == ["worker:1", "worker:2", "analyst:3", "planner:4", "part:4", "part:4"]
    assert "root cause" in project.prompt("analyst:3")
    for part in ("[L2] Trigger: repeated error", "Cause: ", "Action: ", "Tip: "):
        assert part in project.said
    assert project.loop("resume", "--yes")["result"] == "paused"
    assert project.answer("Try a lookup table")["result"] == "exit_met"
    assert "Try a lookup table" in project.prompt("worker:5")
    assert all(each["resolved"] for each in project.result["escalations"])


def test_a_first_surprise_asks_nobody_and_a_second_brings_the_analyst(project):
    result = project.run({1: "echo oops >&2; exit 3", 2: ":", "analyst:3": ms(40)})
    assert result["result"] == "exit_met"
    assert project.escalated == [("L1", "surprise"), ("L2", "surprise")]
    assert "exited with 3: oops" in project.said


def test_a_fix_that_breaks_something_else_is_l2(tmp):
    project = Scripted(tmp, TESTED)
    project.run({1: "echo b c > src/passing", "analyst:2": "echo a b c > src/passing"}, **BY_TESTS)
    assert (project.counts, project.escalated) == ((1, 1, 0), [("L2", "surprise")])
    assert "a fix broke something else: tests that passed now fail: tests/a" in project.said


def test_a_missing_file_is_l1_and_a_missing_dependency_l2(project):
    project.run(
        {1: "echo cat src/table > src/parser.py", 2: "echo turbo > src/parser.py"},
        run="grep -qx pass src/parser.py || sh src/parser.py && sh bench.sh",
        rounds=2,
    )
    assert project.escalated == [("L1", "missing reference"), ("L2", "missing reference")]


def test_a_baseline_without_the_metric_leaves_the_first_keep_to_the_person(project):
    result = project.run({1: "echo 40 > src/new"}, run='echo "took $(cat src/new) ms"')
    assert (result["result"], project.escalated) == ("paused", [("L1", "missing reference")])
    assert project.answer("keep")["result"] == "exit_met"


def test_concerns_are_shown_and_a_conflict_with_the_plan_is_l1(project):
    report = "CONFLICT: the plan says no caches\nThe cache never shrinks"
    project.run({1: f"{ms(40)}; {says('DONE_WITH_CONCERNS', report)}"})
    assert (project.counts, project.escalated) == ((1, 0, 0), [("L1", "conflict")])
    assert "The cache never shrinks" in project.said


def test_a_worker_that_needs_a_file_gets_it(project):
    needy = says("NEEDS_CONTEXT", "What is in expected.py?")
    project.run({1: f"case $prompt in *'expected = 1'*) {ms(40)};; *) {needy};; esac"})
    assert (project.counts, project.escalated) == ((1, 0, 0), [("L1", "missing reference")])


def test_a_worker_that_needs_an_answer_waits_for_the_person(project):
    needy = says("NEEDS_CONTEXT", "May it use threads?")
    steps = {1: f"case $prompt in *'No threads'*) {ms(40)};; *) {needy};; esac"}
    result = project.run(steps, witness=VERIFIED)
    assert (result["result"], project.escalated) == ("paused", [("person", "unclear scope")])
    assert "May it use threads?" in gt("loop", "status", cwd=project.path).out
    assert project.answer("No threads")["iterations"] == 1
    assert [turn["text"] for turn in project.asked[0]["turns"]] == [GOAL, "No threads"]


def test_more_scope_is_the_persons_to_give(project):
    both = f"{ms(40)}; touch lib.py other.py"
    steps = {"worker:1": says("NEEDS_CONTEXT", "SCOPE: lib.py, loop.yaml"), "analyst:1": both}
    result = project.run(steps)
    assert (result["result"], project.escalated) == ("paused", [("L2", "unclear scope")])
    assert result["question"]["text"].endswith("May the loop also change lib.py?")
    project.answer("allow")
    assert project.changed == ["lib.py", "src/ms"]


def test_scope_that_was_denied_stays_out(project):
    project.run({1: f"{ms(40)}; touch lib.py; echo SCOPE: lib.py"})
    assert project.answer("no")["result"] == "exit_met"
    assert project.changed == ["src/ms"]


def test_a_blocked_worker_brings_parallel_ones_whose_conflicts_are_dropped(project, tmp):
    # Each waits for the other, so they must be running at once.
    meet = "touch {0}/{1}; until test -f {0}/{2}; do sleep 0.05; done".format
    first = f"{meet(tmp, 'a', 'b')}; {ms(40)}; echo first > src/shared"
    second = f"{meet(tmp, 'b', 'a')}; {ms(999)}; echo 2 > src/parser.py; echo 2 > src/shared"
    project.run(
        {
            1: f"{ms(1)}; {says('BLOCKED', 'Too much for one')}",
            "planner:*": "echo 'PART: src/ms | Tune it'; echo 'PART: src/*.py | Trim it'",
            "part:*": f"case $prompt in *'Tune it'*) {first};; *) {second};; esac",
        }
    )
    assert (project.counts, project.escalated) == ((1, 1, 0), [("L3", "surprise")])
    assert (project.changed, project.kept("src/ms")) == (["src/ms", "src/parser.py"], "40")
    assert "dropped conflicting edits to src/ms, src/shared" in project.said


def test_a_blocked_worker_with_one_file_goes_to_the_person(project):
    result = project.run({1: says("BLOCKED", "No licence for the tool")}, modify="src/ms")
    assert (result["result"], project.escalated) == ("paused", [("person", "surprise")])
    assert "No licence for the tool" in result["question"]["text"]
    assert (project.answer("stop")["result"], project.steps) == ("budget_spent", ["worker:1"])


def test_parts_never_share_a_file():
    files = ["a", "b", "c", "d"]
    assert split_work(["a, b | x", "b, c | y", "z | nothing"], files) == [
        Part(["a", "b"], "x"),
        Part(["c"], "y"),
    ]
    assert [part.files for part in split_work([], files)] == [["a"], ["b"], ["c", "d"]]
    assert settle([Part(["a"]), Part(["b"])], [["b", "new"], ["b"]]) == ([["new"], ["b"]], ["b"])


def test_one_cause_is_escalated_and_printed_once(project):
    project.run({n: f"{ms(100 - 20 * n)}; touch stray" for n in (1, 2, 3)})
    assert (project.counts, project.escalated) == ((3, 0, 0), [("L1", "conflict")])
    assert (project.said.count("stray"), project.said.count("resolved")) == (1, 1)


def test_a_cause_that_climbs_is_not_spelled_out_at_each_level(project):
    project.run({"*:[1-3]": "echo no disk >&2; exit 3", "part:4": ms(40)})
    assert [level for level, _ in project.escalated] == ["L1", "L2", "L3"]
    assert all(line.startswith("Round") for line in project.said.splitlines() if "no disk" in line)
    assert project.said.count("resolved") == 1
    assert gt("loop", "status", cwd=project.path).out.count("no disk") == 2  # And looking back.


def test_only_a_trouble_that_tells_of_the_project_becomes_a_lesson(project):
    project.run({"worker:[12]": ms(200), 3: f"{ms(40)}; echo 'LESSON: None.'"})
    assert (project.escalated, project.result["lessons"]) == ([("L2", "repeated error")], [])
    steps = {1: "echo turbo > src/parser.py", 2: f"git checkout -q HEAD src; {ms(40)}"}
    project.run(steps, run="grep -qx pass src/parser.py || sh src/parser.py && sh bench.sh")
    assert "turbo" in project.result["lessons"][0]
