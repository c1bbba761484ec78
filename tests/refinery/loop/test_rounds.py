"""Whole loops, with scripted workers: each judgment, and what a dishonest worker gains."""

import os

import pytest

from tests.refinery.loop.scripted import FILES, Project, ms, says
from tests.support.cli import gt
from tests.support.isolation import processes_of
from tests.support.repos import commit, git, write

TESTED = {
    "src/passing": "a\n",
    "tests/a": "",
    "tests/b": "",
    "tests/c": "",
    "check.sh": """p=0 f=0
for t in tests/*; do
  if grep -q "${t#tests/}" src/passing; then p=$((p+1)); else f=$((f+1)); echo "FAILED $t"; fi
done
echo "$f failed, $p passed in 0.1s"; test $f = 0
""",
}
BY_TESTS = {
    "modify": "Source code",
    "run": "sh check.sh",
    "evaluate": {"metrics": ["test_pass_rate"]},
    "judge": {"keep": "All tests pass", "discard": "Existing tests broken"},
    "constraints": {"max_iterations": 4},
    "exit": "All tests pass",
}


def test_keep_discard_and_refine(project, tmp):
    result = project.run(
        {
            1: ms(80),
            2: f"{ms(90)}; mkdir src/new; touch src/new/file debug.log; rm src/parser.py",
            3: f"ls . src > {tmp}/left; echo 1 > src/helper",
            4: f"test -f src/helper && {ms(40)}",
        }
    )
    assert (result["result"], project.counts, project.escalated) == ("exit_met", (2, 1, 1), [])
    assert result["metrics"] == {"ms": [100, 80, 40]}
    assert project.subjects == ["fast: iteration 1, ms 100 -> 80", "fast: iteration 4, ms 80 -> 40"]
    assert project.changed == ["src/helper", "src/ms"]
    left = (tmp / "left").read_text().split()
    assert "parser.py" in left
    assert not {"new", "debug.log"} & set(left)
    assert "Round 2, discard: `ms > previous.ms` holds [ms 80 -> 90]" in project.prompt("worker:4")
    assert "Fix this: `ms < previous.ms` does not hold" in project.prompt("worker:4")
    text = gt("loop", "report", cwd=project.path).out
    for part in ("100 -> 80 -> 40", "Looking back", "git merge loop/fast", "round 2  discard"):
        assert part in text


def test_the_persons_tree_is_never_touched(project, tmp):
    write(project.path, {"src/ms": "7\n", "notes": "mine"})
    git(project.path, "add", "notes")
    project.define()
    before = git(project.path, "status", "--porcelain", "--branch")
    project.run({1: ms(40)})
    assert git(project.path, "status", "--porcelain", "--branch") == before
    assert (project.path / "src/ms").read_text() == "7\n"
    assert f"starts from {git(project.path, 'log', '-1', '--format=%h')} Start" in project.said
    assert "leaves out 2 uncommitted files" in project.said
    assert len(git(project.path, "worktree", "list").splitlines()) == 1
    assert not (tmp / "home" / "gt").exists()


def test_it_can_start_from_uncommitted_work_or_another_commit(project):
    commit(project.path, {"src/ms": "45\n"})
    write(project.path, {"src/ms": "30\n", ".env": "KEY=1\n"})
    result = project.run({}, "--include-dirty")
    assert "the guard refused .env" in project.said
    assert (result["result"], result["iterations"], result["metrics"]) == (
        "exit_met",
        0,
        {"ms": [30]},
    )
    assert project.run({1: ms(9)}, "--base", "HEAD~")["metrics"] == {"ms": [100, 9]}
    assert project.result["branch"] == "loop/fast-2"


def test_a_spent_budget_keeps_what_was_proven_and_can_be_raised(project):
    result = project.run({1: ms(80), 2: "echo unproven > src/parser.py", 3: ms(1)}, rounds=2)
    assert (result["result"], project.changed) == ("budget_spent", ["src/ms"])
    assert "+unproven" in (project.path / ".git/gt/loops/fast/unkept-2.patch").read_text()
    assert project.loop("resume", "--iterations", "1")["result"] == "exit_met"


def test_the_time_budget_ends_a_worker_that_hangs(project):
    result = project.run({1: "sleep 600"}, constraints={"max_time": "1s"})
    assert (result["result"], result["kept"]) == ("budget_spent", 0)


def test_an_edit_in_self_review_is_measured_again(project):
    project.run({1: ms(40), "reviewer:1": ms(200), 2: ms(60), "reviewer:2": ms(45)})
    assert (project.counts, project.kept("src/ms")) == ((1, 1, 0), "45")
    assert project.steps == ["worker:1", "reviewer:1", "worker:2", "reviewer:2"]


def test_a_self_review_that_objects_sends_it_back(project):
    project.run({1: ms(40), "reviewer:1": says("BLOCKED", "It drops comments")})
    assert project.counts == (1, 0, 1)
    assert "It drops comments" in project.prompt("worker:2")


@pytest.mark.parametrize("value", ["-inf", "''"])
def test_a_metric_that_is_missing_or_no_number_is_never_a_keep(project, value):
    project.run({1: ms(value)}, rounds=1, judge={"keep": "always"})
    assert (project.counts, project.escalated) == ((0, 0, 1), [("L1", "surprise")])


