"""Works through the requests for one target, a round at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gastown._core.store.session import writing
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.town import Town
from polecat._state.requests import move_request, open_requests
from refinery._queue.alerts import Notices
from refinery._queue.batch.batch import Batch
from refinery._queue.batch.own_work import requeue_if_strangers_changed
from refinery._queue.batch.red_target import RedTarget
from refinery._queue.batch.selection import next_batch, ready_to_deliver
from refinery._queue.batch.verify_batch import verify_again
from refinery._queue.context import Refused, RoundContext
from refinery._queue.landing.deliver import deliver
from refinery._queue.landing.detect_merged import settle_arrival, settle_landings


class Lane:
    """The part of a rig's queue that lands on one target. What stops it stops no other."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._red: RedTarget | None = None
        self._not_on_target: dict[str, str] = {}
        """For each held request, the last target commit that was found not to contain it."""
        self.refused: dict[str, str] = {}
        """For each request that was refused in this pass, the target commit it was tried on."""

    def round(
        self,
        context: RoundContext,
        due: Sequence[MergeRequest],
        held: Sequence[MergeRequest],
        landing: Sequence[MergeRequest],
    ) -> bool:
        """Handle one batch on the target as just fetched. Return False if there was none."""
        due = [request for request in due if self.refused.get(request.id) != context.target]
        worked = (
            (bool(landing) and settle_landings(context, landing))
            or self._detect_merged(context, held)
            or self._work(context, due)
        )
        if worked and not self.refused:  # A refusal may have hidden the cause of the pause.
            self._notices.clear(f"paused:{context.branch}")
        return worked

    def seconds_to_recheck(self) -> float | None:
        """Return when a red target is next tested by itself."""
        return (self._red and self._red.seconds_to_recheck([])) or None

    def _detect_merged(self, context: RoundContext, held: Sequence[MergeRequest]) -> bool:
        unknown = [
            request for request in held if self._not_on_target.get(request.id) != context.target
        ]
        found = [
            request
            for request in unknown
            # Of a pull request that is followed, the forge says how it ends.
            if (not request.waits_for and settle_arrival(context, request))
            or requeue_if_strangers_changed(context, request)
        ]
        self._not_on_target = dict.fromkeys((request.id for request in held), context.target)
        return bool(found)

    def _work(self, context: RoundContext, due: Sequence[MergeRequest]) -> bool:
        if not due:
            return False
        if ready := ready_to_deliver(context, due):
            with self._waiting_if_refused(context, ready[0]):
                if verified := verify_again(context, ready):
                    deliver(context, verified)
            return True
        if self._red and self._red.applies_to(context):
            return self._work_while_red(context, self._red, due)
        self._red = None
        requests = next_batch(context, due)
        batch = self._stack(context, requests)
        if not batch.layers:
            return True
        finding = batch.search()
        if finding.red:
            self._red = RedTarget(context.target, context.rules, batch.failed[0])
            self._red.found_red(context, due)
            self._red.tried([layer.request for layer in batch.layers])
            self._red.tried([batch.layers[0].request])
            self._notices.red(due, context.branch, self._red.result)
            return True
        self._notices.clear(f"red:{context.branch}")
        if finding.flaky:
            self._notices.flaky(batch.failed[finding.good])
        with self._waiting_if_refused(context, batch.layers[0].request):
            # Blame the culprit only if the requests that it was tested with have landed.
            if (not finding.good or batch.finish(finding.good)) and finding.culprit:
                batch.blame(finding.good)
        return True

    def _work_while_red(
        self, context: RoundContext, red: RedTarget, due: Sequence[MergeRequest]
    ) -> bool:
        if fix := red.next_fix_to_try(due, next_batch(context, due)):
            batch = self._stack(context, fix)
            if batch.layers and batch.passes(len(batch.layers)):
                with self._waiting_if_refused(context, batch.layers[0].request):
                    batch.finish(len(batch.layers))
            else:
                red.tried(fix)
            return True
        if not red.seconds_to_recheck(due):
            if Batch(context, context.env(due[0])).passes(0):
                self._red = None
                return True
            red.found_red(context, due)
        self._notices.red(due, context.branch, red.result)
        return False

    def _stack(self, context: RoundContext, requests: Sequence[MergeRequest]) -> Batch:
        batch = Batch(context, context.env(requests[0]))
        for request in requests:
            with self._waiting_if_refused(context, request):
                batch.add(request)
        mark_processing(
            context.town, context.rig.name, {layer.request.id for layer in batch.layers}
        )
        return batch

    @contextmanager
    def _waiting_if_refused(self, context: RoundContext, request: MergeRequest) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            self.refused[request.id] = context.target
            with writing(context.town) as db:
                db.need(MergeRequest, request.id).alone = True
            self._notices.obstacle(refusal.kind, [request], refusal, context.branch)


def mark_processing(town: Town, rig: str, ids: set[str]) -> None:
    """Mark these requests as processing, and put any others that were back in the queue."""
    with writing(town) as db:
        for request in open_requests(db, rig):
            if request.status == RequestStatus.QUEUED and request.id in ids:
                move_request(db, request, RequestStatus.PROCESSING, "", quiet=True)
            elif request.status == RequestStatus.PROCESSING and request.id not in ids:
                move_request(db, request, RequestStatus.QUEUED, "", quiet=True)
