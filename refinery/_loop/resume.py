"""Prepares a stored loop to run again after a kill or a pause, or with a larger budget."""

from gastown._core.errors import Conflict, GtError
from gastown._core.system.git import is_ancestor, resolve_commit, try_git
from refinery._loop.answers import choices_of
from refinery._loop.loop import Loop
from refinery._loop.state import Round, Step
from refinery._loop.steps.baseline import make_worktree
from refinery._loop.steps.end_round import allow_another_round
from refinery._loop.steps.finish import set_draft_aside
from refinery._loop.steps.work import accept_edits
from refinery._loop.workers.jobs import MOST_PARTS, end_workers
from refinery._loop.workers.parallel import part_workspace


def prepare_to_resume(loop: Loop, answer: str | None, more_rounds: int | None) -> None:
    state, question = loop.state, loop.state.question
    if answer is not None and not (question and loop.accept(question, answer)):
        if question is None:
            raise Conflict(f"cannot answer: loop {state.id} has no question", "Leave out --answer.")
        raise GtError(f"'{answer}' does not answer it", f"Give one of: {choices_of(question)}")
    state.error, state.outage_since, state.waits_for, state.waits_until = "", None, "", None
    end_workers(state.setup.job_id)
    if state.level == 3:
        for number in range(MOST_PARTS):
            part_workspace(loop, number).remove()
    if state.step is Step.FINISHED and not _reopen(loop, more_rounds):
        # A worktree remains only if the loop was killed as it ended. Otherwise leave the
        # branch alone, since the person may have moved it.
        if loop.workspace.exists:
            loop.publish()
        return
    if more_rounds:
        state.max_iterations = max(state.max_iterations, state.iterations + more_rounds)
        allow_another_round(loop)
    if state.step not in (Step.APPROVE, Step.BASELINE):
        _repair_worktree(loop, paused=question is not None)
    state.result = ""
    loop.save()


def _reopen(loop: Loop, more_rounds: int | None) -> bool:
    state = loop.state
    if not more_rounds:
        return False
    if state.result == "exit_met":
        raise Conflict(
            f"cannot give loop {state.id} more rounds: it met its exit", "Start another."
        )
    state.published = state.tick or state.head
    state.step, state.tick, state.final_check = Step.BEGIN, "", ""
    # The exit does not hold yet, so the file's own rules judge the rounds to come.
    state.missing, state.request, state.not_submitted = [], "", ""
    return True


def adopt_persons_work(loop: Loop) -> None:
    """Take in what the person committed to the branch or edited in the worktree during a pause."""
    state, checkout = loop.state, loop.store.checkout
    edited = loop.workspace.snapshot()
    tip = resolve_commit(checkout, f"refs/heads/{state.setup.branch}")
    if tip and tip != state.head and is_ancestor(checkout, state.head, tip):
        state.draft = edited
        _adopt_commits(loop, tip)
    elif edited != state.draft:
        _adopt_edits(loop, edited)


def _repair_worktree(loop: Loop, *, paused: bool) -> None:
    exists = loop.workspace.exists
    if exists:
        loop.workspace.recover()
        loop.workspace.snapshot()
    # No ref points to a draft, so git may have collected it. The snapshot above restores it if
    # the files are still there.
    if not try_git(loop.store.checkout, "ls-tree", "-r", loop.state.draft).ok:
        loop.tell("lost", "The edit that was not yet kept is gone, so its round starts again.")
        loop.state.draft, loop.state.round, paused = loop.kept_tree, Round(), False
        _go_to(loop, Step.WORK)
    if not exists:
        make_worktree(loop)
    if paused:
        adopt_persons_work(loop)
    loop.workspace.reset_head(loop.state.head)
    loop.publish()


def _adopt_commits(loop: Loop, tip: str) -> None:
    state = loop.state
    loop.tell("person", f"Going on from your commits on {state.setup.branch}.")
    set_draft_aside(loop)
    state.head = tip
    state.draft = loop.kept_tree
    loop.workspace.reset_head(tip)
    loop.workspace.restore(state.draft)
    state.previous = loop.measure_afresh(loop.measure(), state.draft)
    state.round = Round(verdict="keep", changes=state.round.changes)
    state.level, state.target = 0, ""
    _go_to(loop, Step.EXIT)


def _adopt_edits(loop: Loop, tree: str) -> None:
    state = loop.state
    loop.tell("person", "Going on with your edits in the worktree.")
    if state.step is Step.CONTEXT:
        accept_edits(loop, tree)
        return
    if state.step in (Step.STUCK, Step.EXIT, Step.BLOCKED):
        state.repairing = state.repairing or state.step is Step.BLOCKED
        state.iterations += 1
        state.round, state.level = Round(reviewed=True), 0
    accept_edits(loop, tree)
    _go_to(loop, Step.MEASURE)


def _go_to(loop: Loop, step: Step) -> None:
    """Move to `step`, and drop the open question and answers, which were about other files."""
    loop.state.step, loop.state.question, loop.state.answers = step, None, {}
