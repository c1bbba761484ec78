"""A loop's state as the plain data that its operations return."""

from dataclasses import asdict

from gastown._core.console.durations import rfc3339
from gastown.api._areas.loops import (
    JournalEntry,
    LessonOffer,
    LoopDetails,
    LoopInfo,
    QuestionInfo,
    SpreadInfo,
)
from refinery._loop.answers import choices_of
from refinery._loop.measure.metrics import describe, describe_spread, show
from refinery._loop.state import Entry, Question, State, Step
from refinery._loop.store import Store


def loop_info(state: State, *, running: bool) -> LoopInfo:
    return LoopInfo(
        id=state.id,
        branch=state.setup.branch,
        iterations=state.iterations,
        kept=state.kept,
        discarded=state.discarded,
        refined=state.refined,
        escalations=[
            asdict(each) | {"level": each.label, "root_cause": each.root_cause}
            for each in state.escalations
        ],
        result="paused" if state.question else state.result or None,
        status=_status(state, running),
        step=state.step,
        question=_question_info(state.question) if state.question else None,
        error=state.error or None,
        unverified=state.unverified,
        final_check=state.final_check or None,
        metrics=_metric_history(state),
        base=state.setup.start,
        commit=state.tick or state.head,
        worktree=None if state.step is Step.FINISHED else state.setup.worktree,
        started_at=rfc3339(state.created_at),
        lessons=state.lessons,
        detached=state.setup.detach,
        waits_for=state.waits_for if running and state.waits_for else None,
        waits_until=rfc3339(state.waits_until) if running else None,
        missing=state.missing,
        request=state.request or None,
        tokens=state.tokens.total if state.tokens else None,
        spread={
            name: SpreadInfo(low=each.low, high=each.high, runs=each.runs)
            for name, each in state.previous.spread.items()
        },
    )


def loop_details(
    store: Store, state: State, offers: list[LessonOffer], *, running: bool
) -> LoopDetails:
    info = loop_info(state, running=running)
    return LoopDetails(
        loop=info,
        journal=list(map(_journal_entry, state.journal)),
        offers=offers,
        checkout=str(store.checkout),
        running=running,
        seconds_spent=state.spent,
        stopped=state.stopped,
        has_commits=state.head != state.setup.start,
        verification=state.round.verification,
        metric_history={
            name: " -> ".join([*map(show, values[:-1]), _latest(state, name, values[-1])])
            for name, values in info["metrics"].items()
        },
        not_submitted=state.not_submitted,
        progress=progress_line(state),
        choices=choices_of(state.question) if state.question else "",
    )


def progress_line(state: State) -> str:
    metrics = describe(state.round.measured or state.previous, state.baseline)
    parts = (state.id, f"round {state.iterations}/{state.max_iterations}", state.step, metrics)
    return " · ".join(filter(None, parts))


def _status(state: State, running: bool) -> str:
    if state.step is Step.FINISHED:
        return "finished"
    return "paused" if state.question else "running" if running else "interrupted"


def _metric_history(state: State) -> dict[str, list[float | None]]:
    """List each metric's value at the baseline and at every keep."""
    points = [entry.metrics for entry in state.journal if entry.kind in ("baseline", "keep")]
    names = dict.fromkeys(name for point in points for name in point)
    return {name: [point.get(name) for point in points] for name in names}


def _latest(state: State, name: str, value: float | None) -> str:
    is_current = state.previous.values.get(name) == value
    return describe_spread(state.previous, name) if is_current else show(value)


def _question_info(question: Question) -> QuestionInfo:
    return QuestionInfo(
        key=question.key,
        text=question.text,
        choices=list(question.choices),
        free_text=question.free_text,
    )


def _journal_entry(entry: Entry) -> JournalEntry:
    return JournalEntry(
        at=rfc3339(entry.at),
        iteration=entry.iteration,
        kind=entry.kind,
        text=entry.text,
        detail=entry.detail,
        metrics=entry.metrics,
    )
