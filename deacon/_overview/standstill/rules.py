"""Names the next step of each open task, polecat and request. Nothing here does I/O.

A thing counts as advancing only on evidence: its agent works, or the step is up to a daemon that
patrols and has not had too long for it. So a cause that no rule knows shows as a step that is late.
"""

from dataclasses import replace
from typing import NamedTuple

from deacon._overview.attention import AttentionItem
from deacon._overview.standstill.facts import Facts, PolecatFacts, RigFacts
from deacon._overview.standstill.turns import (
    allowance,
    daemon_fault,
    general_obstacle,
    stopped_rig,
    waited,
)
from gastown._core.console.text import plural
from gastown._core.daemon.health import Health
from gastown._core.ledger.alerts import AlertSpec
from gastown._core.rigs.targets.lost import alert_prefix
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.polecats import GIVEN_UP, Phase, Task, TaskStatus
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from polecat._lifecycle.done_failures import done_alert_key
from polecat._state.order import lets_start
from polecat._state.pulls import forge_alert_key, narrow_key, outage_alert_keys, red_alert_key
from witness._patrol.save import alert_of, with_skipped_action
from witness._rules.model import STALE, Action, Assessment, State
from witness._swarms import stranded_alert

_CONCERNS_THAT_PASS = ("tmux", "memory", "limit")
"""The Witness gets a polecat past these by itself."""
_MOST_FRUITLESS_RESTARTS = 3
_SECONDS_PER_RESUME = 1.0
"""After a reboot the town's agents are launched a few at a time."""


class Waits(NamedTuple):
    on: tuple[str, ...]
    """The ids of tasks, or the id of a polecat or a request. It waits for all of them."""


Step = Waits | AttentionItem | None
"""What a thing needs next: another thing, the person, or nothing, since it is advancing."""


