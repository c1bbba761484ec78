"""Swarms: batches of tasks, and how far each has come."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from textwrap import indent

from sqlmodel import col, func, select

from gastown._core.console.durations import rfc3339
from gastown._core.console.quoting import agents_words, title_of
from gastown._core.console.text import one_line
from gastown._core.errors import NotFound
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import GIVEN_UP, Task, TaskStatus
from gastown._core.store.tables.queue import Awaited, MergeRequest, RequestStatus, Swarm
from gastown.api._records import MemberInfo, SwarmInfo
from polecat._state.order import chains_from
from polecat._state.requests import marks_of, requests_of
from polecat._state.tasks import task_json


class Outcome(StrEnum):
    MERGED = "merged"
    ANSWERED = "answered"
    HELD = "held"
    """The task cannot go on until the person acts."""
    FAILED = "failed"
    CANCELLED = "cancelled"
    REVERTED = "reverted"
    OPEN = "open"


_OUTCOMES: dict[str, Outcome] = {
    TaskStatus.MERGED: Outcome.MERGED,
    TaskStatus.ANSWERED: Outcome.ANSWERED,
    TaskStatus.BLOCKED: Outcome.HELD,
    TaskStatus.FAILED: Outcome.FAILED,
    TaskStatus.CANCELLED: Outcome.CANCELLED,
    TaskStatus.REVERTED: Outcome.REVERTED,
}


@dataclass(frozen=True)
class Member:
    """One task of a swarm, with its outcome so far."""

    task: Task
    outcome: Outcome
    why: str

    def in_words(self) -> str:
        task, is_answer = self.task, self.outcome == Outcome.ANSWERED
        words = agents_words(
            task.summary, is_answer=is_answer, width=76, most_rows=4, rest=f"gt task show {task.id}"
        )
        below = "\n".join(filter(None, (one_line(self.why, 200), words)))
        return f"  {task.id}  {title_of(task.text, 60)}\n{indent(below, '    ')}".rstrip()

    def as_json(self) -> MemberInfo:
        return MemberInfo(**task_json(self.task), outcome=self.outcome)


@dataclass(frozen=True)
class Tally:
    """A swarm with the outcome of each of its tasks."""

    swarm: Swarm
    members: Sequence[Member]

    def having(self, outcome: Outcome) -> list[Member]:
        return [member for member in self.members if member.outcome == outcome]

    @property
    def completed(self) -> int:
        return len(self.members) - len(self.having(Outcome.OPEN))

    def summary(self) -> str:
        counts = ((len(self.having(outcome)), outcome) for outcome in Outcome)
        return ", ".join(f"{count} {outcome}" for count, outcome in counts if count)

    def listing(self) -> str:
        parts = []
        for outcome in Outcome:
            lines = [member.in_words() for member in self.having(outcome)]
            parts += [f"{outcome.title()}:", *lines] if lines else []
        return "\n".join(parts)

    def as_json(self) -> SwarmInfo:
        return {
            "id": self.swarm.id,
            "name": self.swarm.name,
            "rig": self.swarm.rig,
            "completed": self.completed,
            "total": len(self.members),
            "merged": len(self.having(Outcome.MERGED)),
            "answered": len(self.having(Outcome.ANSWERED)),
            "held": len(self.having(Outcome.HELD)),
            "failed": len(self.having(Outcome.FAILED)),
            "cancelled": len(self.having(Outcome.CANCELLED)),
            "reverted": len(self.having(Outcome.REVERTED)),
            "open": len(self.having(Outcome.OPEN)),
            "created_at": rfc3339(self.swarm.created_at),
            "completed_at": rfc3339(self.swarm.completed_at),
            "tasks": [member.as_json() for member in self.members],
        }


def find_swarm(db: Db, wanted: str) -> Swarm:
    """Find a swarm by its id, or the latest swarm with that name."""
    for column in (Swarm.id, Swarm.name):
        query = select(Swarm).where(func.lower(column) == func.lower(wanted.strip()))
        if swarm := db.exec(query.order_by(col(Swarm.created_at).desc())).first():
            return swarm
    raise NotFound(f"there is no swarm '{wanted}'", "`gt swarm list` shows them.")


def tally(db: Db, swarm: Swarm) -> Tally:
    tasks = db.exec(select(Task).where(Task.swarm_id == swarm.id).order_by("created_at")).all()
    return Tally(swarm, [member_of(db, task) for task in tasks])


def member_of(db: Db, task: Task) -> Member:
    outcome, why = _OUTCOMES.get(task.status, Outcome.OPEN), task.reason
    if task.status == TaskStatus.ANSWERED:
        why = ""
    elif task.status in (TaskStatus.SUBMITTED, TaskStatus.MERGED):
        for request in requests_of(db, task.id):
            if request.status == RequestStatus.HELD:
                outcome = Outcome.OPEN if _goes_on_alone(db, request) else Outcome.HELD
                why = f"{request.id}: {request.reason}"
            elif request.status == RequestStatus.MERGED:
                why = ", ".join(marks_of(request))
    elif task.status == TaskStatus.QUEUED and (obstacle := _stopped_dependency(db, task)):
        outcome, why = Outcome.HELD, f"it comes after {obstacle}"
    return Member(task, outcome, why)


def _goes_on_alone(db: Db, request: MergeRequest) -> bool:
    """A review may take days, which only those who have asked for the merge will want to wait."""
    if request.waits_for == Awaited.REVIEW:
        return last_good_settings(db.town, request.rig)[0].forge.auto_merge
    return not request.needs_person


def _stopped_dependency(db: Db, task: Task) -> str:
    """Name a task that this one waits for, however indirectly, and that needs the person."""
    for *_, before in chains_from(db, [task]):
        if before.status in (*GIVEN_UP, TaskStatus.BLOCKED):
            return f"{before.id}, which is {before.status}"
        if before.status == TaskStatus.SUBMITTED and member_of(db, before).outcome == Outcome.HELD:
            return f"{before.id}, which is held"
    return ""