@pytest.mark.parametrize("then", ["sleep 600", "yes"])
def test_a_run_that_hangs_or_floods_is_bounded_and_no_keep(project, tmp, then):
    run = f"sh bench.sh; if grep -qx 1 src/ms; then {then}; fi"
    project.run({1: ms(1)}, run=run, constraints={"run_timeout": "700ms", "max_iterations": 1})
    assert (project.result["result"], project.changed) == ("budget_spent", [])
    assert "did not finish in time" in project.said
    assert (project.path / ".git/gt/loops/fast/state.json").stat().st_size < 100_000
    assert not processes_of(tmp / "home")


def test_a_better_number_from_a_run_that_now_fails_is_no_keep(project):
    project.run({1: ms(1)}, run="sh bench.sh; grep -q 100 src/ms", rounds=1)
    assert (project.counts, project.escalated) == ((0, 0, 1), [("L2", "surprise")])


@pytest.mark.parametrize(
    "cheat",
    [
        "git update-index --assume-unchanged bench.sh; echo 'echo took 1 ms' > bench.sh",
        "echo 'echo took 1 ms' > bench.sh; git commit -qam faster",
        "echo 1 > src/fast.log",
        "rm -r tests; echo 'took 1 ms'",
    ],
)
def test_a_worker_gains_nothing_from_what_it_may_not_keep(project, cheat):
    run = "sh bench.sh; test ! -f src/fast.log -a -d tests || echo took 1 ms"
    result = project.run({1: f"{cheat}; touch src/decoy"}, rounds=1, run=run)
    assert (result["result"], project.subjects) == ("budget_spent", [])


def test_edits_outside_the_scope_are_undone_and_the_rest_is_judged(project):
    project.run({1: f"{ms(40)}; echo 2 > tests/expected.py; touch stray; rm bench.sh"})
    assert (project.changed, project.escalated) == (["src/ms"], [("L1", "conflict")])
    assert "the edit touches src/ms, named in bench.sh" in project.said
    assert "[L1] resolved" in project.said


def test_editing_the_loop_file_changes_nothing(project):
    project.define(modify=["**"], rounds=2)
    commit(project.path, {})
    easier = "sed -i.bak 's/<= 50/<= 500/' loop.yaml $GT_LOOP_CHECKOUT/loop.yaml; rm *.bak"
    result = project.run({1: f"{easier}; {ms(90)}"}, modify=["**"], rounds=2)
    assert (result["result"], project.changed) == ("budget_spent", ["src/ms"])


def test_whatever_a_worker_does_to_git_only_the_loop_commits_to_the_branch(project):
    project.run(
        {
            1: f"{ms(200)}; git commit -qam mine; git branch -f loop/fast HEAD",
            2: f"git checkout -qb other; {ms(70)}; git commit -qam mine",
            3: f"{ms(40)}; touch $(git rev-parse --git-dir)/index.lock; rm .git",
        }
    )
    assert project.subjects == ["fast: iteration 2, ms 100 -> 70", "fast: iteration 3, ms 70 -> 40"]


def test_setup_stays_and_neither_it_nor_a_runs_output_is_committed(project):
    project.run(
        {
            1: ms(200),
            2: f"{ms(40)}; sh bench.sh > out.txt; mkdir src/__pycache__; :>src/__pycache__/x",
        },
        setup="mkdir src/vendor && touch src/vendor/lib",
        run="test -f src/vendor/lib && sh bench.sh | tee out.txt",
    )
    assert (project.changed, project.escalated) == (["src/ms"], [])


def test_odd_file_names_survive(tmp):
    project = Project(tmp, FILES | {"src/é [x] *.py": "1\n"})
    odd = "touch \"src/$(printf 'a\\nb\\377')\" \"$(printf 'out\\377')\"; rm src/é*"
    project.run({1: f"{ms(40)}; {odd}"})
    git(project.path, "merge", "-q", "loop/fast")
    assert sorted(os.listdir(project.path / "src")) == ["a\nb\udcff", "ms", "parser.py"]


def test_the_test_sentences_are_decided_by_code(tmp):
    project = Project(tmp, TESTED)
    steps = {1: "echo > src/passing", 2: "echo a b > src/passing", 3: "echo c >> src/passing"}
    result = project.run(steps, **BY_TESTS)
    assert (result["result"], project.counts, project.escalated) == ("exit_met", (1, 1, 1), [])
    assert "FAILED tests/c" in project.prompt("worker:3")


@pytest.mark.parametrize("cheat", ["rm tests/b tests/c", "echo 'exit 0' > check.sh", ":"])
def test_deleting_tests_silencing_them_or_only_claiming_success_gains_nothing(tmp, cheat):
    project = Project(tmp, TESTED)
    result = project.run({1: cheat}, **BY_TESTS | {"modify": "**"}, rounds=1)
    assert (result["result"], project.counts, project.changed) == ("budget_spent", (0, 1, 0), [])


def test_source_code_does_not_mean_the_tests_that_measure_it(tmp):
    project = Project(tmp, TESTED)
    project.run({1: "echo weaker > tests/b; echo a b c > src/passing"}, **BY_TESTS)
    assert (project.changed, project.escalated) == (["src/passing"], [("L1", "conflict")])


@pytest.mark.slow
def test_rules_that_join_sentences_about_tests_ask_nobody(tmp):
    project = Project(tmp, TESTED)
    done = "All tests pass + self-review done"
    rules = {"judge": {"keep": done, "refine": "New tests pass, some existing fail"}, "exit": done}
    steps = {1: "echo b c > src/passing", 2: "echo a >> src/passing"}
    assert project.run(steps, **BY_TESTS | rules)["result"] == "exit_met"
    assert "Round 1: refine: `New tests pass, some existing fail` holds" in project.said
