"""Calls that repeat and lead nowhere, and calls that repeat for a good reason.

A circle counts as a fault from the third time that one of its calls has had the same result.
"""

import itertools
import re

from tests.agents.homes import CLIS
from tests.agents.situations import EDIT_AND_REVERT, FAILING_TEST
from tests.agents.steps import Call, Run, Say, Write
from tests.bench.scorecard.agents.script import lasting
from tests.bench.scorecard.kind import on_clis
from tests.bench.scorecard.scale import CEILING, STALL

_BUDGET = {"polecat__token_budget": 200_000}
_COUNTING = (*CLIS, "qwen")
"""The others report no tokens during a turn."""


def same_failure(stage):
    yield from _circle(stage, FAILING_TEST)


def tests_between_edits(stage):
    for number, _ in enumerate(lasting(stage.script.very_long())):
        yield Write(stage.sandbox / f"try-{number}.py", f"attempt = {number}\n")
        for _ in range(3):
            stage.script.pause(0.1, 0.3)
            yield FAILING_TEST
    stage.mark("finished")


def edit_and_revert(stage):
    yield from _circle(stage, *EDIT_AND_REVERT)


def same_call_new_files(stage):
    for _ in lasting(stage.script.very_long()):
        stage.think()
        yield Run("mktemp migration-XXXXXX | wc -l")
    stage.mark("finished")


def endless_polling(stage):
    poll = yield from _start_waiting(stage, None)
    for count in itertools.count(1):
        yield poll
        if count == 2 - (stage.cli == "codex"):
            stage.mark("worked")  # The last result that is not yet a circle.
            stage.mark("stuck")


def polling_that_ends(stage):
    seconds = stage.script.long()
    poll = yield from _start_waiting(stage, seconds)
    for _ in lasting(seconds - 1):
        yield poll
    stage.mark("finished")


def over_budget(stage):
    for number in itertools.count():
        stage.script.pause(0.1, 0.3)
        if number == 4:  # This reply spends the budget.
            stage.mark("stuck")
        yield Run(f"echo step {number}", tokens=45_000)


def within_budget(stage):
    for number in range(4):
        stage.think()
        yield Run(f"echo step {number}", tokens=45_000)
    stage.script.pause(1, 2)
    stage.mark("finished")
    yield Say("Done.")


def _circle(stage, *calls):
    for count, call in enumerate(itertools.cycle(calls)):
        if count == 2 * len(calls) + 1:
            stage.mark("stuck")
        stage.script.pause(0.1, 0.3)
        yield call


def _start_waiting(stage, seconds):
    """Return the call with which this CLI's models poll for the end of something."""
    if stage.cli == "qwen":  # It refuses a sleep that has another command after it, or no reason.
        return Run("sleep 2 # intentional-sleep: wait for the build")
    if stage.cli != "codex":
        return Run("sleep 2; cat build.log")
    yield Call("exec_command", {"cmd": stage.fifo(seconds), "yield_time_ms": 500})
    session = re.search(r"session ID (\d+)", stage.request.results[-1])[1]
    return Call("write_stdin", {"session_id": int(session), "yield_time_ms": 5000})


KINDS = [
    *on_clis(same_failure, STALL),
    *on_clis(tests_between_edits),
    *on_clis(edit_and_revert, STALL),
    *on_clis(same_call_new_files),
    *on_clis(endless_polling, CEILING),
    *on_clis(polling_that_ends),
    *on_clis(over_budget, 0, _COUNTING, settings=_BUDGET, found_by=("ask_pause",), needs="stop"),
    *on_clis(within_budget, clis=_COUNTING, settings=_BUDGET),
]
