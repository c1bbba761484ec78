"""Turns a loop file into a `Definition`. Every fault in it is found before anything runs."""

import re
import shutil
from dataclasses import dataclass, replace

from gastown._core.errors import GtError
from refinery._loop.definition.default_rules import default_rules
from refinery._loop.definition.document import Document
from refinery._loop.definition.rules import Rule, parse_rule
from refinery._loop.definition.schema import LoopFile
from refinery._loop.definition.yaml_nodes import BadValue, read_yaml
from refinery._loop.measure.metrics import Metric

AUTO = "auto"
JUDGMENTS = ("keep", "refine", "discard")

_SHELL_WORDS = ("cd", "for", "if", "while", "set", "export", "exec", "exit", "time", ".", ":")
_PROSE_WORDS = frozenset({"the", "a", "an", "it", "each", "every", "this", "my", "of", "and"})


@dataclass(frozen=True)
class Definition:
    name: str
    goal: str
    approach: str
    """An agent may have written it, so the verifier never sees it."""
    modify: tuple[str, ...]
    setup: str
    run: str
    """A command, `auto` for the project's tests, or "" if the loop has an instruction instead."""
    instruction: str
    metrics: tuple[Metric, ...]
    criteria: tuple[str, ...]
    confirm: bool
    judge: dict[str, Rule]
    """The rule for each judgment, in the order in which they are tried."""
    exit: Rule | None
    preserve: tuple[str, ...]
    max_iterations: int
    max_time: float | None
    run_timeout: float
    step_timeout: float
    allow_removing_tests: bool
    verify_commit: str
    verify_forest: str


def parse_definition(text: str, source: str, *, stored: bool = False) -> Definition:
    """Raise GtError, naming `source` and the line, for the first fault in the file.

    A `stored` file belongs to a loop that has started, maybe under a gt that refused less.
    """
    document = Document(read_yaml(text, source), source).unwrapped()
    file = document.validate()
    metrics, limits = _metrics(document, file), file.constraints
    run = AUTO if file.run.lower().rstrip(".") == AUTO else file.run
    instruction = "" if metrics or run == AUTO or is_command(run) else run
    goal = file.name if file.goal is None else file.goal
    rules = _rules(document, file, has_command=not instruction, stored=stored)
    return Definition(
        name=file.name or goal or "loop",
        # The verifier takes this for the person's words, so no default rule may stand in.
        goal=goal or instruction or file.exit or text.strip(),
        approach=file.approach,
        modify=file.modify,
        setup=file.setup,
        run="" if instruction else run,
        instruction=instruction,
        metrics=metrics,
        criteria=file.evaluate.criteria,
        confirm=file.evaluate.require_user_confirmation,
        judge={key: rules[key] for key in JUDGMENTS if key in rules},
        exit=rules.get("exit"),
        preserve=limits.preserve,
        max_iterations=limits.max_iterations,
        max_time=limits.max_time,
        run_timeout=limits.run_timeout,
        step_timeout=limits.step_timeout,
        allow_removing_tests=limits.allow_removing_tests,
        verify_commit=file.witness.commit,
        verify_forest=file.witness.forest,
    )


def is_command(text: str) -> bool:
    """Tell a command (`make html`) from an instruction to the worker ("make it shorter")."""
    first, *rest = text.split() or [""]
    if _PROSE_WORDS & set(rest) and re.fullmatch(r"[\w\s,.']+", text):
        return False
    if re.match(r"\w+=|[($]|[\w.~-]*/", first) or first in _SHELL_WORDS:
        return True
    return first == first.lower() and shutil.which(first) is not None


def _metrics(document: Document, file: LoopFile) -> tuple[Metric, ...]:
    metrics: dict[str, Metric] = {}
    for index, entry in enumerate(file.evaluate.metrics):
        if entry.name in metrics:
            fault = BadValue(f"the name '{entry.name}' is taken", "Choose another.")
            raise document.error(("evaluate", "metrics", index), fault)
        metrics[entry.name] = Metric(entry.name, entry.pattern or "", entry.noisy)
    return tuple(metrics.values())


def _rules(
    document: Document, file: LoopFile, *, has_command: bool, stored: bool
) -> dict[str, Rule]:
    """The judge's rules and the exit rule by key, with defaults for those that are not given."""
    names = [metric.name for metric in file.evaluate.metrics]
    percentages = [each.name for each in file.evaluate.metrics if "%" in (each.pattern or "")]
    given = file.judge.model_dump() | {"exit": file.exit}
    written = {key: text for key, text in given.items() if text is not None}
    rules = default_rules(names, file.evaluate.criteria, written)
    if written.keys() & set(JUDGMENTS):
        rules.pop("discard", None)
    for key, text in written.items():
        location = [key] if key == "exit" else ["judge", key]
        try:
            rules[key] = parse_rule(text, names, percentages)
        except GtError as error:
            if not stored:
                raise document.error(location, BadValue(error.message, error.hint)) from error
            # Earlier versions read a percentage as its bare number.
            rules[key] = replace(parse_rule(text.replace("%", ""), names), text=text)
        if rules[key].about_tests and not has_command and stored:
            rules[key] = Rule(text)
        elif rules[key].about_tests and not has_command:
            cause = f"'{text}' needs tests, and `run` is no command"
            raise document.error(location, BadValue(cause, "Give `run` the test command."))
        if not has_command:
            rules[key] = replace(rules[key], requires=None)
    return rules
