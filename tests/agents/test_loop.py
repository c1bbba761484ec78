"""One loop through each real CLI: as the worker, the judge and the comparator."""

from tests.agents.homes import on_all_clis
from tests.agents.steps import Answer, Run, Say, Write
from tests.refinery.loop.scripted import FILES, GOAL, Project


def isolated(request):
    if "You decide whether one statement" in request.text:
        return Answer({"holds": True, "reason": "The number fell."})
    return Answer({"findings": []}) if "findings" in request.text else Say("A title")


@on_all_clis
def test_a_loop_keeps_a_verified_change(cli, model, tmp):
    project = Project(
        tmp, FILES | {"bench.sh": 'for n in $(cat src/ms src/b*); do echo "took $n ms"; done'}
    )
    project.define(judge={"keep": "It is faster than before"}, witness=None, rounds=1)
    worktrees = tmp / "home/.local/share/gt/worktrees"
    model.script(
        lambda _: Write(next(worktrees.iterdir()) / "src/best", "40\n"),
        Run("sh bench.sh"),
        Say("WORKER-WORDS\nSTATUS: DONE"),
        Say("**STATUS: DONE**"),
    )
    model.aside = isolated

    result = project.loop("run", "--yes", "--agent", cli)

    assert (result["result"], result["unverified"]) == ("exit_met", 0), project.said
    assert (project.kept("src/best"), result["final_check"]) == ("40", "session-forest PASS")
    assert model.finished
    assert "took 40 ms" in model.requests[2].results[-1]
    assert "Core rules" in model.requests[0].text
    questions = [each.text for each in model.asides if "+40" in each.text]
    assert len(questions) == 3
    for text in questions:
        assert GOAL in text
        assert "Core rules" not in text
        assert "WORKER-WORDS" not in text
