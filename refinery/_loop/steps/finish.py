"""After the last round: checks the whole change, and saves lessons for later loops."""

from typing import Any

from gastown._core.console.text import one_line
from gastown._core.system.files import write_atomically
from gastown._core.system.git import git
from gastown.api._areas.loops import PROGRESS
from refinery._gates.results import GateResult, GateStatus
from refinery._loop.lessons import write_summary
from refinery._loop.loop import Loop
from refinery._loop.milestones import ticked
from refinery._loop.state import Question, Step
from refinery._loop.steps.commit import broadest, verification, verify_change
from refinery._loop.steps.end_round import allow_another_round
from witness._verify.intent.principle import resolve
from witness._verify.report import Check
from witness._verify.verify import UNVERIFIED


def forest(loop: Loop) -> Step:
    """Verify all the kept commits together, as one change."""
    state, mode = loop.state, loop.definition.verify_forest
    set_draft_aside(loop)
    state.missing = []
    if state.head == state.setup.start:
        return Step.RECORD
    scales: dict[str, list[str] | None] = {"session-forest": []}
    if mode != "skip" and (principle := broadest(state.turns)):
        scales["principle-coverage"] = _turns_to_locate(loop, principle)
    verdicts = []
    for scale, more_turns in scales.items():
        if more_turns is None:
            # The verifier would fall back to session-forest, which has already seen this diff.
            why = "neither your words nor `modify` give a list of files"
            loop.tell("verdict", f"{scale}: {UNVERIFIED} ({why})")
            state.final_check += f", {scale} unverified"
            continue
        ends = (state.setup.start, state.head)
        result = verify_change(loop, *ends, scale, mode, state.previous, more_turns)
        verdicts.append(f"{scale} {verification(result)}")
        state.final_check = ", ".join(verdicts)
        if result.status is GateStatus.FAILED:
            return _after_block(loop, result)
        if result.status is GateStatus.HELD:
            loop.listener.say(result.detail)
    return Step.RECORD


def _after_block(loop: Loop, result: GateResult) -> Step:
    """Turn what is still to do into more rounds. Anything else is for the person to decide."""
    state, findings = loop.state, result.data["report"]["findings"]
    state.blocked_by = result.detail
    # If every round passed as a step, none went against the goal or beyond it.
    steps_passed = loop.definition.verify_commit == "required" and not (
        state.unverified or state.setup.one_shot
    )
    earlier_files = loop.trees.files(state.setup.start)
    if any(_is_unwanted(each, earlier_files, steps_passed) for each in findings):
        return Step.BLOCKED
    if loop.budget_spent() and not (steps_passed and state.ending == "budget_spent"):
        return Step.BLOCKED
    state.missing = [one_line(each["description"], 300) for each in findings]
    if loop.budget_spent():
        return Step.RECORD
    loop.tell("missing", f"The whole goal is not met yet: {'; '.join(state.missing)}")
    return Step.BEGIN


def _is_unwanted(finding: dict[str, Any], earlier_files: list[str], steps_passed: bool) -> bool:
    """Whether a finding objects to something that was done, and not to something left undone."""
    cited = [evidence.get("changed") for evidence in finding["evidence"]]
    if not all(cited):
        return False
    is_extra = finding["check"] == Check.SCOPE and set(cited).isdisjoint(earlier_files)
    return is_extra or finding["check"] == Check.FRAMING or not steps_passed


def _turns_to_locate(loop: Loop, principle: str) -> list[str] | None:
    """Return what the verifier needs besides the turns to know which files "everywhere" means.

    That is nothing, or the `modify` list. Return None if neither is enough.
    """
    turns, files = loop.state.turns, loop.trees.files(loop.state.head)
    modify = [f"modify: {', '.join(loop.definition.modify)}"]
    return next((more for more in ([], modify) if resolve(principle, [*turns, *more], files)), None)


def blocked(loop: Loop) -> Step:
    """Ask the person whether to fix or override what the final check blocked."""
    state = loop.state
    text = (
        f"{state.blocked_by}\n\nThis blocks the whole change. A worker can fix it, or you"
        f" can, in {loop.workspace.path} or on {state.setup.branch}, and then resume."
    )
    choice, words = loop.answer(Question("blocked", text, ("fix [HOW]", "override [WHY]")))
    if choice == "override":
        state.final_check += ", overridden by the person"
        loop.note("override", f"The person overrode the final BLOCK. {words}".strip())
        return Step.RECORD
    loop.add_turn(words)
    state.target = f"The check of the whole change blocked it. Fix this:\n{state.blocked_by}"
    state.repairing = True
    allow_another_round(loop)
    return Step.BEGIN


def record(loop: Loop) -> Step:
    """Tick the progress file and save what later loops should know."""
    state = loop.state
    if state.kept:
        _tick_progress(loop)
        write_summary(loop.store, state, loop.definition, loop.trees)
        state.lessons = state.lessons or state.overcome[:1]
    else:
        state.lessons = []
    state.result = state.ending
    return Step.FINISHED


def set_draft_aside(loop: Loop) -> None:
    """Save an edit that was never kept as a patch, and go back to the last kept version."""
    state = loop.state
    if state.draft != loop.kept_tree:
        path = loop.store.folder(state.id) / f"unkept-{state.iterations}.patch"
        write_atomically(path, loop.trees.patch(state.head, state.draft, "--binary") + "\n")
        loop.tell("unkept", f"The last edit was not kept. It is saved in {path}.")
        state.draft, state.target = loop.kept_tree, ""


def _tick_progress(loop: Loop) -> None:
    state, definition = loop.state, loop.definition
    if not git(loop.store.checkout, "ls-tree", state.head, "--", PROGRESS).startswith("100"):
        if (loop.store.checkout / PROGRESS).exists():
            loop.tell("progress", f"{PROGRESS} was not ticked, since it is not committed.")
        return
    old = loop.trees.read_bytes(state.head, PROGRESS)
    new = ticked(old, definition.name, definition.goal, done=state.ending == "exit_met")
    if new != old:
        tree = loop.trees.with_file(state.head, PROGRESS, new)
        state.tick = loop.trees.commit(tree, state.head, f"Tick {PROGRESS} for loop {state.id}")
        loop.note("progress", f"{PROGRESS} was ticked in {state.tick[:7]}.")
