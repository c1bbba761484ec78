"""Ends a round: applies the judgment, escalates any trouble and checks the exit rule."""

from dataclasses import replace

from refinery._loop.definition.rules import Facts
from refinery._loop.escalation import PERSON, Trigger, Trouble, escalate
from refinery._loop.loop import Loop
from refinery._loop.measure.metrics import describe
from refinery._loop.state import Question, Step
from refinery._loop.steps.evaluate import opinion, shown_diff

_GROWN_BUDGET = 10


def conclude(loop: Loop) -> Step:
    """Keep, discard or refine the round's edit, as it was judged."""
    state, round_ = loop.state, loop.state.round
    _record_judgment(loop)
    state.discarded += round_.verdict == "discard"
    state.refined += round_.verdict == "refine"
    if round_.verdict == "keep":
        assert round_.measured
        state.before_previous, state.previous = state.compared_with, round_.measured
        state.overcome += [trouble.lesson for trouble in state.seen if trouble.lesson]
        state.kept += 1
        state.unverified += round_.verification == "unverified"
        state.level, state.seen, state.target, state.repairing = 0, [], "", False
        loop.resolve_escalations()
        return Step.EXIT
    if _changed_nothing(loop) and _exit_holds_by_code(loop) and not state.missing:
        loop.resolve_escalations()
        return Step.EXIT
    _escalate(loop)
    if round_.verdict == "discard":
        state.draft = loop.kept_tree
        state.target = f"The last round was discarded: {round_.reason}\n{round_.detail}"
    else:
        state.target = f"The last round's edit is still here. Fix this: {round_.reason}\n"
        state.target += round_.detail
    return Step.STUCK if state.level == PERSON else Step.EXIT


def stuck(loop: Loop) -> Step:
    """Ask the person what to try, once the loop has run out of ways of its own."""
    state = loop.state
    text = f"The loop cannot go on alone: {state.escalations[-1].cause}\nWhat should it try?"
    choice, words = loop.answer(Question("stuck", text, ("retry", "stop"), free_text=True))
    state.level, state.seen = 0, []
    if choice == "stop":
        state.stopped = True
        return Step.EXIT
    loop.add_turn(words)
    state.target += f"\n\nThe person says: {words}" if words else ""
    allow_another_round(loop)
    return Step.BEGIN


def try_exit(loop: Loop) -> Step:
    """Go to the final check if the exit rule holds, and otherwise to the next round."""
    state, rule = loop.state, loop.definition.exit
    if state.missing and state.round.verdict != "keep":
        return Step.BEGIN  # The final check would only say the same again.
    met = _exit_holds_by_code(loop)
    if rule and not rule.decide and state.kept and not rule.is_ruled_out(_kept_facts(loop)):
        # Only a keep changes the answer, so nobody is asked twice about the same files.
        if state.exit_tried != state.head:
            state.exit_held = _exit_holds_by_opinion(loop)
            state.exit_tried = state.head
        met = state.exit_held
    if not (rule and met):
        state.missing = []
        return Step.BEGIN
    loop.note("exit", f"`{rule.text}` holds.")
    state.ending = "exit_met"
    return Step.FOREST


def allow_another_round(loop: Loop) -> None:
    """Raise the limits on rounds and time so that one more round can run."""
    state = loop.state
    state.max_iterations = max(state.max_iterations, state.iterations + 1)
    state.stopped = False
    if state.max_time is not None and not loop.time_left():
        state.max_time = state.spent + (loop.definition.max_time or state.max_time)


def _record_judgment(loop: Loop) -> None:
    state, round_ = loop.state, loop.state.round
    change = ""
    if now := round_.measured:
        steady = {
            name: value
            for name, value in now.values.items()
            if not (round_.noise and name in now.spread)
        }
        plain = describe(replace(now, values=steady), state.compared_with)
        change = "; ".join(filter(None, [round_.noise, plain]))
    text = round_.reason + (f" [{change}]" if change else "")
    if round_.verdict == "keep":
        text += f", committed as {state.head[:7]}; verifier: {round_.verification}"
    values = round_.measured.values if round_.measured else {}
    loop.note(round_.verdict, text, "" if round_.verdict == "keep" else round_.detail, values)
    if not (state.setup.one_shot and state.iterations == 1 and round_.verdict == "keep"):
        loop.listener.say(f"Round {state.iterations}: {round_.verdict}: {text}")


def _escalate(loop: Loop) -> None:
    state, round_ = loop.state, loop.state.round
    troubles = list(round_.troubles)
    if _changed_nothing(loop):
        troubles.append(
            Trouble("the worker reported success and changed nothing", Trigger.SURPRISE)
        )
    elif round_.measured:
        # A one-shot task is expected to work the first time.
        trigger = Trigger.SURPRISE if state.setup.one_shot and state.iterations == 1 else None
        cause = round_.reason if trigger else f"the same edit again: {round_.reason}"
        troubles.append(Trouble(cause, trigger, same_as=state.draft))
    if state.setup.one_shot and state.max_iterations == 1 and not state.stopped:
        state.max_iterations = _GROWN_BUDGET
        loop.tell("grow", f"The task grows into a full loop, of up to {_GROWN_BUDGET} rounds.")
    raised = escalate(troubles, iteration=state.iterations, level=state.level, seen=state.seen)
    state.seen += troubles
    state.level = raised.level if raised else 0
    if raised is None:
        loop.resolve_escalations()
        return
    blocked = any(trouble.level == PERSON for trouble in troubles)
    if raised.level > 1 and loop.budget_spent() and not blocked:
        raised.action = "none, since the budget is spent"
        state.level = min(state.level, 3)
    loop.escalate(raised)


def _changed_nothing(loop: Loop) -> bool:
    """Whether the worker finished without changing anything."""
    return loop.state.round.changes == 0 and loop.state.round.measured is None


def _exit_holds_by_code(loop: Loop) -> bool:
    state, rule = loop.state, loop.definition.exit
    counts = state.round.verdict == "keep" or _changed_nothing(loop)
    if not (rule and rule.decide) or (rule.about_tests and not (counts or state.kept)):
        return False
    return bool(rule.decide(_kept_facts(loop)))


def _kept_facts(loop: Loop) -> Facts:
    """Return what the exit rule is tried on."""
    state = loop.state
    counts = state.round.verdict == "keep" or _changed_nothing(loop)
    changes = state.round.changes if counts else None
    return Facts(
        state.previous, state.before_previous, state.baseline, state.iterations, state.kept, changes
    )


def _exit_holds_by_opinion(loop: Loop) -> bool:
    state, rule = loop.state, loop.definition.exit
    assert rule
    start = state.setup.start
    if "exit" not in state.answers and (
        said := opinion(loop, start, state.baseline, state.previous, rule)
    ):
        loop.note("judge", f"`{rule.text}` {'holds' if said[0] else 'does not hold'}: {said[1]}")
        return said[0]
    text = f"{shown_diff(loop, start)}\n\nIs this true now: {rule.text}"
    return loop.answer(Question("exit", text, ("yes", "no")))[0] == "yes"
