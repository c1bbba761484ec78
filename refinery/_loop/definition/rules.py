"""The rules of a loop file. Code decides expressions and a few known sentences.

Any other sentence is put to a model or to the person.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from refinery._loop.definition.expressions import is_expression, parse_expression
from refinery._loop.definition.sentences import about_tests
from refinery._loop.measure.metrics import Measurement

ALL_PASS = "All tests pass"
BROKEN = "Existing tests broken"
FEW_CHANGES = "Fewer than 5 changes in a pass"
MORE_PASS = "More tests pass"
NONE_BROKEN = "No existing tests broken"

COUNTERS = ("iteration", "kept", "changes")
FROM_RUN = ("tests_passed", "tests_failed", "exit_code")


@dataclass(frozen=True)
class Facts:
    """The measurements and counters that code decides a rule from."""

    now: Measurement
    previous: Measurement
    """The measurement of the last kept version."""
    baseline: Measurement
    iteration: int = 0
    kept: int = 0
    changes: int | None = None
    """How many separate stretches of words this round changed."""

    def values(self) -> dict[str, float]:
        """Give each name that an expression may use, with its value."""
        found: dict[str, float] = {"iteration": self.iteration, "kept": self.kept}
        if self.changes is not None:
            found["changes"] = self.changes
        runs = {"": self.now, "previous.": self.previous, "baseline.": self.baseline}
        for prefix, run in runs.items():
            own = {"exit_code": run.exit_code, **run.values}
            if run.tests:
                own |= {"tests_passed": run.tests.passed, "tests_failed": run.tests.failed}
            found |= {prefix + name: value for name, value in own.items()}
        return found


_Decision = Callable[[Facts], bool | None]


@dataclass(frozen=True)
class Rule:
    text: str
    decide: _Decision | None = None
    """None if a model or the person must decide. It returns None when a value is missing."""
    about_tests: bool = False
    for_person: bool = False
    requires: _Decision | None = None
    """The part of a sentence that code can decide. If it is false, nobody need be asked."""

    def is_ruled_out(self, facts: Facts) -> bool:
        return self.requires is not None and self.requires(facts) is False


_PERSON = (
    r"(the )?(user|person|author|i) (approves?|confirms?|accepts?|rejects?|asks?|requests?)\b.*"
)
_REVIEWED = r"(the )?self[- ]review (is )?(done|complete(d)?|pass(es|ed)|finished)"
_OR = re.compile(r"(?i),? or |\|\|")
# A `+` or a comma that belongs to an expression is put back by `_clauses`.
_AND = re.compile(r"(?i)([,;]? (?:and|but|while) |&&?|[,;+])")


def parse_rule(
    text: str, metrics: Collection[str], printed_as_percent: Collection[str] = ()
) -> Rule:
    """Work out who decides a rule, and how. Raise GtError for a faulty expression."""
    spaced = " ".join(text.rstrip(".!").split())
    choices = [_clauses(choice) for choice in _OR.split(spaced)]

    def parse(clause: str) -> Rule:
        return _known(clause) or _expression(clause, metrics, printed_as_percent) or Rule(clause)

    # Brackets, and "or" among words that code does not know, may group the clauses in any way.
    grouped = "(" in spaced and len(choices) > 1
    if not grouped and any(_known(clause) for choice in choices for clause in choice):
        parts = [list(map(parse, choice)) for choice in choices]
        flat = [part for choice in parts for part in choice]
        tested = any(part.about_tests for part in flat)
        if all(part.decide for part in flat):
            return Rule(text, partial(_any_choice_holds, parts), tested)
        for_person = any(re.fullmatch(_PERSON, part.text.lower()) for part in flat)
        requires = partial(_any_choice_holds, parts) if _is_plain_list(spaced, parts) else None
        return Rule(text, for_person=for_person, requires=requires)
    for_person = bool(re.fullmatch(_PERSON, spaced.lower()))
    return _expression(text, metrics, printed_as_percent) or Rule(text, for_person=for_person)


def _is_plain_list(text: str, parts: list[list[Rule]]) -> bool:
    """Whether each clause must hold, whatever those say that code does not know."""
    return len(parts) == 1 and not re.search(
        r"(?i)\b(but|unless|except|apart|other than|if|when|else|otherwise|ignoring)\b", text
    )


def _clauses(text: str) -> list[str]:
    """Cut out the known sentences. What lies between two of them stays in one piece."""
    first, *rest = _AND.split(text)
    clauses = [first]
    for joint, piece in zip(rest[::2], rest[1::2], strict=True):
        if _known(piece) or _known(clauses[-1]):
            clauses.append(piece)
        else:
            clauses[-1] += joint + piece
    return [clause.strip() for clause in clauses]


def _known(clause: str) -> Rule | None:
    words = clause.strip().lower()
    if words in ("always", "true", "never", "false"):
        return Rule(clause, lambda _: words in ("always", "true"))
    if decide := about_tests(words):
        return Rule(clause, lambda facts: decide(facts.previous, facts.now), about_tests=True)
    if re.fullmatch(_REVIEWED, words):  # No change is committed without it.
        return Rule(clause, lambda _: True)
    if few := re.fullmatch(r"(?:fewer|less) than (\d{1,9}) changes?(?: (?:in a|per) pass)?", words):
        return Rule(clause, lambda facts: facts.changes is not None and facts.changes < int(few[1]))
    return None


def _expression(
    text: str, metrics: Collection[str], printed_as_percent: Collection[str]
) -> Rule | None:
    measured = [*metrics, *FROM_RUN]
    if not is_expression(text, [*measured, *COUNTERS]):
        return None
    names = [when + name for when in ("", "previous.", "baseline.") for name in measured]
    expression = parse_expression(text, [*names, *COUNTERS], printed_as_percent)
    return Rule(text, lambda facts: expression.holds(facts.values()))


def _any_choice_holds(choices: list[list[Rule]], facts: Facts) -> bool | None:
    """Decide "A and B or C". Return None if that hangs on a clause that code cannot decide."""
    answers = [[part.decide(facts) if part.decide else None for part in each] for each in choices]
    if any(map(all, answers)):
        return True
    return False if all(False in each for each in answers) else None
