"""Chooses the requests to test or land next."""

from collections.abc import Sequence
from itertools import islice

from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Phase
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.clock import poll
from gastown._core.system.files import is_locked
from polecat._state.polecats import live_polecats, lock_of
from refinery._queue.batch.batch import runners_changed_by
from refinery._queue.context import RoundContext
from refinery._queue.landing.deliver import review_reason

_LONGEST_WAIT = 4.0


def wait_for_company(context: RoundContext, due: Sequence[MergeRequest]) -> bool:
    """Wait a little for polecats that are in `gt done`, and return whether there were any.

    Their requests then join this batch, and need no test run of their own.
    """
    refinery = context.settings.refinery
    if not 0 < len(due) < refinery.batch_size or refinery.effective_mode == "pr":
        return False
    if not (refinery.test_command and _is_anyone_handing_in(context)):
        return False
    poll(lambda: not _is_anyone_handing_in(context), _LONGEST_WAIT, 0.1)
    return True


def _is_anyone_handing_in(context: RoundContext) -> bool:
    """Whatever else takes a running polecat's lock is over in a moment."""
    with reading(context.town) as db:
        running = [p for p in live_polecats(db, context.rig.name) if p.phase == Phase.RUNNING]
    return any(is_locked(lock_of(context.town, polecat)) for polecat in running)


def ready_to_deliver(context: RoundContext, due: Sequence[MergeRequest]) -> list[MergeRequest]:
    """Return the requests of a passed candidate whose target, members and settings still hold."""
    standing = {
        request.id: request
        for request in due
        if request.candidate and (request.onto, request.rules) == (context.target, context.rules)
    }
    for request in standing.values():
        fellows = [standing[name] for name in request.fellows if name in standing]
        if [fellow.candidate for fellow in fellows] == [request.candidate] * len(request.fellows):
            return fellows
    return []


def next_batch(context: RoundContext, due: Sequence[MergeRequest]) -> list[MergeRequest]:
    if _goes_alone(context, due[0]):
        return [due[0]]
    others = (request for request in due[1:] if not _goes_alone(context, request))
    return [due[0], *islice(others, context.settings.refinery.batch_size - 1)]


def _goes_alone(context: RoundContext, request: MergeRequest) -> bool:
    """Return whether to test it by itself, as any request that the person will review must be."""
    if request.alone or context.settings.refinery.effective_mode == "pr":
        return True
    with reading(context.town) as db:
        for_review = review_reason(db, context, request)
    return bool(for_review or runners_changed_by(context, request))
