"""Decides how hard the next round should try, from what went wrong in this one. It does no I/O."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from refinery._loop.measure.metrics import Measurement

PERSON = 4
"""The level above L3, at which the loop asks the person."""

_NO_DEPENDENCY = re.compile(
    r"No module named \S+|Cannot find (?:module|package) \S+|\S+: (?:command )?not found$"
    r"|no required module provides package \S+|can't find crate for \S+",
    re.MULTILINE,
)
_NO_FILE = re.compile(r"(?im)^.{0,200}no such file or directory.{0,200}")


class Trigger(StrEnum):
    SURPRISE = "surprise"
    REPEATED_ERROR = "repeated error"
    MISSING_REFERENCE = "missing reference"
    UNCLEAR_SCOPE = "unclear scope"
    CONFLICT = "conflict"


@dataclass(frozen=True)
class Trouble:
    cause: str
    trigger: Trigger | None = None
    """None for an ordinary discard or refine, which matters only if it comes again."""
    level: int = 1
    same_as: str = ""
    """Troubles with the same value here count as one. If it is empty, their causes are compared."""
    lesson: str = ""
    """What it shows about the project, if anything, that a later loop could use."""

    @property
    def signature(self) -> str:
        return self.same_as or self.cause


@dataclass
class Escalation:
    iteration: int
    level: int
    trigger: Trigger
    cause: str
    action: str
    tip: str
    resolved: bool = False

    @property
    def root_cause(self) -> str:
        """The cause, which stays the same while the levels that did not help go by."""
        return self.cause.removeprefix(_did_not_help(2)).removeprefix(_did_not_help(3))

    @property
    def label(self) -> str:
        return "person" if self.level == PERSON else f"L{self.level}"


_ACTIONS = {
    1: "check the impact, then go on",
    2: "start a fresh worker for deep analysis",
    3: "run workers in parallel on separate files, then check for conflicts",
    PERSON: "ask the person",
}
_TIPS = {
    Trigger.SURPRISE: "Find out why the result was unexpected before building on it.",
    Trigger.REPEATED_ERROR: "The same failure twice points to a wrong assumption, not a slip.",
    Trigger.MISSING_REFERENCE: "The worktree has only committed files: see --include-dirty, setup.",
    Trigger.UNCLEAR_SCOPE: "List in `modify` every file that the goal needs.",
    Trigger.CONFLICT: "If the rule or the plan is wrong, change it where it is written.",
}


def escalation(iteration: int, level: int, trigger: Trigger, cause: str) -> Escalation:
    return Escalation(iteration, level, trigger, cause, _ACTIONS[level], _TIPS[trigger])


def escalate(
    troubles: Sequence[Trouble], *, iteration: int, level: int, seen: Collection[Trouble]
) -> Escalation | None:
    """Choose the escalation, if any, after a round that ran at `level` and kept nothing.

    `seen` holds the troubles of the earlier rounds since the last keep.
    """
    signatures = {trouble.signature for trouble in seen}
    surprised = any(trouble.trigger is Trigger.SURPRISE for trouble in seen)
    options = []
    for trouble in troubles:
        if trouble.signature in signatures:
            options.append((max(2, trouble.level), Trigger.REPEATED_ERROR, trouble.cause))
        elif trouble.trigger:
            least = 2 if surprised and trouble.trigger is Trigger.SURPRISE else 1
            options.append((max(least, trouble.level), trouble.trigger, trouble.cause))
    if not options:
        return None
    wanted, trigger, cause = max(options, key=lambda option: option[0])
    if level >= 2:
        wanted, cause = max(wanted, level + 1), _did_not_help(level) + cause
    return escalation(iteration, wanted, trigger, cause)


def _did_not_help(level: int) -> str:
    return f"L{level} did not help: "


def lacking(before: Measurement, now: Measurement) -> Trouble | None:
    """Find a dependency or a file that a failing run misses, and the run before it did not."""
    for pattern, level, what in ((_NO_DEPENDENCY, 2, "dependency"), (_NO_FILE, 1, "file")):
        found = None if now.ok else pattern.search(now.output)
        if found and found[0] not in before.output:
            cause = f"a {what} is missing: {found[0].strip()}"
            lesson = (
                f"The project's environment lacks this: {found[0].strip()}" if level > 1 else ""
            )
            return Trouble(cause, Trigger.MISSING_REFERENCE, level, lesson=lesson)
    return None
