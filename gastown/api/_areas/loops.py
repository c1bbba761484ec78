"""Loops, which improve a change round by round. They work in any git checkout, town or not.

A loop tells the caller's listener of each step, and asks it its questions. With nobody there to
answer, the loop pauses. Wherever a loop's name is left out, the latest one is meant.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

from gastown.api._operation import Operation

TEMPLATES: Sequence[str] = ("dev", "writing")
MOST_APPROACHES = 20
PROGRESS = "progress.md"
"""The file that holds a project's milestones."""


class InitLoop(Operation[str]):
    """Write a loop file, or with `milestones` a project's plan, and return the file's name.

    The listener is asked for whatever is not given here, and then to approve the text.
    """

    file: str | None = None
    template: str | None = None
    goal: str = ""
    modify: str = ""
    run: str = ""
    brainstorm: int | None = None
    """Have an agent suggest this many approaches to choose from."""
    milestones: bool = False
    agent: str = ""
    agent_command: str = ""
    yes: bool = False
    """Take every suggested answer, and approve."""
    force: bool = False


class QuestionInfo(TypedDict):
    key: str
    text: str
    choices: list[str]
    free_text: bool


class SpreadInfo(TypedDict):
    low: float
    high: float
    runs: int


class LoopInfo(TypedDict):
    id: str
    branch: str
    iterations: int
    kept: int
    discarded: int
    refined: int
    escalations: list[dict[str, Any]]
    result: str | None
    status: str
    step: str
    question: QuestionInfo | None
    error: str | None
    unverified: int
    final_check: str | None
    metrics: dict[str, list[float | None]]
    base: str
    commit: str
    worktree: str | None
    started_at: str
    lessons: list[str]
    detached: bool
    waits_for: str | None
    """The usage limit or the outage that it is waiting out."""
    waits_until: str | None
    missing: list[str]
    """What the check of the whole goal found still to do."""
    request: str | None
    """The merge request that it queued."""
    tokens: int | None
    spread: dict[str, SpreadInfo]
    """What the runs of the last kept version gave, for each noisy metric."""


class JournalEntry(TypedDict):
    at: str
    iteration: int
    kind: str
    text: str
    detail: str
    metrics: dict[str, float]


class LessonOffer(TypedDict):
    """A lesson that a finished loop would pass on to later ones, if the person confirms it."""

    lesson: str
    everywhere: bool
    """It has come up before, so it is offered for all projects."""
    saved_in: str | None


class LoopDetails(TypedDict):
    loop: LoopInfo
    journal: list[JournalEntry]
    offers: list[LessonOffer]
    checkout: str
    running: bool
    seconds_spent: float
    stopped: bool
    """The person ended it early."""
    has_commits: bool
    verification: str
    """What the verifier said in the latest round."""
    metric_history: dict[str, str]
    """Each metric's values in words, such as `120 -> 80`."""
    not_submitted: str
    """Why it queued no request, if it was to."""
    progress: str
    """One line with its round, its step and its metrics."""
    choices: str
    """The answers that its question takes."""


class RunLoop(Operation[LoopDetails]):
    """Start a loop from a loop file or one small `task`, and run it until it ends or pauses."""

    file: str | None = None
    task: str | None = None
    agent: str = ""
    agent_command: str = ""
    comparator_command: str = ""
    base: str | None = None
    include_dirty: bool = False
    yes: bool = False
    """Approve the definition, and nothing else."""
    detach: bool = False
    """Return once it has started, and have the town keep it running."""
    submit: bool = False
    """Queue its branch for merging when it ends."""


class ResumeLoop(Operation[LoopDetails]):
    """Go on with a loop that was paused or killed, or give a finished one more `iterations`."""

    name: str | None = None
    answer: str | None = None
    iterations: int | None = None
    agent: str = ""
    agent_command: str = ""
    comparator_command: str = ""
    yes: bool = False
    detach: bool | None = None
    """None goes on as it ran before. So does None for `submit`."""
    submit: bool | None = None


class StopLoop(Operation[LoopDetails]):
    """End a loop's process and workers, and take it off the town's list. It can be resumed."""

    name: str | None = None


class ListLoops(Operation[list[LoopInfo]], effect="reads_locally"):
    """List the loops of the caller's repository. The one that ran last comes last."""


class LoopStatus(Operation[LoopDetails | None], effect="reads_locally"):
    """Show a loop. Return None if none was named and the repository has none."""

    name: str | None = None


class ShowLoop(Operation[LoopDetails], effect="reads_locally"):
    """Show a loop, which must exist."""

    name: str | None = None


class SaveLessons(Operation[LoopDetails]):
    """Confirm all the lessons that a loop offers, and show the loop."""

    name: str | None = None


class SaveLesson(Operation[str]):
    """Confirm one lesson that a loop has offered, and return the file that it is saved in."""

    name: str
    lesson: str
    everywhere: bool
    checkout: str
    """The loop's checkout. The caller may have been in its worktree, which is gone by now."""
