"""The steps in which a worker edits, and what follows from the status that it reports."""

import re

from gastown._core.console.text import one_line
from refinery._loop.definition.scope import named_files
from refinery._loop.escalation import PERSON, Trigger, Trouble, escalation
from refinery._loop.lessons import says_something
from refinery._loop.loop import Loop, listed
from refinery._loop.state import Question, Round, Step
from refinery._loop.workers.parallel import work_in_parallel
from refinery._loop.workers.prompts import round_prompt
from refinery._loop.workers.replies import Reply, Status

_MOST_QUESTIONS = 3
_MOST_SUPPLIED = 8


def begin(loop: Loop) -> Step:
    """Start the next round, or go to the final check if the budget is spent."""
    state = loop.state
    if loop.budget_spent():
        state.ending = "budget_spent"
        return Step.FOREST
    state.iterations += 1
    state.round = Round()
    return Step.WORK


def work(loop: Loop) -> Step:
    """Have a worker edit the draft, and choose the next step from its report."""
    state = loop.state
    if state.level == 3:
        reply, tree = work_in_parallel(loop)
    else:
        given = [
            f"{path}:\n{loop.trees.read(state.draft, path)[:20_000]}"
            for path in state.round.supplied
        ]
        role = "analyst" if state.level == 2 else "worker"
        reply, tree = _edit(loop, role, files_you_asked_for="\n\n".join(given))
    state.round.reply = reply
    if reply.status is Status.CRASHED:
        return _abandon_round(loop, Trouble(reply.text, Trigger.SURPRISE, same_as="crash"))
    _read_report(loop, reply)
    if reply.status is Status.BLOCKED and not _scope_wanted(loop, reply):
        files = filter(state.scope.allows, loop.trees.files(state.draft))
        level = 3 if len(list(files)) > 1 and not loop.budget_spent() else PERSON
        cause = f"the worker is blocked: {one_line(reply.text, 1000) or 'it did not say by what'}"
        return _abandon_round(loop, Trouble(cause, Trigger.SURPRISE, level))
    accept_edits(loop, tree)
    return Step.MEASURE if reply.done and not _scope_wanted(loop, reply) else Step.CONTEXT


def context(loop: Loop) -> Step:
    """Give the worker what it asked for: more scope, a file or the person's answer."""
    state, round_ = loop.state, loop.state.round
    assert round_.reply
    said = round_.reply.text[-3000:] or "(it did not say what)"
    if round_.asked >= _MOST_QUESTIONS:
        cause = f"the worker keeps asking: {one_line(said, 300)}"
        return _abandon_round(loop, Trouble(cause, Trigger.UNCLEAR_SCOPE, 2))
    if wanted := _scope_wanted(loop, round_.reply):
        return _widen_scope(loop, wanted, said)
    named = named_files(said, loop.trees.files(state.draft))
    new = [path for path in named if path not in round_.supplied]
    if new := new[: _MOST_SUPPLIED - len(round_.supplied)]:
        cause = f"the worker needs {listed(new)}"
        loop.escalate(escalation(state.iterations, 1, Trigger.MISSING_REFERENCE, cause))
        round_.supplied += new
        return Step.WORK
    cause = f"the worker needs context: {one_line(said, 300)}"
    loop.escalate(escalation(state.iterations, PERSON, Trigger.UNCLEAR_SCOPE, cause))
    choice, words = loop.answer(Question("context", f"The worker asks:\n{said}", ("stop",), True))
    if choice == "stop":
        state.stopped = True
        return _abandon_round(loop, Trouble("the person stopped the loop"))
    loop.add_turn(words)
    state.target += f"\n\nA worker asked: {said}\nThe person answered: {words}"
    round_.asked += 1
    return Step.WORK


