"""The keys of a loop file and what each may hold, as pydantic models.

The models are given YAML nodes, so that a value keeps the spelling that the person gave it.
"""

import keyword
import re
from typing import Annotated, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from gastown._core.console.durations import parse_duration
from gastown._core.console.text import did_you_mean
from gastown._core.errors import GtError
from refinery._loop.definition.rules import COUNTERS, FROM_RUN
from refinery._loop.definition.yaml_nodes import (
    BadValue,
    describe,
    entries_of,
    is_empty,
    items_of,
    text_of,
    word_of,
)
from refinery._loop.measure.metrics import PASS_RATE

_RESERVED_NAMES = (*COUNTERS, *FROM_RUN, "previous", "baseline")


def _seconds(node: yaml.Node) -> float:
    try:
        return parse_duration(word_of(node))
    except GtError as error:
        raise BadValue(error.message, error.hint) from error


def _regular_expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadValue(f"it is not a valid regular expression: {error}") from error
    return pattern


_ANY_CASE = BeforeValidator(lambda node: word_of(node).lower())

Text = Annotated[str, BeforeValidator(text_of)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(items_of)]
Word = Annotated[str, BeforeValidator(word_of)]
Flag = Annotated[bool, _ANY_CASE]
Mode = Annotated[Literal["required", "optional", "skip"], _ANY_CASE]
Count = Annotated[int, Field(ge=1, le=999_999), BeforeValidator(word_of)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(_seconds)]


class Section(BaseModel):
    """A mapping in the file. A key that is left empty counts as not given."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _from_node(cls, given: object) -> object:
        if not isinstance(given, yaml.Node):
            return given
        if not isinstance(given, yaml.MappingNode):
            keys = ", ".join(cls.model_fields)
            raise BadValue(f"it is {describe(given)}, not keys with values", f"Give {keys}.")
        entries = entries_of(given, cls.model_fields)
        return {name: value for name, value in entries.items() if not is_empty(value)}


class MetricEntry(Section):
    name: Text
    pattern: Annotated[Text, AfterValidator(_regular_expression)] | None = None
    noisy: Flag | None = None

    @field_validator("name")
    @classmethod
    def _is_usable_in_rules(cls, name: str) -> str:
        if not name.isidentifier():
            raise BadValue(f"the name '{name}' is not letters, digits and '_'", "Choose another.")
        if keyword.iskeyword(name) or name in _RESERVED_NAMES:
            raise BadValue(f"the name '{name}' is taken", "Choose another.")
        return name

    @model_validator(mode="after")
    def _can_be_measured(self) -> Self:
        name = self.name
        if self.pattern is None and name != PASS_RATE:
            raise BadValue(
                f"'{name}' is not built in and has no pattern",
                f"{did_you_mean(name, [PASS_RATE])}"
                f"Write {{name: {name}, pattern: '{name}: ([\\d.]+)'}} to read it from the output.",
            )
        return self


def _metric_entries(node: yaml.Node) -> list[object]:
    """Read the list of metrics, in which a bare name stands for an entry with that name."""
    return [n if isinstance(n, yaml.MappingNode) else {"name": n} for n in items_of(node)]


class Evaluate(Section):
    metrics: Annotated[tuple[MetricEntry, ...], BeforeValidator(_metric_entries)] = ()
    criteria: Texts = ()
    require_user_confirmation: Flag = False

    @model_validator(mode="after")
    def _has_something_to_judge_by(self) -> Self:
        if not self.metrics and not self.criteria:
            raise BadValue("it has no metrics and no criteria", "Give one or both.")
        return self


class Judge(Section):
    keep: Text | None = None
    refine: Text | None = None
    discard: Text | None = None


class Constraints(Section):
    preserve: Texts = ()
    max_iterations: Count = 10
    max_time: Seconds | None = None
    run_timeout: Seconds = 600
    step_timeout: Seconds = 1800
    allow_removing_tests: Flag = False


class Witness(Section):
    commit: Mode = "required"
    forest: Mode = "required"


class LoopFile(Section):
    name: Word = ""
    goal: Text | None = None
    approach: Text = ""
    modify: Texts
    setup: Text = ""
    run: Text
    evaluate: Evaluate
    judge: Judge = Judge()
    constraints: Constraints = Constraints()
    witness: Witness = Witness()
    exit: Text | None = None

    @field_validator("modify")
    @classmethod
    def _names_a_file(cls, modify: tuple[str, ...]) -> tuple[str, ...]:
        if not modify:
            raise BadValue("it is empty", "List the files that the worker may change.")
        return modify