class Rules:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._rig_names = {rig.name for rig in facts.rigs}
        self._tasks = {task.id: task for rig in facts.rigs for task in rig.tasks}
        self._polecat_on = {p.task_id: p.id for rig in facts.rigs for p in rig.polecats}
        self._request_of = {r.task_id: r.id for rig in facts.rigs for r in rig.requests}
        self._questions = {item.spawn_id: item for item in facts.listed.values() if item.spawn_id}

    def steps(self) -> dict[str, Step]:
        steps: dict[str, Step] = {}
        for rig in self._facts.rigs:
            stopped = stopped_rig(rig)
            polecats = {p.id: stopped or self._polecat(rig, p) for p in rig.polecats}
            start = stopped or self._wait_to_start(rig, polecats)
            queue = stopped or self._queue(rig)
            steps |= polecats
            steps |= {r.id: stopped or self._request(rig, r, queue) for r in rig.requests}
            steps |= {task.id: self._task(rig, task, stopped, start) for task in rig.tasks}
            if stopped:
                steps[stopped.key] = stopped
        return steps

    def endless_wait(self, task_id: str, before: str) -> AttentionItem:
        """Describe a task that comes after itself, or after one that is not there."""
        task = self._tasks[task_id]
        subject = f"Task {task.id} would wait for ever for {before}, which it comes after"
        detail = "A retry starts it regardless."
        return _standstill(task.id, task.rig, subject, detail, f"gt task retry {task.id}")

    def _task(self, rig: RigFacts, task: Task, stopped: AttentionItem | None, start: Step) -> Step:
        polecat, retry = self._polecat_on.get(task.id), f"gt task retry {task.id}"
        if task.status == TaskStatus.BLOCKED:
            subject = f"Task {task.id} is blocked"
            return self._entry(
                AlertSpec(f"task:{task.id}:blocked", subject, task.reason, retry), rig
            )
        if stopped:
            return stopped
        if task.status == TaskStatus.SUBMITTED and task.id in self._request_of:
            return Waits((self._request_of[task.id],))
        if task.status in (TaskStatus.QUEUED, TaskStatus.RUNNING) and polecat:
            return Waits((polecat,))
        if task.status == TaskStatus.QUEUED:
            return self._queued(rig, task, start)
        if task.status == TaskStatus.RUNNING:
            late = _standstill(task.id, rig.name, f"Task {task.id} has no polecat", "", retry)
            return self._turn(rig, self._facts.deacon, task.updated_at, late)
        subject = f"Task {task.id} is {task.status}, and nothing is working on it"
        detail = f"`gt why {task.id}` says where its work is. Once cancelled, it can be retried."
        return _standstill(task.id, rig.name, subject, detail, f"gt task cancel {task.id}")

    def _queued(self, rig: RigFacts, task: Task, start: Step) -> Step:
        befores = list(filter(None, map(self._facts.awaited.get, task.after_all)))
        if given_up := next((each for each in befores if each.status in GIVEN_UP), None):
            return self._entry(stranded_alert(task, given_up), rig)
        succeeded = {each.id for each in befores if lets_start(each, task)}
        if unmet := [name for name in task.after_all if name not in succeeded]:
            # Such a wait was queued after the rigs to read were chosen.
            unread = {each.id for each in befores if each.rig not in self._rig_names}
            return Waits(tuple(name for name in unmet if name not in unread))
        if held_up := self._lost_target(rig, task.target) or start:
            return held_up
        if task.id in rig.held_by_limits:
            return daemon_fault(self._facts, rig, rig.witness)
        since = max(task.updated_at, rig.starts_moved_at, *(each.updated_at for each in befores))
        subject = f"Task {task.id} could start, but has not"
        late = _standstill(task.id, rig.name, subject, "", f"gt task retry {task.id}")
        return self._turn(rig, rig.witness, since, late)

    def _wait_to_start(self, rig: RigFacts, polecats: dict[str, AttentionItem | None]) -> Step:
        """Return what keeps every queued task of the rig from starting, if anything does."""
        if everywhere := self._facts.listed.get("restored") or self._facts.listed.get("disk"):
            return everywhere
        if rig.settings.witness.observe_only:
            subject = f"Tasks of {rig.name} wait, since its Witness only observes"
            command = f"gt config set witness.observe_only false --rig {rig.name}"
            return self._entry(AlertSpec(f"observing:{rig.name}", subject, "", command), rig)
        # As when a task is started, a polecat whose removal has failed takes no room.
        taken = [p.id for p in rig.polecats if not (p.case and p.case.polecat.removal_failures)]
        if len(taken) < rig.settings.polecat.max_running:
            return None
        return Waits((next((name for name in taken if not polecats[name]), taken[0]),))

    def _polecat(self, rig: RigFacts, found: PolecatFacts) -> AttentionItem | None:
        if not (case := found.case):
            return None
        polecat, listed = case.polecat, self._facts.listed
        if polecat.removal_failures and (stuck := listed.get(f"polecat:{polecat.id}:removal")):
            return stuck
        if rig.settings.witness.observe_only:
            case = with_skipped_action(case)
        verdict, alert = case.verdict, alert_of(case)
        if alert and verdict.concern and verdict.concern.kind not in _CONCERNS_THAT_PASS:
            return self._entry(alert, rig)
        if asked := self._questions.get(polecat.id) or listed.get(done_alert_key(found.task_id)):
            return asked
        with_person = case.seen.reading.draft or case.seen.last_key is not None
        watched = verdict.action == Action.NONE and (verdict.recheck_in is not None or with_person)
        goes_on = watched or verdict.state == State.WORKING or verdict.action == Action.RESUME
        # A launch is brief. One that is tried over and over looks under way at most moments.
        if goes_on and not case.seen.pending:
            return daemon_fault(self._facts, rig, rig.witness)
        unfinished = polecat.phase != Phase.COMPLETED and not polecat.exit
        command = f"gt polecat nuke {polecat.address} --force" + " --retry" * unfinished
        subject = f"{polecat.address} is {verdict.state}, and its Witness has not moved it on"
        late = _standstill(polecat.id, rig.name, subject, verdict.reason, command)
        due_by = found.changed_at + _longest_timer(verdict, rig.settings)
        in_line = len(self._polecat_on) * _SECONDS_PER_RESUME if case.seen.pending else 0.0
        return self._turn(rig, rig.witness, due_by, late, in_line)

    def _request(self, rig: RigFacts, request: MergeRequest, queue: AttentionItem | None) -> Step:
        if unconfirmed := self._facts.listed.get("restored"):
            return unconfirmed
        if request.status == RequestStatus.HELD and not request.needs_person:
            paused = self._first_listed(
                *outage_alert_keys(rig.name), narrow_key(forge_alert_key(rig.name))
            )
            return daemon_fault(self._facts, rig, rig.refinery) or paused
        if request.status == RequestStatus.HELD:
            key, subject = f"request:{request.id}:held", f"{request.id} waits for you"
            red = self._first_listed(key, red_alert_key(rig.name, request.target))
            if red and request.checks == "failed":
                return red
            command = f"gt mq approve {request.id}"
            return self._entry(AlertSpec(key, subject, request.reason, command, "medium"), rig)
        held_back = self._facts.listed.get(f"queue:{rig.name}:{request.id}")
        return held_back or self._lost_target(rig, request.target) or queue

    def _queue(self, rig: RigFacts) -> AttentionItem | None:
        """Return what holds up the requests that are the Refinery's to work on."""
        listed, prefix, settings = self._facts.listed, f"queue:{rig.name}:", rig.settings
        own_keys = {prefix + request.id for request in rig.requests}
        due = [
            request
            for request in rig.requests
            if request.status != RequestStatus.HELD
            and not (prefix + request.id in listed or self._lost_target(rig, request.target))
        ]
        if not due:
            return None
        if fault := daemon_fault(self._facts, rig, rig.refinery):
            return fault
        if keys := [key for key in listed if key.startswith(prefix) and key not in own_keys]:
            return listed[keys[0]]
        if outage := self._first_listed(*outage_alert_keys(rig.name)):
            return outage
        subject = f"The merge queue of {rig.name} does not move"
        command, log = f"gt refinery restart {rig.name}", f".gt/logs/{rig.name}.refinery.log"
        if rig.fruitless_restarts >= _MOST_FRUITLESS_RESTARTS:
            times = plural(rig.fruitless_restarts, "time")
            detail = f"Its Refinery was restarted {times} with no result. See {log}."
            crashing = listed.get(f"crashing:{rig.refinery.daemon.address}")
            return crashing or _standstill(prefix[:-1], rig.name, subject, detail, command)
        since = max(min(request.updated_at for request in due), rig.queue_moved_at)
        work = 0.0 if rig.progress.activity in ("idle", "waiting") else rig.progress.limit
        if any(request.status == RequestStatus.PROCESSING for request in due):
            one_run = settings.polecat.setup_timeout + settings.refinery.test_timeout
            work += (settings.refinery.batch_size + 3) * (one_run + settings.verify.timeout)
        detail = f"Its Refinery is {rig.progress.activity}. See {log}."
        late = _standstill(prefix[:-1], rig.name, subject, detail, command)
        return self._turn(rig, rig.refinery, since, late, work)

    def _turn(
        self, rig: RigFacts, daemon: Health, since: float, late: AttentionItem, work: float = 0.0
    ) -> AttentionItem | None:
        """Judge a step that has been up to the daemon from `since`, and takes `work` seconds."""
        if fault := daemon_fault(self._facts, rig, daemon):
            return fault
        allowed = allowance(daemon, self._facts.settings_of(daemon, rig))
        if waited(self._facts, rig, daemon, since) <= allowed + work:
            return None
        return general_obstacle(self._facts) or replace(late, since=since)

    def _lost_target(self, rig: RigFacts, target: str) -> AttentionItem | None:
        prefix, listed = alert_prefix(rig.name), self._facts.listed
        return listed.get(prefix) or listed.get(prefix + target)

    def _first_listed(self, *keys: str) -> AttentionItem | None:
        return next(filter(None, map(self._facts.listed.get, keys)), None)

    def _entry(self, fault: AlertSpec, rig: RigFacts) -> AttentionItem:
        """Return the fault's alert, or the same thing as a state if it has not been raised."""
        return self._facts.listed.get(fault.key) or AttentionItem(
            fault.key, "state", fault.severity, fault.subject, fault.text, fault.command, rig.name
        )


def _longest_timer(verdict: Assessment, settings: Settings) -> float:
    """Return how long after a polecat's last event its action may have come due."""
    if verdict.action in (Action.WAKE, Action.RELAUNCH, Action.FALL_BACK):
        return settings.witness.limit_ceiling
    if verdict.action == Action.ROLL_BACK:
        return settings.polecat.setup_timeout
    if verdict.state in STALE:
        return max(settings.witness.nudge_timeout, settings.witness.zombie_threshold)
    return 0.0


def _standstill(name: str, rig: str, subject: str, detail: str, command: str) -> AttentionItem:
    return AttentionItem(f"standstill:{name}", "state", "high", subject, detail, command, rig)
