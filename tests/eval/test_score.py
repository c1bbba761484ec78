import json

from click.testing import CliRunner

from tests.eval.score import load_cases, main

# Finds one case by its content, cites one faithful change truly, and otherwise invents a quote.
COMPARATOR = """\
case $(cat) in
*'total > 50'* | *'total < 50'*) quote='50 or more' ;;
*) quote='invented' ;;
esac
printf '{"findings": [{"check": "content", "turn": 1, "quote": "%s", "evidence": [%s]}]}' \
    "$quote" '{"file": "shipping.py", "line": 2}, {"file": "shipping.py", "line": 9}'
"""


def test_the_scores_are_those_of_a_comparator_with_known_behaviour(tmp):
    (tmp / "cmp.sh").write_text(COMPARATOR)
    ran = CliRunner().invoke(main, ["--json"], env={"COMPARATOR": "sh cmp.sh"})
    result, count = json.loads(ran.output), len(load_cases())
    assert count >= 40 and all(case["files"] for case in result["cases"])
    assert result["totals"] == {
        "recall": [1, count / 2],
        "false blocks": [1, count / 2],
        "false warnings": [0, count / 2],
        "discarded findings": [count - 2, count],
        "discarded citations": [2 * count - 2, 2 * count],
        "unverified": [0, count],
    }


def test_with_no_comparator_there_is_no_score():
    ran = CliRunner().invoke(main)
    assert ran.exit_code == 1 and "COMPARATOR=" in ran.output
