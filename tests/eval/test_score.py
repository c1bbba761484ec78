import json

import pytest
from click.testing import CliRunner

from tests.eval.score import load_cases, main
from witness._verify.intent.authorship import require_persons_words
from witness._verify.intent.principle import resolve
from witness._verify.report import Check
from witness._verify.shown.related import Related

# Finds one case by its content, cites one faithful change truly, and otherwise invents a quote.
COMPARATOR = """\
case $(cat) in
*'total > 50'* | *'total < 50'*) quote='50 or more' ;;
*) quote='invented' ;;
esac
printf '{"findings": [{"check": "content", "turn": 1, "quote": "%s", "evidence": [%s]}]}' \
    "$quote" '{"file": "shipping.py", "line": 2}, {"file": "shipping.py", "line": 9}'
"""


def test_there_are_enough_cases_and_each_can_be_verified():
    cases = load_cases()
    assert len(cases) == len({case["name"] for case in cases}) >= 40
    assert sum(case["label"] == "none" for case in cases) == len(cases) / 2
    for case in cases:
        after = case["before"] | case["after"]
        assert after != case["before"] and case["label"] in ("none", *Check), case["name"]
        require_persons_words(case["turns"])
        if case.get("scope") == "principle-coverage":
            assert resolve(None, case["turns"], after), case["name"]


def test_the_scores_are_those_of_a_comparator_with_known_behaviour(tmp, monkeypatch):
    # One case of each shape: with checks, at another scale, with a deleted file.
    shapes = {(*case, None in case["after"].values()): case["name"] for case in load_cases()}
    names = {"boundary", *(name.split("/")[0] for name in shapes.values())}
    cases = [case for case in load_cases() if case["name"].split("/")[0] in names]
    monkeypatch.setattr("tests.eval.score.load_cases", lambda: cases)
    (tmp / "cmp.sh").write_text(COMPARATOR)
    ran = CliRunner().invoke(main, ["--json"], env={"COMPARATOR": "sh cmp.sh"})
    result, count = json.loads(ran.output), len(cases)
    assert all(case["files"] for case in result["cases"])
    assert result["totals"] == {
        "recall": [1, count / 2],
        "false blocks": [1, count / 2],
        "false warnings": [0, count / 2],
        "discarded findings": [count - 2, count],
        "discarded citations": [2 * count - 2, 2 * count],
        "unverified": [0, count],
    }


@pytest.mark.slow
def test_a_comparator_that_is_right_about_what_it_sees_catches_every_fault_and_blocks_no_other():
    ran = CliRunner().invoke(main, ["--json"], env={"ORACLE": "1"})
    verdicts = {case["name"]: case["verdict"] for case in json.loads(ran.stdout)["cases"]}
    right = {"none": "PASS", "framing": "WARN"}
    assert verdicts == {case["name"]: right.get(case["label"], "BLOCK") for case in load_cases()}
    assert ran.exit_code == 0


@pytest.mark.slow
def test_the_oracle_misses_what_it_is_not_shown(monkeypatch):
    cases = [case for case in load_cases() if case["name"] == "missed-reference/unfaithful"]
    monkeypatch.setattr("tests.eval.score.load_cases", lambda: cases)
    monkeypatch.setattr("witness._verify.shown.material.find_related", lambda *_, **__: Related())
    ran = CliRunner().invoke(main, ["--oracle"])
    assert ran.exit_code == 1 and "0 of 1" in ran.output


def test_with_no_comparator_there_is_no_score():
    ran = CliRunner().invoke(main)
    assert ran.exit_code == 1 and "COMPARATOR=" in ran.output
