"""Swarms in words."""

from collections import Counter
from collections.abc import Sequence

from gastown._core.console.output import table
from gastown._core.console.text import plural
from gastown.api._areas.swarms import CancelledSwarm
from gastown.api._records import SwarmInfo


def outcome_counts(swarm: SwarmInfo) -> str:
    """Count a swarm's tasks by outcome, as in "2 merged, 1 open"."""
    outcomes = ("merged", "answered", "held", "failed", "cancelled", "reverted", "open")
    counts = Counter(task["outcome"] for task in swarm["tasks"])
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in outcomes if counts[outcome])


def swarm_table(swarms: Sequence[SwarmInfo]) -> str:
    rows = [
        (s["id"], s["name"], s["rig"], f"{s['completed']}/{s['total']}", outcome_counts(s))
        for s in swarms
    ]
    return table(("id", "name", "rig", "done", "tasks"), rows, empty="No swarms.")


def cancel_outcome(result: CancelledSwarm) -> str:
    swarm, cancelled = result["swarm"], result["cancelled"]
    did = f"Cancelled {plural(len(cancelled), 'task')}" if cancelled else "Nothing was left"
    lines = [f"{did} of {swarm['name']} ({swarm['id']}): {outcome_counts(swarm)}."]
    lines += [f"  The work of {task} is in {kept}." for task, kept in cancelled.items() if kept]
    return "\n".join(lines)
