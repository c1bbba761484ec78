"""The Refinery: its cycle stays short, and the queue is worked beside it."""

from gastown._core.daemon.identity import DEACON, Daemon
from gastown._core.daemon.restart import revive
from gastown._core.daemon.work import CycleContext, CycleResult
from gastown._core.ledger.mail_dispatch import handle_mail
from gastown._core.store.session import reading
from gastown._core.store.tables.rigs import DaemonRecord, DesiredState
from gastown._core.town import Town
from polecat._state.requests import open_requests
from refinery._queue.outcomes import WORKABLE, is_due
from refinery._queue.pulls.follower import Follower
from refinery._queue.queue import Queue
from witness._refinery_health import longest_silence

_JOB = "queue"


class Refinery:
    def __init__(self, town: Town, daemon: Daemon) -> None:
        self._town, self._address, self._rig = town, daemon.address, str(daemon.rig)
        self._queue, self._follower = Queue(town, self._rig), Follower(town, self._rig)

    def cycle(self, turn: CycleContext) -> CycleResult:
        # The mail has done its work by waking us: the queue is in the database.
        handle_mail(self._town, self._address, {"MERGE_READY": lambda *_: None})
        canceller = self._queue.canceller
        under_test = canceller.under_test
        with reading(self._town) as db:
            frozen, requests = self._town.is_frozen(self._rig), open_requests(db, self._rig)
            due = {r.id for r in requests if r.id in under_test and is_due(db, r)}
            deacon = db.get(DaemonRecord, DEACON.address)
            has_pulls = self._follower.has_work(db)
        # The Witness does this too, but it may be frozen, and only the Deacon would replace it.
        if deacon and deacon.wish == DesiredState.UP and not DEACON.process(self._town):
            turn.workers.start("deacon", lambda: revive(self._town, DEACON, "it had died"))
        lost_a_member = due != under_test and under_test == canceller.under_test
        if lost_a_member or (frozen and _JOB in turn.workers.running()):
            canceller.cancel()
        if frozen:
            return CycleResult()
        turn.workers.start(_JOB, self._queue.advance)
        if has_pulls:  # Apart from the queue, so that neither waits for the other.
            turn.workers.start("pulls", self._follower.advance)
        has_work = any(request.status in WORKABLE for request in requests)
        # The Witness tells a long test run from a frozen Refinery by these cycles.
        return CycleResult(longest_silence(turn.settings) / 3 if has_work else None)

    def close(self) -> None:
        self._queue.canceller.cancel(for_good=True)


def make_work(town: Town, daemon: Daemon) -> Refinery:
    return Refinery(town, daemon)
