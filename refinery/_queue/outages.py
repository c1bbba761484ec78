"""What becomes of a request that the verifier could not judge: it waits, is held, or goes on."""

import time
from collections.abc import Sequence
from dataclasses import replace

from gastown._core.console.durations import local_time, roughly
from gastown._core.console.text import one_line
from gastown._core.ledger.alerts import (
    AlertSpec,
    any_open,
    raise_alert,
    resolve_alerts,
    restate_alert,
)
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest
from polecat._agents.outages import Kind, Outage
from polecat._state.requests import verifier_alert_prefix
from refinery._gates.gates import outage_in
from refinery._gates.results import GateResult, GateStatus
from refinery._queue.context import RoundContext
from refinery._queue.outcomes import mark_waiting

_SHORTEST_PAUSE, _LONGEST_PAUSE = 15.0, 900.0


def next_try(outage: Outage, since: float, now: float, settings: Settings) -> float | None:
    """Return when to ask again in an outage that began at `since`, or None to stop waiting."""
    last = since + settings.witness.limit_ceiling
    # An optional verifier cannot stop a request, so there is nothing to wait for.
    if not outage.passes or now >= last or settings.refinery.verify == "optional":
        return None
    shortest = min(_SHORTEST_PAUSE, settings.refinery.patrol_interval)
    if outage.resets_at and outage.resets_at > now:
        return min(last, max(outage.resets_at, now + shortest))
    # Pausing for as long as it has lasted doubles the pause, with no count to store.
    longest = min(_LONGEST_PAUSE, settings.refinery.patrol_interval)
    return min(last, now + max(shortest, min(now - since, longest)))


def seconds_to_wait(context: RoundContext, request: MergeRequest) -> float:
    """Return how long the request still waits for the comparator. New settings end the wait."""
    if request.retry_at is None or request.rules != context.rules:
        return 0.0
    last = (request.outage_since or 0) + context.settings.witness.limit_ceiling
    left = min(request.retry_at, last) - time.time()
    # A longer wait means that the clock was set back.
    return left if 0 < left <= context.settings.witness.limit_ceiling else 0.0


def weigh_outage(
    context: RoundContext, request: MergeRequest, task: Task | None, result: GateResult
) -> GateResult:
    """Return the result that counts for the request, and raise or resolve the rig's alert."""
    settings, outage, now = context.settings, outage_in(result), time.time()
    is_set = settings.verify.comparator_command or settings.verify.agent
    # Each task's own agent may be its comparator, and one that works says nothing of another.
    key = verifier_alert_prefix(request.rig) + ("" if is_set or not task else task.agent)
    since = request.outage_since or now
    if outage and (retry_at := next_try(outage, since, now, settings)):
        summary = f"the verifier's comparator {_state(outage)}: {outage.words}"
        data = result.data | {"since": since, "retry_at": retry_at}
        return replace(result, status=GateStatus.WAITING, summary=summary, data=data)
    if outage:
        with writing(context.town) as db:
            fault = _alert(key, context, request, result, outage, now - since)
            if not raise_alert(db, fault, rig=request.rig):
                restate_alert(db, fault)  # An overload may have given way to an empty account.
    elif _is_working(result, settings) and any_open(context.town, f"{key}%"):
        with writing(context.town) as db:
            resolve_alerts(db, key)
    if result.status is GateStatus.UNCHECKED and settings.refinery.verify == "strict":
        why = "its comparator failed" if outage else "; ".join(result.data["report"]["skipped"])
        summary = f"refinery.verify is strict, and it could not be verified: {one_line(why, 200)}"
        data = result.data | {"unverified": True}
        return replace(result, status=GateStatus.HELD, summary=summary, data=data)
    return result


def mark_outage(db: Db, context: RoundContext, rows: Sequence[MergeRequest]) -> None:
    """Make requests wait, all until the same time, so that they can still land together."""
    gates = [GateResult.from_json(row.gates[-1]) for row in rows]
    retry_at = min(gate.data["retry_at"] for gate in gates)
    for row, gate in zip(rows, gates, strict=True):
        row.outage_since, row.retry_at, row.rules = gate.data["since"], retry_at, context.rules
        again = f"It is asked again at {local_time(retry_at)}"
        mark_waiting(db, row, f"{gate.summary.rstrip('.')}. {again}")


def _state(outage: Outage) -> str:
    return "is at a usage limit" if outage.kind is Kind.LIMIT else "is failing for now"


def _is_working(result: GateResult, settings: Settings) -> bool:
    """Whether a comparator has just answered, or none is needed any more."""
    report = result.data.get("report")
    answered = report and report["comparator"] and not report.get("outage")
    return bool(answered and not result.data["repeated"]) or settings.refinery.verify == "skip"


def _alert(
    key: str,
    context: RoundContext,
    request: MergeRequest,
    result: GateResult,
    outage: Outage,
    waited: float,
) -> AlertSpec:
    is_strict = context.settings.refinery.verify == "strict"
    lines = [
        f"Its comparator gave no answer about {request.id}"
        + (f" for {roughly(waited)}" if waited else "")
        + f": {outage.words.rstrip('.')}.",
        "Until it answers, requests "
        + ("are held. `gt mq retry ID` asks it again." if is_strict else "go on unverified."),
        "This is resolved when it next answers, in the queue or to `gt verify`.",
    ]
    subject = f"The verifier of {request.rig} fails: {one_line(outage.words, 120)}"
    command = f"gt verify --polecat {request.rig}/{request.worker}"
    if is_strict:
        command = f"gt mq retry {request.id}"
    elif not request.branch.startswith("polecat/"):
        command = f"gt witness verdicts {result.data['report']['id']}"
    return AlertSpec(key, subject, "\n".join(lines), command)
