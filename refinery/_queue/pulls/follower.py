"""Polls the forge for a rig's pull requests, and carries out what `decide` says of each."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gastown._core.console.text import one_line, printable
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import AlertSpec, any_open, set_alert
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.connection import NewerFormat
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import FINAL, TaskStatus
from gastown._core.store.tables.pulls import PullRequest, Stage
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.clock import back_off
from gastown._core.town import Town
from polecat._sandbox.task_files import clear_ended_tasks
from polecat._state.pulls import forge_alert_key, forge_alert_prefix, narrow_key, open_pulls
from polecat._state.requests import task_of
from polecat._state.stacks import has_lost_its_base
from refinery._forge.connect import Connection, connect
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import PullState
from refinery._queue.context import Interrupted
from refinery._queue.environments import environment_of
from refinery._queue.pulls import settle, talk
from refinery._queue.pulls.decide import Action, Case, Seen, decide, feedback_in
from refinery._queue.pulls.describe import gated
from refinery._queue.pulls.faults import (
    red_target_alert,
    report_fault,
    report_red_targets,
    trouble_of,
)
from refinery._queue.pulls.look import Visit, look, unchanged, with_targets_checks

_log = logging.getLogger("gt")
_LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 300.0, 3700.0
_MOST_UNANSWERED = 3
"""After this many pull requests with no answer, it is the forge that is away and not one page."""
_MOST_STEPS = 6


@dataclass
class _Memory:
    """What saves requests to the forge. Losing it only starts a short wait afresh."""

    version: object = None
    seen: Seen | None = None
    news: frozenset[str] = frozenset()
    news_at: float = 0.0
    refused_at: float | None = None
    tried_merge_at: float = 0.0
    red_target: AlertSpec | None = None
    described: str = ""
    """What had passed the gates when the description was last brought up to date."""


class Follower:
    def __init__(self, town: Town, rig: str, clock: Callable[[], float] = time.time) -> None:
        self._town, self._rig, self._clock = town, rig, clock
        self._connection: Connection | None = None
        self._memories: dict[str, _Memory] = {}
        self._settings: object = None
        self._records: object = None
        self._polled_at = self._pause = self._asked_pause = 0.0
        self._failures, self._is_down = 0, False

    def has_work(self, db: Db) -> bool:
        is_following = any(pull.is_followed for pull in open_pulls(db, self._rig))
        return is_following or any_open(self._town, f"{forge_alert_prefix(self._rig)}%")

    def advance(self) -> float | None:
        """Poll if it is time, or a record has changed. Return the seconds until the next poll."""
        town, settings = self._town, last_good_settings(self._town, self._rig)[0]
        with reading(town) as db:
            rig = db.need(Rig, self._rig)
            cases = [_case(db, pull) for pull in open_pulls(db, rig.name) if pull.is_followed]
        if town.is_frozen(rig.name) or rig.parked or town.restored_file.exists():
            return settings.forge.poll_interval if cases else None
        if not cases:
            self._report(cases, None)
            return None
        if (settings.forge, rig.url) != self._settings:
            self._settings, self._connection = (settings.forge, rig.url), None
            self._pause = self._asked_pause = 0.0
        records = [(c.pull.id, c.request.id, c.request.updated_at, c.is_given_up) for c in cases]
        pause = self._pause if records == self._records else self._asked_pause
        if 0 <= (waited := self._clock() - self._polled_at) < pause:
            return pause - waited
        self._records = records
        self._report(cases, self._visit(rig, settings, cases))
        self._polled_at, interval = self._clock(), settings.forge.poll_interval
        self._pause = max(interval, self._asked_pause, self._pause_after_failures(interval))
        return self._pause

    def _visit(self, rig: Rig, settings: Settings, cases: Sequence[Case]) -> GtError | None:
        """Follow each pull request, and return the first fault. One's own fault stops no other."""
        env = environment_of(self._town, _latest(cases))
        self._memories = {c.pull.id: self._memories.get(c.pull.id) or _Memory() for c in cases}
        faults: list[GtError] = []
        self._asked_pause, self._is_down = 0.0, False
        try:
            self._connection = self._connection or connect(self._town, rig, settings.forge, env)
            visit = Visit(self._town, rig, settings, env, self._connection)
            numbers = [int(c.pull.number or 0) for c in cases if c.pull.stage == Stage.OPEN]
            marks = visit.forge.marks(numbers) if numbers else {}
            # When the lowest of a stack merges, the forge may move the next before we do.
            for case in sorted(cases, key=lambda case: case.below is not None):
                if fault := self._try_to_follow(visit, case, marks.get(case.pull.number or 0)):
                    faults.append(fault)
                    if _stops_all(faults):
                        raise fault
            settle.start_stacked(visit)
        except NewerFormat:
            raise
        except GtError as error:
            self._is_down = True
            if isinstance(error, ForgeError):
                self._asked_pause = min(error.wait, _LONGEST_ASKED_PAUSE)
            if trouble_of(error) not in (Trouble.AWAY, Trouble.RATE_LIMIT):
                self._connection = None  # The next try may find another token.
            return error
        return next(iter(faults), None)

    def _try_to_follow(self, visit: Visit, case: Case, mark: str | None) -> GtError | None:
        try:
            if case.below:  # That one may have merged earlier in this pass.
                with reading(self._town) as db:
                    case = _case(db, db.need(PullRequest, case.pull.id))
            for _ in range(_MOST_STEPS):
                if self._town.is_frozen(self._rig) or not self._step(visit, case, mark):
                    break
                with reading(self._town) as db:
                    case = _case(db, db.need(PullRequest, case.pull.id))
                if case.pull.stage != Stage.OPEN:
                    clear_ended_tasks(self._town)
                    break
        except Interrupted:
            return None
        except NewerFormat:
            raise
        except GtError as error:
            if not (case.is_given_up and trouble_of(error) == Trouble.MISSING):
                return error
            talk.stop_following(visit, case, f"{case.pull.url} is gone, and its task has ended")
        except Exception as error:
            _log.exception("cannot follow %s", case.pull.url)
            return GtError(f"{type(error).__name__}: {error}", "The Refinery's log has more.")
        return None

    def _step(self, visit: Visit, case: Case, mark: str | None) -> bool:
        """Take one step. Return True if another may follow at once."""
        if case.pull.stage == Stage.OPENING:
            talk.open_pull(visit, case)
            return True
        if not (case.pull.has_labels or case.is_given_up):
            talk.add_labels(visit, case)
            return True
        memory, now = self._memories[case.pull.id], self._clock()
        case, seen = _recall_or_look(visit, case, mark, memory)
        _describe(visit, case, seen, memory)
        if (news := frozenset(feedback_in(seen, case.pull).keys)) != memory.news:
            memory.news, memory.news_at = news, now
        settings = visit.settings.forge
        decision = decide(
            case, seen, settings, now, news_at=memory.news_at, refused_at=memory.refused_at
        )
        is_red = decision.is_targets_fault
        memory.red_target = red_target_alert(case.pull, decision) if is_red else None
        match decision.action:
            case Action.END:
                settle.end(visit, case, seen)
            case Action.REWORK:
                settle.start_rework(visit, case, seen)
            case Action.GATE:
                settle.gate_again(visit, case)
            case Action.ANSWER:
                talk.post_replies(visit, case)
            case Action.RETARGET:
                talk.retarget(visit, case)
            case Action.CLOSE:
                talk.close_pull(visit, case)
            case Action.MERGE if _merge(visit, case, memory, now):
                memory.seen = None
            case _:
                if decision.waits_for:
                    settle.note_standing(visit, case, seen, decision)
                return False
        return decision.action not in (Action.REWORK, Action.GATE)

    def _pause_after_failures(self, interval: float) -> float:
        return back_off(self._failures, first=interval, ceiling=_LONGEST_PAUSE) * self._is_down

    def _report(self, cases: Sequence[Case], fault: GtError | None) -> None:
        """Keep one alert open for as long as anything fails. One lost answer is not worth one."""
        key, self._failures = forge_alert_key(self._rig), self._failures + 1 if fault else 0
        if not (fault and self._is_down):
            red = filter(None, (self._memories[case.pull.id].red_target for case in cases))
            report_red_targets(self._town, self._rig, {alert.key: alert for alert in red})
        if not fault:
            set_alert(self._town, key, None)
            set_alert(self._town, narrow_key(key), None)
        elif self._failures > 1 or trouble_of(fault) != Trouble.AWAY:
            subject = f"Pull requests of {self._rig} wait: {one_line(fault.message, 120)}"
            text = f"{printable(str(fault))}\nThe Refinery keeps trying, and no attempt is spent."
            command, latest = f"gt mq list {self._rig}", _latest(cases)
            if trouble_of(fault) == Trouble.LOGIN and latest.waits_for:
                command = f"gt mq retry {latest.id}"
                text += " A retry hands it the variables of your shell."
            passes = trouble_of(fault) in (Trouble.AWAY, Trouble.RATE_LIMIT)
            alert = AlertSpec(key, subject, text, command, "low" if passes else "high")
            report_fault(self._town, self._rig, fault, alert)


