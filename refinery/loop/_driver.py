"""Runs a loop's steps in order. The order is code, so no worker can skip one."""

from collections.abc import Callable

from gastown._errors import GtError
from gastown._files import remove_tree
from gastown._git import try_git
from gastown._text import one_line
from refinery.loop._loop import Loop, Pause
from refinery.loop._metrics import describe
from refinery.loop._resuming import adopt_persons_work
from refinery.loop._screen import choices_of
from refinery.loop._state import Question, State, Step
from refinery.loop.steps import _closing, _concluding, _evaluating, _keeping, _opening, _working

_STEPS: dict[Step, Callable[[Loop], Step]] = {
    Step.APPROVE: _opening.approve,
    Step.BASELINE: _opening.baseline,
    Step.BEGIN: _working.begin,
    Step.WORK: _working.work,
    Step.CONTEXT: _working.context,
    Step.MEASURE: _evaluating.measure,
    Step.JUDGE: _evaluating.judge_draft,
    Step.REVIEW: _working.review,
    Step.CONFIRM: _evaluating.confirm,
    Step.GATES: _keeping.gates,
    Step.WARNING: _keeping.warning,
    Step.COMMIT: _keeping.commit,
    Step.CONCLUDE: _concluding.conclude,
    Step.STUCK: _concluding.stuck,
    Step.EXIT: _concluding.try_exit,
    Step.FOREST: _closing.forest,
    Step.BLOCKED: _closing.blocked,
    Step.RECORD: _closing.record,
}


def drive(loop: Loop) -> None:
    """To the end, or to a question that nobody is there to answer. The caller holds its lock."""
    state = loop.state
    try:
        while state.step is not Step.FINISHED and _advance(loop):
            pass
    except _opening.CannotStart:
        _forget(loop)
        raise
    except GtError as error:
        stored = loop.store.load(state.id)
        stored.error, stored.answers = one_line(error.message, 300), {}
        loop.store.save(stored)
        hint = f"{error.hint} Then `gt loop resume {state.id}` goes on from here."
        raise GtError(error.message, hint.strip()) from error
    finally:
        loop.screen.live("")
    if state.step is Step.FINISHED:
        loop.workspace.remove()


def live_line(state: State) -> str:
    metrics = describe(state.round.measured or state.previous, state.baseline)
    parts = (state.id, f"round {state.iterations}/{state.max_iterations}", state.step, metrics)
    return " · ".join(filter(None, parts))


def _advance(loop: Loop) -> bool:
    state = loop.state
    loop.screen.live(live_line(state))
    try:
        state.step = _STEPS[state.step](loop)
    except Pause as pause:
        return _ask(loop, pause.question)
    state.answers.clear()
    state.question, state.error = None, ""
    loop.save()
    if state.step in (Step.CONCLUDE, Step.FINISHED):
        loop.publish()
    return True


def _ask(loop: Loop, question: Question) -> bool:
    state = loop.state
    if state.step is not Step.APPROVE:
        # Whatever differs from this on resuming is the person's doing.
        loop.workspace.restore(state.draft)
        loop.publish()
    state.answers.pop(question.key, None)
    state.question, state.result = question, "paused"
    loop.save()
    if not loop.screen.attended:
        return False
    loop.screen.say(question.text)
    while (answer := loop.screen.ask(f"{choices_of(question)} (Ctrl-D pauses)\n")) is not None:
        loop.restart_clock()
        if loop.accept(question, answer):
            if state.step is not Step.APPROVE:
                adopt_persons_work(loop)
            loop.save()
            return True
    return False


def _forget(loop: Loop) -> None:
    state = loop.state
    loop.workspace.remove()
    try_git(loop.store.checkout, "update-ref", "-d", f"refs/heads/{state.setup.branch}", state.head)
    remove_tree(loop.store.folder(state.id))
