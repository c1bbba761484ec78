"""Decides the next step for a pull request. Nothing here does I/O."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from gastown._core.console.durations import roughly
from gastown._core.console.text import one_line, plural
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import Awaited, MergeRequest
from refinery._forge.records import Check, CheckState, Comment, Pull, PullState, Review

_POLLS_FOR_CHECKS_TO_START, _POLLS_FOR_A_MERGE = 4, 20
_LONGEST_CI, _LONGEST_LAG = 6 * 3600.0, 1800.0
_CHECKS_NAMED = 3


@dataclass(frozen=True)
class Case:
    """What is on record."""

    pull: PullRequest
    request: MergeRequest
    """The latest one that was pushed to it."""
    is_given_up: bool = False
    below: PullRequest | None = None
    """The one that it is stacked on."""
    has_lost_its_base: bool = False


@dataclass(frozen=True)
class Seen:
    """What the forge and git say."""

    pull: Pull
    tip: str | None = None
    """The commit of its branch according to git, or None if that is gone."""
    checks: Sequence[Check] = ()
    """Those of `pull.head_commit`."""
    comments: Sequence[Comment] = ()
    asks: Sequence[Comment] = ()
    """The comments in which someone who is obeyed asks for something."""
    conflicts: Sequence[str] = ()
    """The files in which it conflicts with its target."""
    on_target: Mapping[str, CheckState] = field(default_factory=dict)
    """The target's own checks by name. They are read only if one here has failed."""


@dataclass(frozen=True)
class Feedback:
    """What an agent has yet to hear of."""

    head: str
    checks: Sequence[Check] = ()
    asks: Sequence[Comment] = ()
    conflicts: Sequence[str] = ()

    @property
    def keys(self) -> list[str]:
        keys = [*(check_key(self.head, c) for c in self.checks), *map(comment_key, self.asks)]
        return keys + [conflict_key(self.head)] * bool(self.conflicts)

    @property
    def summary(self) -> str:
        parts = (
            self.checks and f"fails {_named(self.checks)}",
            self.asks and f"has {plural(len(self.asks), 'comment')} to deal with",
            self.conflicts and "conflicts with its target",
        )
        return " and ".join(str(part) for part in parts if part)


class Action(StrEnum):
    WAIT = "wait"
    TELL = "tell"
    REWORK = "rework"
    ANSWER = "answer"
    RETARGET = "retarget"
    GATE = "gate"
    """Put what others have pushed through the gates."""
    MERGE = "merge"
    CLOSE = "close"
    END = "end"


@dataclass(frozen=True)
class Decision:
    action: Action
    why: str = ""
    """It follows the words "its pull request"."""
    waits_for: Awaited | None = None
    command: str = ""
    is_targets_fault: bool = False
    """The pull requests of a red target share one alert."""


def check_key(head: str, check: Check) -> str:
    return f"check:{head}:{check.id}"


def comment_key(comment: Comment) -> str:
    return f"comment:{comment.id}"


def conflict_key(head: str) -> str:
    return f"conflict:{head}"


def failed_checks(seen: Seen) -> list[Check]:
    return [check for check in seen.checks if check.state == CheckState.FAILED]


def checks_in_a_word(checks: Sequence[Check]) -> str:
    states = {check.state for check in checks}
    gravest_first = CheckState.FAILED, CheckState.PENDING, CheckState.PASSED, CheckState.SKIPPED
    return next((state.value for state in gravest_first if state in states), "none")


def feedback_in(seen: Seen, pull: PullRequest) -> Feedback:
    head, handled = seen.pull.head_commit, set(pull.handled)
    blameless = (CheckState.FAILED, CheckState.PENDING)
    checks = [c for c in failed_checks(seen) if seen.on_target.get(c.name) not in blameless]
    return Feedback(
        head,
        [check for check in checks if check_key(head, check) not in handled],
        [ask for ask in seen.asks if comment_key(ask) not in handled],
        () if conflict_key(head) in handled else seen.conflicts,
    )


def decide(
    case: Case,
    seen: Seen,
    settings: ForgeSettings,
    now: float,
    *,
    news_at: float,
    refused_at: float | None = None,
) -> Decision:
    """`news_at` is when the feedback last changed, and `refused_at` when a merge first failed."""
    pull, request = case.pull, case.request
    if seen.pull.state != PullState.OPEN:
        return Decision(Action.END)
    if pull.replies:
        return Decision(Action.ANSWER)
    if case.is_given_up:
        return Decision(Action.CLOSE)
    if request.target != pull.base:
        return Decision(Action.RETARGET)
    if not request.waits_for:  # An agent or the queue has it.
        return Decision(Action.WAIT)
    if astray := _if_astray(case, seen, now):
        return astray
    feedback = feedback_in(seen, pull)
    if not feedback.keys:
        return _with_nothing_to_mend(case, seen, settings, now) or _when_green(
            case, seen, settings, now if refused_at is None else refused_at, now
        )
    if not request.task_id:
        return _tell(case, f"{feedback.summary}, and has no task for an agent to take up")
    if pull.rounds >= settings.max_rounds:
        spent = f"after {plural(pull.rounds, 'rework')}, the most that forge.max_rounds allows"
        return _tell(case, f"{feedback.summary} {spent}", f"gt mq retry {request.id}")
    if 0 <= now - news_at < settings.poll_interval:  # More may be on its way.
        return _wait(Awaited.FORGE, f"{feedback.summary}, and a rework is about to start")
    return Decision(Action.REWORK, feedback.summary)


