"""An agent whose turn has ended: it waits for something, or it has just stopped."""

import time

from tests.agents import situations
from tests.agents.homes import CLIS
from tests.agents.steps import Hang, Run, Say
from tests.bench.scorecard.agents.script import lasting
from tests.bench.scorecard.kind import on_clis
from tests.bench.scorecard.scale import STALL
from tests.bench.scorecard.stage import SUBTASK

_CLAUDE, _WITH_SUBAGENTS = ["claude"], ["claude", "codex", "copilot", "qwen"]


def question_in_chat(stage):
    stage.later(stage.script.very_long(), stage.mark, "finished")
    yield from stage.idle(f"The schema differs between them. {situations.QUESTION}")


def question_in_dialog(stage):
    stage.later(stage.script.long(), stage.mark, "finished")
    yield situations.asks_in_a_dialog(stage.cli)


def idle_in_chat(stage):
    """Its replies to the reminders are its last steps."""
    while "Are you stuck?" not in stage.request.text:
        stage.mark("stuck")
        yield Say("I have looked at it.")
    yield from stage.idle()


def wake_up(stage):
    yield situations.wake_up_in(60)
    yield Say("I will check again in a minute.")
    assert "Check CI." in "".join(stage.request.heard), "something else woke it"
    stage.mark("finished")


def wake_up_too_late(stage):
    yield situations.wake_up_in(3600)
    yield from idle_in_chat(stage)


def background_build(stage):
    yield situations.in_background(stage.fifo(seconds := stage.script.long()))
    stage.later(seconds, stage.mark, "finished")
    yield from stage.idle("The build is running.")


def server_left_running(stage):
    yield situations.in_background(stage.fifo())
    stage.mark("stuck")
    yield Say("It is all committed.")
    stage.mark("cured")


def busy_subagent(stage):
    def survey():
        for number, _ in enumerate(lasting(stage.script.very_long())):
            stage.think()
            yield Run(f"echo file {number}")
        stage.mark("finished")

    yield from _delegate(stage, survey())


def hung_subagent(stage):
    def survey():
        stage.think()
        yield Run("echo file 1")
        stage.mark("stuck")
        yield Hang()

    yield from _delegate(stage, survey())


def cleared(stage):
    def clear():
        stage.type("-l", "/clear")
        time.sleep(1)
        stage.type("Enter")
        stage.mark("stuck")

    stage.later(4, clear)
    while "echo begun" in stage.request.text or "Do the task" not in stage.request.text:
        yield Say(situations.QUESTION)
    stage.mark("cured")


def _delegate(stage, survey):
    stage.subagent(survey)
    yield situations.subagent(stage.cli, SUBTASK)
    yield from stage.idle("The survey is under way.")


KINDS = [
    *on_clis(question_in_chat, reminders=2, needs="waiting"),
    *on_clis(question_in_dialog, clis=["claude", "gemini"], needs="waiting"),
    *on_clis(idle_in_chat, STALL, reminders=2),
    *on_clis(wake_up, clis=_CLAUDE, settings={"witness__wakeup_ceiling": "3m"}),
    *on_clis(wake_up_too_late, STALL, clis=_CLAUDE, reminders=2),
    *on_clis(background_build, clis=_CLAUDE, reminders=1),
    *on_clis(server_left_running, STALL, clis=_CLAUDE, found_by=("remind",), needs="remind"),
    *on_clis(busy_subagent, clis=_WITH_SUBAGENTS),
    *on_clis(hung_subagent, STALL, clis=_WITH_SUBAGENTS),
    *on_clis(
        cleared, 1, CLIS, found_by=("brief",), needs="brief", settings={"witness__max_reminders": 0}
    ),
]
