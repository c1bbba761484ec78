"""Verifies the requests of a candidate that passed the tests, and records what follows."""

from collections.abc import Callable, Sequence

from gastown._core.store.session import writing
from gastown._core.store.tables.queue import MergeRequest
from refinery._gates.results import GateResult, GateStatus
from refinery._queue.batch.run_verifier import prepare_for_checks, verify_request
from refinery._queue.batch.worktree import Worktree
from refinery._queue.context import RoundContext
from refinery._queue.outages import mark_outage
from refinery._queue.outcomes import mark_failed, still_due

Gates = dict[str, list[GateResult]]
"""Each request's results by its id. The last two are those of the tests and the verifier."""


def verify_each(
    context: RoundContext, passed: Sequence[tuple[MergeRequest, list[GateResult]]]
) -> Gates:
    """Verify each request after its earlier gates. One that is blocked is sent back instead."""
    gates = {}
    for request, earlier in passed:
        results = [*earlier, verify_request(context, request, earlier[-1])]
        if results[-1].status == GateStatus.FAILED:
            mark_failed(context, request, results)
        else:
            gates[request.id] = results
    return gates


def record_gates(
    context: RoundContext,
    requests: Sequence[MergeRequest],
    gates: Gates,
    keep_candidate: Callable[[MergeRequest], None] = lambda row: None,
) -> list[MergeRequest]:
    """Store the results of a candidate's requests. Return the requests if all can be delivered.

    The candidate is kept if all go on, or all wait for the comparator. Otherwise those that could
    go on are tested again without the others.
    """
    waiting = [name for name in gates if gates[name][-1].status == GateStatus.WAITING]
    together = len(gates) == len(requests) and len(waiting) in (0, len(requests))
    if not gates:
        return []
    with writing(context.town) as db:
        rows = still_due(db, [request for request in requests if request.id in gates])
        for row in rows:
            if together or row.id in waiting:
                row.gates = [gate.as_json() for gate in gates[row.id]]
                # If the test gate holds the request, an approval from before does not count.
                row.approved &= gates[row.id][-2].status != GateStatus.HELD
            if together:
                keep_candidate(row)
            else:
                row.candidate = None
            if row.id not in waiting:
                row.retry_at = None
        if waiting:
            mark_outage(db, context, [row for row in rows if row.id in waiting])
    return rows if together and not waiting else []


def verify_again(context: RoundContext, requests: Sequence[MergeRequest]) -> list[MergeRequest]:
    """Ask again about a candidate that waited for the comparator, without testing it again."""
    gates = [[GateResult.from_json(gate) for gate in request.gates] for request in requests]
    if not any(gate.status == GateStatus.WAITING for each in gates for gate in each):
        return list(requests)
    worktree = Worktree(context, context.env(requests[0]))
    prepare_for_checks(context, worktree, str(requests[0].candidate))
    passed = [(request, each[:-1]) for request, each in zip(requests, gates, strict=True)]
    return record_gates(context, requests, verify_each(context, passed))