def _if_astray(case: Case, seen: Seen, now: float) -> Decision | None:
    """Return what to do if the forge is not speaking of this branch and this target."""
    pull = case.pull
    if case.has_lost_its_base:
        return _tell_of_lost_base(case)
    if seen.pull.base != pull.base:
        return _tell(case, f"was moved to {one_line(seen.pull.base)}, which is not its target")
    if seen.tip is None:
        return _tell(case, "has lost its branch", f"gt mq retry {case.request.id}")
    if seen.tip == seen.pull.head_commit:
        return None
    if now - pull.head_since > _LONGEST_LAG:
        return _tell(case, f"does not show the latest commit of {pull.branch}")
    return _wait(Awaited.FORGE, "waits for the forge to show its latest commit")


def _with_nothing_to_mend(
    case: Case, seen: Seen, settings: ForgeSettings, now: float
) -> Decision | None:
    """Return why it cannot merge though no agent is to act, or None if the checks are no reason."""
    age, failed = now - case.pull.head_since, failed_checks(seen)
    send_back = f'gt mq reject {case.request.id} --rework -m "WHAT TO DO"'
    if seen.conflicts:
        return _tell(case, "conflicts with its target, and its agent changed nothing", send_back)
    if shared := [c for c in failed if seen.on_target.get(c.name) == CheckState.FAILED]:
        why = f"fails {_named(shared)}, as {case.pull.base} itself does"
        task = f"Make CI pass on {case.pull.base}"
        sling = shlex.join(["gt", "sling", task, case.pull.rig, "--target", case.pull.base])
        return Decision(Action.TELL, why, Awaited.PERSON, sling, is_targets_fault=True)
    if left := [c for c in failed if check_key(seen.pull.head_commit, c) in case.pull.handled]:
        return _tell(case, f"fails {_named(left)}, and its agent changed nothing", send_back)
    if running := failed or [c for c in seen.checks if c.state == CheckState.PENDING]:
        if age > _LONGEST_CI:
            return _tell(case, f"has waited over {roughly(_LONGEST_CI)} for {_named(running)}")
        return _wait(Awaited.CI, f"waits for CI on {case.pull.base}" if failed else "waits for CI")
    has_passed = checks_in_a_word(seen.checks) == CheckState.PASSED
    if not has_passed and age < _POLLS_FOR_CHECKS_TO_START * settings.poll_interval:
        return _wait(Awaited.CI, "waits for CI to start")
    # A quick check can pass before a slower one has even been announced.
    if settings.auto_merge and 0 <= age < settings.poll_interval:
        return _wait(Awaited.CI, "waits in case more checks start")
    return None


def _when_green(
    case: Case, seen: Seen, settings: ForgeSettings, refused_at: float, now: float
) -> Decision:
    if seen.pull.is_draft:
        return _tell(case, "is a draft, for you to mark as ready")
    if seen.pull.review in (Review.AWAITED, Review.CHANGES_REQUESTED):
        return _wait(Awaited.REVIEW, "waits for a review")
    if case.below:  # A merge now would only add it to that one.
        return _wait(Awaited.FORGE, f"waits for {case.below.url} to merge")
    if not settings.auto_merge:
        return _tell(case, "is ready for you to merge")
    if seen.tip != case.request.commit:
        return Decision(Action.GATE)
    # The rest says where it stands if the forge refuses.
    if now - refused_at > _POLLS_FOR_A_MERGE * settings.poll_interval:
        why = "is ready, but the forge's rules do not let it merge"
        return Decision(Action.MERGE, why, Awaited.PERSON, f"gt mq status {case.request.id}")
    if seen.pull.review == Review.NONE:
        return Decision(Action.MERGE, "waits for a review", Awaited.REVIEW)
    return Decision(Action.MERGE, "waits for the forge to allow its merge", Awaited.FORGE)


def _wait(awaited: Awaited, why: str) -> Decision:
    return Decision(Action.WAIT, why, awaited)


def _tell(case: Case, why: str, command: str = "") -> Decision:
    return Decision(Action.TELL, why, Awaited.PERSON, command or f"gt mq status {case.request.id}")


def _tell_of_lost_base(case: Case) -> Decision:
    if below := case.below:
        why = f"builds on {below.url}, which was closed or given up"
        return _tell(case, why, f"gt mq retry {below.request_id}")
    return _tell(case, "builds on work that was given up", f"gt task cancel {case.request.task_id}")


def _named(checks: Sequence[Check]) -> str:
    names = ", ".join(f'"{one_line(check.name, 40)}"' for check in checks[:_CHECKS_NAMED])
    more = f" and {len(checks) - _CHECKS_NAMED} more" if len(checks) > _CHECKS_NAMED else ""
    return f"the check{'s' * (len(checks) > 1)} {names}{more}"
