"""Waits while a model is at a usage limit or failing for now. That spends no round and no time."""

import time

from gastown._core.console.durations import local_time, roughly
from gastown._core.errors import GtError
from polecat._agents.outages import Kind, ModelFailed, Outage
from refinery._loop.loop import Loop

_SHORTEST_PAUSE, _LONGEST_PAUSE = 2.0, 900.0


def next_try(outage: Outage, since: float, now: float, ceiling: float) -> float | None:
    """Return when to try again in an outage that began at `since`, or None to give up."""
    lasted = now - since
    told = outage.resets_at - now if outage.resets_at else 0
    # A limit that names its end is worth waiting for, even if that is days away.
    if lasted >= ceiling and not (outage.kind is Kind.LIMIT and told > 0):
        return None
    # Pausing for as long as it has lasted doubles the pause, with no count to store.
    pause = told if told > 0 else min(lasted, _LONGEST_PAUSE)
    return now + min(max(pause, _SHORTEST_PAUSE), ceiling)


def wait_out(loop: Loop, failure: ModelFailed) -> None:
    """Return when the step should be tried again. Raise GtError if it has lasted too long."""
    state, now = loop.state, time.time()
    is_new, since = state.outage_since is None, state.outage_since or now
    until = next_try(failure.outage, since, now, loop.settings.witness.limit_ceiling)
    if until is None:
        raise GtError(
            f"cannot go on after waiting {roughly(now - since)}: {failure.message}",
            "Check that the model answers.",
        )
    state.outage_since, state.waits_for, state.waits_until = since, failure.message, until
    if is_new:
        loop.tell("wait", f"Waiting until {local_time(until)}, since {failure.message}")
    loop.restart_clock()
    loop.save()
    loop.listener.show_progress(f"{state.id} · waiting until {local_time(until)}")
    try:
        # The wall clock, unlike `sleep`, goes on while the machine is suspended.
        while (left := until - time.time()) > 0:
            time.sleep(min(left, 1.0))
    finally:
        loop.restart_clock()
        state.waits_for, state.waits_until = "", None
        loop.save()
