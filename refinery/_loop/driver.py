"""Runs a loop's steps in order. The order is code, so no worker can skip one."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gastown._core.console.text import one_line
from gastown._core.errors import GtError
from gastown._core.system.git import try_git
from gastown._core.system.mounts import Mounted
from gastown._core.system.removal import command_to_delete, remove_tree, set_aside_in
from polecat._agents.outages import ModelFailed
from refinery._loop.answers import choices_of
from refinery._loop.loop import Loop, Pause
from refinery._loop.outages import wait_out
from refinery._loop.report import progress_line
from refinery._loop.resume import adopt_persons_work
from refinery._loop.state import Question, State, Step
from refinery._loop.steps import baseline, commit, end_round, evaluate, finish, measuring, work

_STEPS: dict[Step, Callable[[Loop], Step]] = {
    Step.APPROVE: baseline.approve,
    Step.BASELINE: baseline.baseline,
    Step.BEGIN: work.begin,
    Step.WORK: work.work,
    Step.CONTEXT: work.context,
    Step.MEASURE: measuring.measure,
    Step.JUDGE: evaluate.judge_draft,
    Step.REVIEW: work.review,
    Step.CONFIRM: evaluate.confirm,
    Step.GATES: commit.gates,
    Step.WARNING: commit.warning,
    Step.COMMIT: commit.commit,
    Step.CONCLUDE: end_round.conclude,
    Step.STUCK: end_round.stuck,
    Step.EXIT: end_round.try_exit,
    Step.FOREST: finish.forest,
    Step.BLOCKED: finish.blocked,
    Step.RECORD: finish.record,
}


def drive(loop: Loop, until: Callable[[State], bool] = lambda _: False) -> None:
    """Run a loop until it ends, or asks a question that nobody answers. Hold its lock first."""
    state = loop.state
    try:
        with keeping_errors(loop):
            while state.step is not Step.FINISHED and not until(state) and _advance(loop):
                pass
    finally:
        loop.listener.show_progress("")
    if state.step is Step.FINISHED:
        _remove_worktree(loop, f"Then `gt loop resume {state.id}` removes the worktree.")


@contextmanager
def keeping_errors(loop: Loop) -> Iterator[None]:
    """Store an error with the state as it was last saved, where the status will show it."""
    try:
        yield
    except baseline.CannotStart:
        _forget(loop)
        raise
    except GtError as error:
        stored = loop.store.load(loop.state.id)
        stored.error, stored.answers = one_line(error.message, 300), {}
        loop.store.save(stored)
        if loop.link:
            loop.link.show(stored)
        hint = f"{error.hint} Then `gt loop resume {stored.id}` goes on from here."
        raise GtError(error.message, hint.strip()) from error


def _advance(loop: Loop) -> bool:
    state = loop.state
    if (link := loop.link) and link.is_frozen and state.step is not Step.APPROVE:
        loop.listener.say(f"The rig {link.rig} is frozen, so the loop waits for `gt thaw`.")
        link.wait_for_thaw()
    loop.listener.show_progress(progress_line(state))
    try:
        state.step = _STEPS[state.step](loop)
    except Pause as pause:
        return _ask(loop, pause.question)
    except ModelFailed as failure:
        wait_out(loop, failure)
        return True
    state.answers.clear()
    state.question, state.error, state.outage_since = None, "", None
    loop.save()
    if state.step in (Step.CONCLUDE, Step.FINISHED):
        loop.publish()
    return True


def _ask(loop: Loop, question: Question) -> bool:
    state = loop.state
    if state.step is not Step.APPROVE:
        # Reset the files, so that any difference found on resuming is the person's own edit.
        loop.workspace.restore(state.draft)
        loop.publish()
    state.answers.pop(question.key, None)
    state.question, state.result = question, "paused"
    loop.save()
    if not loop.listener.attended:
        return False
    loop.listener.say(question.text)
    while (answer := loop.listener.ask(f"{choices_of(question)} (Ctrl-D pauses)\n")) is not None:
        loop.restart_clock()
        if loop.accept(question, answer):
            if state.step is not Step.APPROVE:
                adopt_persons_work(loop)
            loop.save()
            return True
    return False


def _remove_worktree(loop: Loop, next_step: str) -> None:
    """Remove the worktree. If a mount prevents it, only warn, so that the result is still shown."""
    try:
        loop.workspace.remove()
    except Mounted as error:
        loop.listener.say(f"Warning: {error.message}. {error.hint} {next_step}")
    for left in set_aside_in(loop.workspace.path.parent):
        loop.listener.say(f"Warning: cannot delete {left}. Run `{command_to_delete(left)}`.")


def _forget(loop: Loop) -> None:
    state = loop.state
    by_hand = shlex.join(["git", "worktree", "remove", "--force", str(loop.workspace.path)])
    _remove_worktree(loop, f"Only then run `{by_hand}`.")
    try_git(loop.store.checkout, "update-ref", "-d", f"refs/heads/{state.setup.branch}", state.head)
    remove_tree(loop.store.folder(state.id))
