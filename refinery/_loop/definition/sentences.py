"""The sentences about tests that code decides, such as "some existing tests fail".

An *existing* test passed in the last kept version. Any other is *new*: it was added since, or is
one of those that the loop is to make pass.
"""

import re
from collections.abc import Callable

from refinery._loop.measure.metrics import Measurement, breakage, fixed_some, fresh_failures

AboutTests = Callable[[Measurement, Measurement], bool]
"""Is given the last kept version's measurement, and the one to judge."""

_CLAUSE = re.compile(
    r"(?:(?P<amount>all|every|some|any|an?|no|more|fewer) )?(?:of )?(?:the )?"
    r"(?:(?P<age>new|existing|old) )?(?P<noun>(?:tests?|ones?) )?(?:(?:still|now|are|is) )*"
    r"(?:(?P<passing>pass(?:es|ed|ing)?|green)|(?P<broken>broken?|breaks?)|fail(?:s|ed|ing)?|red)"
)


def about_tests(clause: str) -> AboutTests | None:
    """Return what decides this clause, which is in lower case, or None if it is not about tests."""
    if re.fullmatch(r"no (test )?regressions?", clause):
        return _opposite(_existing_fail)
    found = _CLAUSE.fullmatch(clause)
    if not found or not (found["noun"] or found["age"] or found["amount"] in ("all", "some")):
        return None
    amount, age = found["amount"], found["age"]
    if found["passing"]:
        return _passing(amount, age)
    if amount in ("more", "fewer"):
        return None if age else _more_fail if amount == "more" else _fewer_fail
    if amount in ("all", "every"):
        return None if age else _opposite(_some_pass)
    existing = age in ("existing", "old") or (found["broken"] and not age)
    fail = _existing_fail if existing else _new_fail if age else _opposite(_all_pass)
    return _opposite(fail) if amount == "no" else fail


def _passing(amount: str | None, age: str | None) -> AboutTests | None:
    if age == "new":
        if amount in ("all", "every"):
            return _opposite(_new_fail)
        return None if amount == "fewer" else _opposite(_new_pass) if amount == "no" else _new_pass
    if amount in (None, "all", "every"):
        return _opposite(_existing_fail) if age else _all_pass
    if age:
        return None
    by_amount = {"more": _more_pass, "fewer": _fewer_pass, "no": _opposite(_some_pass)}
    return by_amount.get(amount or "", _some_pass)


def _opposite(decide: AboutTests) -> AboutTests:
    return lambda before, now: not decide(before, now)


def _passed(run: Measurement) -> int:
    return run.tests.passed if run.tests else int(run.ok)


def _failed(run: Measurement) -> int:
    return run.tests.failed if run.tests else int(not run.ok)


def _all_pass(before: Measurement, now: Measurement) -> bool:
    return now.all_pass


def _some_pass(before: Measurement, now: Measurement) -> bool:
    return _passed(now) > 0


def _more_pass(before: Measurement, now: Measurement) -> bool:
    return now.all_pass or _passed(now) > _passed(before)


def _fewer_pass(before: Measurement, now: Measurement) -> bool:
    return _passed(now) < _passed(before)


def _more_fail(before: Measurement, now: Measurement) -> bool:
    return _failed(now) > _failed(before)


def _fewer_fail(before: Measurement, now: Measurement) -> bool:
    return _failed(now) < _failed(before) and not _fewer_pass(before, now)


def _existing_fail(before: Measurement, now: Measurement) -> bool:
    return bool(breakage(before, now))


def _new_pass(before: Measurement, now: Measurement) -> bool:
    failing = " ".join(fresh_failures(before, now))
    ran_more = before.tests and now.tests and now.tests.ran > before.tests.ran
    added_passes = ran_more and failing and any(name not in failing for name in now.added_tests)
    return _more_pass(before, now) or fixed_some(before, now) or bool(added_passes)


def _new_fail(before: Measurement, now: Measurement) -> bool:
    if not _existing_fail(before, now):
        return not now.all_pass
    if not (before.tests and now.tests):
        return not before.all_pass or bool(before.tests)
    fresh = fresh_failures(before, now)
    added_fails = any(name in failure for name in now.added_tests for failure in fresh)
    return added_fails or len(fresh) < len(now.tests.failing)
