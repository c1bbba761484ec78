"""Events in words, one line for each."""

import time

from gastown._core.console.durations import epoch_of
from gastown._core.console.output import Line
from gastown._views.formatting import fit
from gastown.api._areas.history import EventInfo

_STYLES = {
    "green": "task_merged swarm_complete salvaged working allowed",
    "red": "task_failed dead zombie unresponsive launch_failed request_failed request_conflict "
    "done_failed notify_failed teardown_failed daemon_restarted loop_restarted",
    "yellow": "alert help stalled waiting task_blocked request_held frozen nudge escalate restart "
    "stop loop_waits conflict_ahead denied limit_reached fallback",
}
_STYLE_OF_KIND = {kind: style for style, kinds in _STYLES.items() for kind in kinds.split()}
_KIND_WIDTH = 15


def time_of(event: EventInfo) -> str:
    return time.strftime("%H:%M:%S", time.localtime(epoch_of(event["time"])))


def day_of(event: EventInfo) -> str:
    return time.strftime("%a %Y-%m-%d", time.localtime(epoch_of(event["time"])))


def kind_cell(event: EventInfo) -> tuple[str, str]:
    """Give the event's kind, padded to fill its column, and its style."""
    kind = event["kind"]
    return f"{kind.replace('_', ' '):{_KIND_WIDTH}} ", _STYLE_OF_KIND.get(kind, "")


def event_line(event: EventInfo, width: int) -> Line:
    rig, polecat = event["rig"], event["polecat"]
    about = f"{rig}/{polecat}" if polecat else event["issue"] or rig or "town"
    head = [(f"{time_of(event)} ", "dim"), (f"{about:12} ", ""), kind_cell(event)]
    return [*head, (fit(event["reason"], width - sum(len(text) for text, _ in head)), "")]