def review(loop: Loop) -> Step:
    """Have a second worker review the draft. If it edits, the draft is measured again."""
    state, round_ = loop.state, loop.state.round
    before = state.draft
    reply, tree = _edit(loop, "reviewer")
    round_.reviewed = True
    if not reply.done:
        cause = f"self-review did not pass: {one_line(reply.text, 1000) or reply.status}"
        return _abandon_round(loop, Trouble(cause, Trigger.SURPRISE))
    _read_report(loop, reply, kind="self-review")
    accept_edits(loop, tree)
    if state.draft == before:
        return Step.CONFIRM
    loop.note("self-review", "Self-review edited the change, so it is measured again.")
    return Step.MEASURE


def accept_edits(loop: Loop, tree: str) -> None:
    """Make `tree` the draft, undoing and reporting any edits outside the scope."""
    if outside := loop.take_edits(tree):
        _conflict(loop, f"edits outside the scope were undone: {listed(outside)}")


def _edit(loop: Loop, role: str, **more: str) -> tuple[Reply, str]:
    """Run a worker on the draft. Return its reply, and the tree of the files as it left them."""
    state, workspace = loop.state, loop.workspace
    workspace.restore(state.draft)
    prompt = round_prompt(role, state, loop.definition, **more)
    timeout = loop.time_left(loop.definition.step_timeout)
    reply = loop.workers.run(role, prompt, workspace.path, loop.env(), timeout, state.setup.job_id)
    workspace.reset_head(state.head)
    return reply, workspace.snapshot()


def _read_report(loop: Loop, reply: Reply, kind: str = "report") -> None:
    if reply.status is Status.DONE_WITH_CONCERNS:
        loop.tell_once("concerns", "The worker has concerns:", reply.text[-3000:] or "(none named)")
    if reply.text:
        loop.note(kind, reply.text[-2000:])
    for conflict in reply.tagged("CONFLICT")[:3]:
        _conflict(loop, f"the worker sees a conflict: {one_line(conflict, 300)}")
    lessons = [
        one_line(lesson, 300) for lesson in reply.tagged("LESSON") if says_something(lesson)
    ][:3]
    loop.state.lessons = list(dict.fromkeys([*loop.state.lessons, *lessons]))


def _conflict(loop: Loop, cause: str) -> None:
    loop.escalate(escalation(loop.state.iterations, 1, Trigger.CONFLICT, cause))
    loop.state.round.troubles.append(Trouble(cause, Trigger.CONFLICT))


def _abandon_round(loop: Loop, trouble: Trouble) -> Step:
    """End the round without this step's edits. Edits of earlier steps stay in the draft."""
    round_ = loop.state.round
    round_.verdict = "discard" if loop.state.draft == loop.kept_tree else "refine"
    round_.reason = trouble.cause
    round_.troubles.append(trouble)
    return Step.CONCLUDE


def _scope_wanted(loop: Loop, reply: Reply) -> list[str]:
    """List the files outside the scope that the worker asks for, and that are not yet decided."""
    scope = loop.state.scope
    words = [word for line in reply.tagged("SCOPE") for word in re.split(r"[\s,`]+", line)]
    paths = [word.rstrip(".").removeprefix("./") for word in words]
    files = loop.trees.files(loop.state.draft) if paths else []
    named = [path for path in paths if path in files or re.search(r"/|\w\.\w", path)]
    settled = (*scope.locked, *scope.granted, *scope.denied)
    return [path for path in dict.fromkeys(named) if not scope.allows(path) and path not in settled]


def _widen_scope(loop: Loop, wanted: list[str], said: str) -> Step:
    state, names = loop.state, ", ".join(wanted)
    cause = f"the worker asks to change {names}"
    loop.escalate(escalation(state.iterations, 2, Trigger.UNCLEAR_SCOPE, cause))
    text = f"{said}\n\nMay the loop also change {names}?"
    allowed = loop.answer(Question("scope", text, ("allow", "deny")))[0] == "allow"
    (state.scope.granted if allowed else state.scope.denied).extend(wanted)
    state.target += f"\n\nThe person {'allows' if allowed else 'does not allow'} changing {names}."
    state.level = max(state.level, 2)
    state.round.asked += 1
    return Step.WORK
