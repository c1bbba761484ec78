"""Decides from the measurements whether to keep, refine or discard a round. It does no I/O."""

from collections.abc import Callable
from dataclasses import dataclass

from refinery._loop.definition.parse import Definition
from refinery._loop.definition.rules import Facts, Rule
from refinery._loop.escalation import Trigger, Trouble, lacking
from refinery._loop.measure.metrics import breakage, fixed_some, fresh_failures, lost_tests

Opinion = Callable[[Rule], tuple[bool, str] | None]
"""Asks a model whether a rule in words holds, and why. Returns None if no model answers."""


@dataclass(frozen=True)
class Judgment:
    verdict: str
    reason: str
    troubles: tuple[Trouble, ...] = ()
    provisional: bool = False
    """A rule could not be decided, so the person has the last word."""


def judge(definition: Definition, facts: Facts, patch: str, opinion: Opinion) -> Judgment:
    before, now = facts.previous, facts.now
    tested = before.tests or any(not metric.pattern for metric in definition.metrics)
    if tested and not definition.allow_removing_tests and (how := lost_tests(before, now, patch)):
        return Judgment("discard", how, (Trouble(how, Trigger.CONFLICT),))
    broke = breakage(before, now)
    missing = "; ".join(f"{name} is missing: {why}" for name, why in now.missing.items())
    if now.timed_out and not missing:
        missing = "the run did not finish in time"
    verdict, reason, provisional = _by_rules(definition, facts, opinion, may_keep=not missing)
    gained = (verdict == "keep" and not provisional) or fixed_some(before, now)
    if verdict == "keep" and not broke:
        return Judgment(verdict, reason, provisional=provisional)
    if verdict == "keep":
        verdict, reason, provisional = "refine", f"{reason}, but {broke}", False
    elif missing or broke:
        reason = f"{reason}: {missing or broke}"
    troubles = [lacking(before, now)]
    if broke and gained:
        names = ", ".join(fresh_failures(before, now)[:5])
        lesson = f"A change here can break {names}, so run those tests too" if names else ""
        cause = f"a fix broke something else: {broke}"
        troubles.append(Trouble(cause, Trigger.SURPRISE, 2, lesson=lesson))
    elif missing:
        troubles.append(Trouble(missing, Trigger.SURPRISE))
    elif (
        now.tests and now.tests.failed and (broke or not any(m.pattern for m in definition.metrics))
    ):
        which = ", ".join(now.tests.failing[:5]) or f"{now.tests.failed} of {now.tests.ran}"
        troubles.append(Trouble(f"tests fail: {which}", same_as=str(now.tests)))
    elif broke:
        troubles.append(Trouble(broke, Trigger.SURPRISE))
    return Judgment(verdict, reason, tuple(filter(None, troubles)), provisional)


def _by_rules(
    definition: Definition, facts: Facts, opinion: Opinion, *, may_keep: bool
) -> tuple[str, str, bool]:
    for verdict, rule in definition.judge.items():
        if rule.decide and (may_keep or verdict != "keep"):
            holds, why = rule.decide(facts), ""
        elif may_keep and not rule.is_ruled_out(facts):
            holds, why = opinion(rule) or (None, "")
        else:
            continue
        if holds:
            return verdict, f"`{rule.text}` holds" + (f" ({why})" if why else ""), False
        if holds is None and may_keep:
            return verdict, f"`{rule.text}` is for the person to decide", True
    unmet = f"`{definition.judge['keep'].text}` does not hold"
    return "refine", unmet if may_keep else "it cannot be judged", False
