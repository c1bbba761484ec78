"""Judging a measured draft, by code, an isolated model or the person."""

from dataclasses import replace
from functools import partial

from gastown._core.errors import GtError
from polecat._agents.outages import ModelFailed
from refinery._loop.definition.rules import Facts, Rule
from refinery._loop.judge import judge
from refinery._loop.loop import Loop, Pause
from refinery._loop.measure.metrics import Measurement, describe
from refinery._loop.state import Question, Step
from refinery._loop.steps.work import accept_edits

_SHOWN = 40_000
_REPAIR = {"keep": Rule("The repair breaks nothing", lambda _: True)}


def judge_draft(loop: Loop) -> Step:
    state, round_ = loop.state, loop.state.round
    now = round_.measured
    assert now
    before = state.compared_with
    baseline = before if state.head == state.setup.start else state.baseline
    facts = Facts(now, before, baseline, state.iterations, state.kept, round_.changes)
    definition = replace(loop.definition, judge=_rules_in_force(loop))
    ask = partial(opinion, loop, state.head, before, now)
    judgment = judge(definition, facts, loop.trees.patch(state.head, state.draft), ask)
    round_.verdict, round_.reason = judgment.verdict, judgment.reason
    round_.provisional = judgment.provisional
    round_.troubles += judgment.troubles
    round_.detail = f"Its run printed:\n{now.output}" if now.output else ""
    if judgment.verdict == "keep":
        return Step.CONFIRM if round_.reviewed else Step.REVIEW
    return Step.CONFIRM if judgment.provisional else Step.CONCLUDE


def _rules_in_force(loop: Loop) -> dict[str, Rule]:
    """Return the rules for this round. What the final check asked for need not gain anything."""
    rules = loop.definition.judge
    if loop.state.repairing:
        return _REPAIR
    if not loop.state.missing:
        return rules
    discards = rules["discard"].decide if "discard" in rules else None

    def loses_nothing(facts: Facts) -> bool:
        # A rule such as `ms >= previous.ms` also discards what is merely no better.
        unchanged = replace(facts, now=facts.previous)
        return not (discards and discards(facts) and not discards(unchanged))

    keep = Rule("It works on what is missing, and loses nothing", loses_nothing)
    return {"keep": keep} | ({"discard": rules["discard"]} if discards else {})


def confirm(loop: Loop) -> Step:
    """Ask the person about the change, if the file says to or no rule could be decided."""
    round_ = loop.state.round
    if not (round_.provisional or loop.definition.confirm):
        return Step.GATES
    question = _confirmation(loop)
    choice, words = loop.answer(question)
    if choice == "preserve":
        return _preserve(loop, question, words)
    loop.add_turn(words)
    said = f"the person chose to {choice} it" + (f": {words}" if words else "")
    agreed = choice == "keep" and not round_.provisional
    round_.verdict, round_.reason = choice, f"{round_.reason}; {said}" if agreed else said
    return Step.GATES if choice == "keep" else Step.CONCLUDE


def opinion(
    loop: Loop, since: str, before: Measurement, now: Measurement, rule: Rule
) -> tuple[bool, str] | None:
    """Ask a model whether a rule holds, and why. Return None if the person must decide.

    The model sees the change from `since` to the draft, and nothing that a worker said.
    """
    if rule.for_person:
        return None
    draft, room = loop.state.draft, loop.settings.verify.max_input or float("inf")
    diff = loop.trees.patch(since, draft)
    files = {path: loop.trees.read(draft, path) for path in loop.trees.changed(since, draft)[:20]}
    case: dict[str, object] = {
        "statement": rule.text,
        "goal": loop.state.turns,
        "criteria": loop.definition.criteria,
        "diff": diff,
        "files": files if len(diff) + sum(map(len, files.values())) <= room else {},
        "before": before.values,
        "now": {**now.values, "output": now.output},
    }
    try:
        if len(diff) > room:
            raise GtError("the diff is larger than verify.max_input")
        return loop.workers.opinion(case, loop.env())
    except ModelFailed:
        raise
    except GtError as error:
        loop.note("judge", f"No model decided `{rule.text}`: {error.message}")
        return None


def shown_diff(loop: Loop, since: str) -> str:
    diff = loop.trees.patch(since, loop.state.draft)
    if len(diff) <= _SHOWN:
        return diff
    return f"{diff[:_SHOWN]}\n[the rest: git diff {since[:12]} {loop.state.draft[:12]}]"


def _confirmation(loop: Loop) -> Question:
    state, round_ = loop.state, loop.state.round
    assert round_.measured
    lines = [shown_diff(loop, state.head), "", describe(round_.measured, state.compared_with)]
    lines += filter(None, [round_.noise])
    if round_.provisional:
        lines += [f"To {verdict}: {rule.text}" for verdict, rule in loop.definition.judge.items()]
    lines.append(f"Round {state.iterations}: {round_.reason}. What should happen to this change?")
    choices = ("keep", "refine [WHAT TO FIX]", "discard [WHY]", "preserve FILE[:FIRST-LAST]")
    return Question("confirm", "\n".join(lines), choices[round_.verdict != "keep" :])


def _preserve(loop: Loop, question: Question, zone: str) -> Step:
    """Protect what the person named, and undo the draft's edits to protected files."""
    state, scope = loop.state, loop.state.scope
    files = loop.trees.files(state.head)
    try:
        if not zone:
            raise GtError("cannot preserve that: it names no file")
        scope.add_preserve(zone, files, partial(loop.trees.read, state.head))
    except GtError as error:
        loop.listener.say(str(error))
        raise Pause(question) from None
    for sentence in scope.sentences:
        loop.add_turn(sentence)
    before = state.draft
    accept_edits(loop, before)
    return Step.MEASURE if state.draft != before or loop.altered_passages() else Step.CONFIRM