def _case(db: Db, pull: PullRequest) -> Case:
    request = db.need(MergeRequest, pull.request_id)
    if task := task_of(db, request):
        below = db.get(PullRequest, task.stacked_on) if task.stacked_on else None
        is_given_up = task.status in (*FINAL, TaskStatus.CANCELLED)
        return Case(pull, request, is_given_up, below, has_lost_its_base(db, task))
    return Case(pull, request, request.status in (RequestStatus.REJECTED, RequestStatus.MERGED))


def _latest(cases: Sequence[Case]) -> MergeRequest:
    """Return the request whose environment is likeliest to have a login that still works."""
    return max((case.request for case in cases), key=lambda request: request.updated_at)


def _recall_or_look(
    visit: Visit, case: Case, mark: str | None, memory: _Memory
) -> tuple[Case, Seen]:
    """Ask for the details only if the forge's mark or our own record has changed."""
    version = mark, case.pull.number, case.pull.base, case.request.updated_at, case.is_given_up
    seen = memory.seen
    if not seen or mark is None or version != memory.version:
        case, seen = look(visit, case)
        is_behind = seen.tip not in (None, seen.pull.head_commit)
        memory.version, memory.seen = version, None if is_behind else seen
        memory.refused_at, memory.tried_merge_at = None, 0.0
    return case, with_targets_checks(visit, case, seen)


