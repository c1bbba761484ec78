"""A loop's whole state. It is stored after each step, so that a killed loop can resume."""

from dataclasses import dataclass, field
from enum import StrEnum

from polecat._agents.interface import Tokens
from refinery._loop.definition.scope import Scope
from refinery._loop.escalation import Escalation, Trouble
from refinery._loop.measure.metrics import Measurement
from refinery._loop.workers.replies import Reply

VERSION = 1


class Step(StrEnum):
    APPROVE = "approve"
    BASELINE = "baseline"
    BEGIN = "begin"
    WORK = "work"
    CONTEXT = "context"
    MEASURE = "measure"
    JUDGE = "judge"
    REVIEW = "self-review"
    CONFIRM = "confirm"
    GATES = "gates"
    WARNING = "warning"
    COMMIT = "commit"
    CONCLUDE = "conclude"
    STUCK = "stuck"
    EXIT = "exit"
    FOREST = "final-check"
    BLOCKED = "blocked"
    RECORD = "record"
    FINISHED = "finished"


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    choices: tuple[str, ...]
    """Each choice starts with the word to type. The person fills in any capitals after it."""
    free_text: bool = False
    """Whether any other words are an answer too."""


@dataclass(frozen=True)
class Entry:
    """A line of the journal."""

    at: float
    iteration: int
    kind: str
    text: str
    detail: str = ""
    metrics: dict[str, float] = field(default_factory=dict)


@dataclass
class Round:
    """The round in progress."""

    reply: Reply | None = None
    measured: Measurement | None = None
    against: Measurement | None = None
    """The kept version, if it was measured again in turns with the draft."""
    noise: str = ""
    """What those runs showed, in words."""
    changes: int | None = None
    verdict: str = ""
    reason: str = ""
    detail: str = ""
    troubles: list[Trouble] = field(default_factory=list)
    provisional: bool = False
    reviewed: bool = False
    supplied: list[str] = field(default_factory=list)
    """Files that the worker asked for."""
    asked: int = 0
    warning: str = ""
    verification: str = ""


@dataclass
class Setup:
    """What is fixed when the loop is made. It is copied here, where a worker cannot edit it."""

    checkout: str
    source: str
    definition: str
    branch: str
    worktree: str
    start: str
    job_id: str
    agent: str = ""
    agent_command: str = ""
    comparator_command: str = ""
    one_shot: bool = False
    run: str = ""
    prepare: str = ""
    discipline: list[str] = field(default_factory=list)
    memory: str = ""
    detach: bool = False
    submit: bool = False
    town: str = ""
    """The town that last listed it, which need not be that of whoever stops it."""


@dataclass
class State:
    id: str
    created_at: float
    setup: Setup
    scope: Scope
    turns: list[str]
    """The person's own words."""
    head: str
    """The last kept commit. The branch follows it."""
    draft: str
    """The tree being worked on: that of `head`, plus edits that are not yet kept."""
    max_iterations: int
    max_time: float | None
    version: int = VERSION
    step: Step = Step.APPROVE
    ending: str = ""
    """The result that the loop will have once its last steps are done."""
    result: str = ""
    question: Question | None = None
    answers: dict[str, str] = field(default_factory=dict)
    error: str = ""
    spent: float = 0.0
    iterations: int = 0
    kept: int = 0
    discarded: int = 0
    refined: int = 0
    unverified: int = 0
    baseline: Measurement = field(default_factory=Measurement)
    previous: Measurement = field(default_factory=Measurement)
    before_previous: Measurement = field(default_factory=Measurement)
    repeated: list[str] = field(default_factory=list)
    """The metrics that have been run more than once, to tell whether they vary."""
    noisy: list[str] = field(default_factory=list)
    """The metrics that vary from run to run."""
    rechecked: list[str] = field(default_factory=list)
    """The timings that repeated even when both versions were run several more times."""
    checks: list[str] = field(default_factory=list)
    installed: list[str] | None = None
    """Untracked paths that set-up and the baseline made, once they have run."""
    byproducts: list[str] = field(default_factory=list)
    """Files that `run` writes and the project does not ignore."""
    round: Round = field(default_factory=Round)
    level: int = 0
    seen: list[Trouble] = field(default_factory=list)
    target: str = ""
    """What the next worker has to fix."""
    escalations: list[Escalation] = field(default_factory=list)
    exit_tried: str = ""
    """The last commit of which it was asked whether it meets an exit that is written in words."""
    exit_held: bool = False
    stopped: bool = False
    blocked_by: str = ""
    repairing: bool = False
    """The final check blocked, and rounds now mend the whole change."""
    missing: list[str] = field(default_factory=list)
    """What the final check last found still to do. Rounds then go on although the exit holds."""
    final_check: str = ""
    outage_since: float | None = None
    """When a model first failed to answer in this step."""
    waits_for: str = ""
    waits_until: float | None = None
    tokens: Tokens | None = None
    request: str = ""
    """The merge request that `--submit` made."""
    not_submitted: str = ""
    """Why `--submit` made none."""
    tick: str = ""
    """The commit on top of `head` that ticks progress.md."""
    published: str = ""
    """Where the loop last put its branch."""
    lessons: list[str] = field(default_factory=list)
    overcome: list[str] = field(default_factory=list)
    """The lessons of the troubles that a later round got past."""
    journal: list[Entry] = field(default_factory=list)

    @property
    def compared_with(self) -> Measurement:
        """The kept version's measurement, as this round's is compared with it."""
        return self.round.against or self.previous
