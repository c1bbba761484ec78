"""Tells the person why requests wait: once for each cause, until it has cleared."""

import shlex
import time
from collections.abc import Iterable, Sequence

from gastown._core.console.text import one_line
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import (
    AlertSpec,
    open_alerts,
    raise_alert,
    resolve_alert,
    restate_alert,
    set_alert,
)
from gastown._core.ledger.events import record
from gastown._core.rigs.targets.lost import LostTarget
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.mounts import Mounted
from gastown._core.town import Town
from refinery._gates.gates import outage_in
from refinery._gates.results import GateResult
from refinery._queue.context import Obstacle
from refinery._queue.outcomes import mark_waiting
from refinery._queue.pulls.faults import is_told_elsewhere


class Notices:
    """Raises alerts during a pass through the queue, and resolves those that did not recur."""

    def __init__(self, town: Town, rig: str) -> None:
        self._town, self._rig, self._prefix = town, rig, f"queue:{rig}:"
        self._current: set[str] = set()

    def begin_pass(self) -> None:
        self._current.clear()

    def held_back(self, request: MergeRequest, reason: str, command: str) -> None:
        fault = AlertSpec(
            self._prefix + request.id, f"{request.id} waits: {reason}", "", command, "low"
        )
        if fault.key not in self._current:
            self._wait([request], reason, fault)

    def obstacle(
        self, kind: str, requests: Sequence[MergeRequest], error: GtError, branch: str | None = None
    ) -> None:
        """Report what keeps the requests for one target waiting, or without `branch` all."""
        where = f"{self._rig} for {branch}" if branch else self._rig
        kind = f"{kind}:{branch}" if branch else kind
        subject = f"Merges in {where} wait: {one_line(error.message, 120)}"
        command = f"gt mq retry {requests[0].id}" if requests else f"gt refinery status {self._rig}"
        text = f"{error}\nThe Refinery keeps trying, and no attempt is spent."
        text += f" Once that is mended, `{command}` saves the wait." * bool(requests)
        if isinstance(error, Obstacle):
            command = error.command or command
        if isinstance(error, Mounted):
            kind, command = "mounted", error.command
            subject = f"Merges in {self._rig} wait: {error.cause}"
        reason = f"{error.message.rstrip('.')}. {error.hint}".strip()
        fault = AlertSpec(self._prefix + kind, subject, text, command)
        is_first = fault.key not in self._current
        self._wait(requests, reason, fault)
        if is_first:  # One obstacle may have given way to another of its kind.
            with writing(self._town) as db:
                restate_alert(db, fault)

    def red(self, requests: Sequence[MergeRequest], branch: str, result: GateResult) -> None:
        reason = f"the target {branch} is red by itself: {result.summary}"
        text = f"{reason}\nNo request is blamed, and one that mends it lands.\n\n{result.detail}"
        task = f"Make the tests pass on {branch}"
        command = shlex.join(["gt", "sling", task, self._rig, "--target", branch])
        subject = f"A target of {self._rig} is red: the tests fail on {branch} alone"
        fault = AlertSpec(f"{self._prefix}red:{branch}", subject, text, command)
        self._wait(requests, reason, fault)

    def outage(self, requests: Sequence[MergeRequest]) -> None:
        """Report that requests wait for the verifier's comparator. Each has its reason already."""
        key, first = f"{self._prefix}verifier", requests[0]
        if key in self._current:
            return
        self._current.add(key)
        outage = outage_in(GateResult.from_json(first.gates[-1]))
        words = one_line(outage.words if outage else first.reason, 120)
        subject = f"Merges in {self._rig} wait for the verifier: {words}"
        text = (
            f"{first.id}: {first.reason}.\nEach request waits for up to witness.limit_ceiling, and"
            " no attempt is spent. `gt mq approve ID --override` lands one unverified."
        )
        fault = AlertSpec(key, subject, text, f"gt mq retry {first.id}", "medium")
        set_alert(self._town, key, fault, rig=self._rig)

    def lost(self, requests: Sequence[MergeRequest], lost: LostTarget) -> None:
        """Note why the requests wait. A lost target has an alert of its own."""
        reason = f"cannot fetch its target: {lost.cause}. {lost.hint}"
        with writing(self._town) as db:
            for request in requests:
                mark_waiting(db, db.need(MergeRequest, request.id), reason)

    def flaky(self, result: GateResult) -> None:
        """Report flaky tests, at most once a day. No alert stays open, since nothing waits."""
        key = f"flaky:{self._rig}:{time.strftime('%F')}"
        text = f"One commit both failed and passed. No request is blamed.\n\n{result.detail}"
        fault = AlertSpec(key, f"The tests of {self._rig} are flaky", text, "", "low", recurs=False)
        with writing(self._town) as db:
            record(db, "tests_flaky", result.summary, rig=self._rig, log=result.data.get("log"))
            raise_alert(db, fault, rig=self._rig)
            resolve_alert(db, key)

    def clear(self, kind: str) -> None:
        self._current.discard(self._prefix + kind)
        with reading(self._town) as db:
            is_open = self._prefix + kind in self._open(db)
        if is_open:
            with writing(self._town) as db:
                resolve_alert(db, self._prefix + kind)

    def clear_the_rest(self, unseen: Iterable[str]) -> None:
        """Resolve what did not recur, except on the targets whose work was cut short."""
        endings = tuple(f":{branch}" for branch in unseen)
        with reading(self._town) as db:
            stale = {key for key in self._open(db) - self._current if not key.endswith(endings)}
        if stale:
            with writing(self._town) as db:
                for key in stale:
                    resolve_alert(db, key)

    def _open(self, db: Db) -> set[str]:
        return {alert.key for alert in open_alerts(db) if alert.key.startswith(self._prefix)}

    def _wait(self, requests: Sequence[MergeRequest], reason: str, fault: AlertSpec) -> None:
        self._current.add(fault.key)
        with writing(self._town) as db:
            for request in requests:
                mark_waiting(db, db.need(MergeRequest, request.id), reason)
            if not is_told_elsewhere(db, self._rig, fault.key):
                raise_alert(db, fault, rig=self._rig)