def _describe(visit: Visit, case: Case, seen: Seen, memory: _Memory) -> None:
    is_pushed = case.request.waits_for and seen.pull.state == PullState.OPEN
    if is_pushed and memory.described != gated(case.request):
        talk.update_description(visit, case, seen)
        memory.described = gated(case.request)


def _merge(visit: Visit, case: Case, memory: _Memory, now: float) -> bool:
    """Ask for the merge. With no news, pause for as long as it has been refused so far."""
    if memory.refused_at is not None:
        pause = min(memory.tried_merge_at - memory.refused_at, _LONGEST_ASKED_PAUSE)
        if 0 <= now - memory.tried_merge_at < pause:
            return False
    with reading(visit.town) as db:
        unchanged(db, case)  # The person may have just withdrawn it.
    number, strategy = int(case.pull.number or 0), visit.settings.refinery.strategy
    has_merged = visit.forge.merge(number, case.request.commit, strategy)
    memory.tried_merge_at, memory.refused_at = now, memory.refused_at or now
    return has_merged


def _stops_all(faults: Sequence[GtError]) -> bool:
    troubles = list(map(trouble_of, faults))
    is_general = troubles[-1] in (Trouble.LOGIN, Trouble.RATE_LIMIT)
    return is_general or troubles.count(Trouble.AWAY) >= _MOST_UNANSWERED
