"""Measures a draft: once, or in turns with the kept version if a metric is noisy."""

from dataclasses import replace
from functools import partial

from refinery._loop.escalation import Trigger, Trouble
from refinery._loop.loop import Loop
from refinery._loop.measure.metrics import (
    PASS_RATE,
    Measurement,
    added_tests,
    breakage,
    describe_spread,
)
from refinery._loop.measure.noise import Comparison, compare, without_noise
from refinery._loop.measure.rounding import in_doubt, not_repeating
from refinery._loop.state import Step


def measure(loop: Loop) -> Step:
    state, round_ = loop.state, loop.state.round
    round_.measured, round_.against, round_.provisional = None, None, False
    round_.noise = ""
    if state.draft == loop.kept_tree:
        round_.verdict, round_.reason = "discard", "nothing changed"
        if round_.troubles:
            round_.reason += f" ({round_.troubles[0].cause})"
        else:
            round_.changes = 0
        return Step.CONCLUDE
    if altered := loop.altered_passages():
        round_.verdict, round_.reason = "refine", "it alters a preserved passage"
        round_.detail = "Put these back word for word.\n" + "\n".join(altered)
        round_.troubles.append(Trouble(round_.reason, Trigger.CONFLICT))
        return Step.CONCLUDE
    # An earlier gt started this loop, or the metric first appeared beside a noisy one.
    if state.previous.values.keys() - set(state.repeated):
        state.previous = loop.measure_afresh(state.previous, loop.kept_tree)
    added = added_tests(loop.trees.patch(state.head, state.draft)) if state.previous.tests else ()

    def run_draft() -> Measurement:
        return replace(loop.measure_tree(state.draft), added_tests=added)

    def is_sound(run: Measurement) -> bool:
        # If tests are flaky, one failure proves nothing.
        broke = PASS_RATE not in state.noisy and breakage(state.previous, run)
        return not (run.missing or run.timed_out or broke)

    # A metric that the kept version lacks has nothing to be compared with.
    noisy = [name for name in state.noisy if name in state.previous.values]
    run_kept = partial(loop.measure_tree, loop.kept_tree)
    found = compare(run_kept, run_draft, noisy, is_sound) if noisy else run_draft()
    shown = found.candidate if isinstance(found, Comparison) else found
    if is_sound(shown) and (varying := _only_seemed_steady(loop, shown)):
        state.noisy += varying
        loop.tell("noise", f"{', '.join(varying)} varies after all, so it is now run in turns.")
        return Step.MEASURE
    if isinstance(found, Comparison):
        round_.against, round_.measured = without_noise(found, state.previous, noisy)
        round_.noise = "; ".join(_in_words(found, name) for name in noisy)
    elif found.values.keys() - state.previous.values.keys():
        # The baseline could not show whether a metric that it lacked varies.
        round_.measured = loop.measure_afresh(found, state.draft)
    else:
        round_.measured = found
    round_.changes = loop.trees.count_changes(state.head, state.draft)
    return Step.JUDGE


def _only_seemed_steady(loop: Loop, now: Measurement) -> list[str]:
    """Run both versions again the first time that a timing barely moves. Return any that vary."""
    state = loop.state
    settled = {*state.noisy, *state.rechecked}
    unsure = [metric for metric in loop.definition.metrics if metric.name not in settled]
    doubted = in_doubt(unsure, state.previous, now)
    firsts = [(loop.kept_tree, state.previous), (state.draft, now)]
    versions = [(partial(loop.measure_tree, tree), first) for tree, first in firsts]
    if not (varying := not_repeating(doubted, versions)):
        state.rechecked += doubted
    return varying


def _in_words(comparison: Comparison, name: str) -> str:
    outcome = "within the noise" if name in comparison.alike else "beyond the noise"
    new, old = (describe_spread(each, name) for each in (comparison.candidate, comparison.kept))
    return f"{name} is {new} against {old}, {outcome}"
