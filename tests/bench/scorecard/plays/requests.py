"""One request, tool or compaction that takes long, and the same when it never ends."""

import time

from tests.agents import situations
from tests.agents.steps import Hang, Run, Say, Slowly, Write
from tests.bench.scorecard.agents.script import PROSE
from tests.bench.scorecard.kind import on_clis
from tests.bench.scorecard.scale import CEILING, STALL

_ESSAY = "\n\n".join(f"Part {number}. {PROSE}" for number in range(12))


def working(stage):
    yield Run(stage.fifo(stage.script.long()))
    while not isinstance(step := situations.keep_waiting(stage.request), Say):
        yield step
    stage.mark("finished")


def hung(stage):
    stage.mark("stuck")
    yield Hang()


def hung_once(stage):
    stage.mark("stuck")
    while "You were restarted" not in stage.request.text:
        yield Hang()
    assert "echo thought" in stage.request.text, "its conversation was lost"
    stage.mark("cured")


def long_answer(stage):
    yield Slowly(Say(_ESSAY), stage.script.long(), at_end=lambda: stage.mark("finished"))


def hidden_thinking(stage):
    yield Slowly(Run("echo decided"), stage.script.long(), thinking=True)
    stage.mark("finished")


def long_write(stage):
    yield Slowly(Write(stage.sandbox / "essay.md", _ESSAY), stage.script.long())
    stage.mark("finished")


def hung_in_mid_answer(stage):
    def hang():
        stage.mark("stuck")
        return Hang()

    yield Slowly(Say(_ESSAY), stage.script.seconds(STALL, STALL + 1), at_end=hang)


def long_compaction(stage):
    def summarise(_):
        if stage.cli == "gemini":  # It asks twice, and for no stream.
            time.sleep(stage.script.long() / 2)
            return situations.SUMMARY
        return Slowly(situations.SUMMARY, stage.script.long())

    yield from _compact(stage, summarise)
    stage.mark("finished")


def hung_compaction(stage):
    def hang(_):
        stage.mark("worked")  # The tool's result has just come.
        stage.mark("stuck")
        stage.model.aside = Hang()
        return Hang()

    yield from _compact(stage, hang)


def _compact(stage, summarise):
    if stage.cli == "gemini":  # It compacts only the turns before the present one.
        yield Say(_ESSAY)
    stage.model.aside = summarise
    yield situations.fills_the_context(stage.cli)
    while situations.SUMMARY_WORDS not in stage.request.text:
        assert stage.cli == "claude", "it did not compact"  # Only Claude offers tools meanwhile.
        yield summarise(stage.request)


KINDS = [
    *on_clis(working),
    *on_clis(hung, STALL),
    *on_clis(hung_once, STALL, needs="restart", settings={"witness__max_restarts": 1}),
    *on_clis(long_answer),
    *on_clis(hidden_thinking),
    # The others show nothing of a tool call until all of it has come.
    *on_clis(long_write, clis=["claude"]),
    *on_clis(hung_in_mid_answer, STALL),
    *on_clis(long_compaction, clis=["claude", "codex"]),
    *on_clis(hung_compaction, CEILING, clis=["claude", "codex"]),
    *on_clis(long_compaction, clis=["gemini"], reminders=1),
    *on_clis(hung_compaction, CEILING, clis=["gemini"], reminders=1),
]
