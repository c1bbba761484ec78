"""Percentages and sentences about tests, which code decides."""

import pytest

from gastown._core.errors import GtError
from refinery._loop.definition.parse import parse_definition
from refinery._loop.definition.rules import Facts, parse_rule
from refinery._loop.judge import judge
from refinery._loop.lessons import says_something
from refinery._loop.measure.metrics import Measurement
from refinery._loop.measure.test_output import Tally

METRICS = ["ms", "cover", "test_pass_rate"]
BEFORE = Measurement({"ms": 1000, "cover": 50, "test_pass_rate": 1})
NOW = Measurement({"ms": 950, "cover": 51.5, "test_pass_rate": 0.96})


def run(passed, *failing, added=()):
    tests = Tally(passed, len(failing), failing)
    return Measurement({"ms": 9}, tests=tests, exit_code=len(failing), added_tests=added)


RUNS = {
    "same": run(2, "test_c", "test_d"),
    "one fixed": run(3, "test_d"),
    "all fixed": run(4),
    "one broken": run(1, "test_a", "test_c", "test_d"),
    "swapped": run(3, "test_a"),
    "added, one broken": run(3, "test_a", "test_c", "test_d", added=("test_e", "test_f")),
    "added, fails": run(2, "test_c", "test_d", "test_e", added=("test_e",)),
}
BROKEN = ["one broken", "swapped", "added, one broken"]


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("ms < previous.ms - 10%", False),
        ("ms <= previous.ms - 5 %", True),
        ("ms + 10% < previous.ms", False),
        ("-ms < -previous.ms + 10%", True),
        ("ms < 96% of previous.ms", True),
        ("ms < previous.ms * 90%", False),
        ("ms / previous.ms < 90%", False),
        ("(previous.ms - ms) / previous.ms >= 4.5%", True),
        ("ms / previous.ms - 1 < -10%", False),
        ("95% <= test_pass_rate", True),
        ("95 <= test_pass_rate < 97%", True),
        ("previous.test_pass_rate == 100%", True),
        ("test_pass_rate >= previous.test_pass_rate - 3%", False),
        ("previous.test_pass_rate - test_pass_rate < 5%", True),
        ("cover > 51%", True),
        ("cover > previous.cover + 2%", False),
        ("cover - previous.cover > 1% AND ms < 1e+3", True),
    ],
)
def test_a_percentage_means_what_a_person_means(text, holds):
    assert parse_rule(text, METRICS, ["cover"]).decide(Facts(NOW, BEFORE, BEFORE)) is holds


@pytest.mark.parametrize(
    "text", ["previous.ms - ms > 10%", "ms < max(10%, 1)", "10% - ms > 0", "5% < 6%", "ms % 2 > 0"]
)
def test_an_unclear_percentage_is_refused_with_its_line(text):
    file = f"modify: a\nrun: x\nevaluate: {{metrics: [{{name: ms, pattern: x}}]}}\nexit: {text}"
    with pytest.raises(GtError, match="line 4: "):
        parse_definition(file, "loop.yaml")


@pytest.mark.parametrize(
    ("text", "true_of"),
    [
        ("New tests pass, some existing fail", ["swapped", "added, one broken"]),
        ("All tests pass + self-review done", ["all fixed"]),
        ("New tests fail, but existing pass", ["same", "one fixed", "added, fails"]),
        ("Existing tests broken", BROKEN),
        ("Some existing tests are failing.", BROKEN),
        ("More tests pass and no regressions", ["one fixed", "all fixed"]),
        ("All new tests pass", ["all fixed", "swapped"]),
        (
            "Fewer tests pass or more tests fail",
            ["one broken", "added, one broken", "added, fails"],
        ),
        ("All tests pass and 1 + ms < 11", ["all fixed"]),
        ("ms > 10 or no test fails", ["all fixed"]),
    ],
)
def test_code_decides_each_sentence_that_test_results_can(text, true_of):
    decide, before = parse_rule(text, ["ms"]).decide, RUNS["same"]
    assert [name for name, now in RUNS.items() if decide(Facts(now, before, before))] == true_of


@pytest.mark.parametrize(
    ("keep", "now", "asked"),
    [
        ("All tests pass and it is tidy", "same", False),
        ("All tests pass and it is tidy", "all fixed", True),
        ("All tests pass or it is tidy", "same", True),
        ("All tests pass, except those of the network", "same", True),
    ],
)
def test_nobody_is_asked_about_a_sentence_whose_tests_rule_it_out(keep, now, asked):
    file = f"modify: a\nrun: x\nevaluate: {{metrics: test_pass_rate}}\njudge:\n  keep: {keep}"
    facts, questions = Facts(RUNS[now], RUNS["same"], RUNS["same"]), []
    judge(parse_definition(file, "f"), facts, "", questions.append)
    assert bool(questions) is asked


def test_a_lesson_must_say_something():
    for empty in ("none", "N/A", "-", "Nothing new to add.", "No lessons learned", "one sentence"):
        assert not says_something(empty), empty
    for lesson in (
        "Profile first",
        "No caches: they leak",
        "Nothing may import cli",
        "先测量再优化",
    ):
        assert says_something(lesson), lesson
