"""Merge requests in words."""

from collections.abc import Sequence

from gastown._core.console.durations import epoch_of, local_time
from gastown._core.console.output import fields, screen_width, table
from gastown._core.console.quoting import agents_words
from gastown._core.console.text import one_line
from gastown.api._areas.queue import GateInfo, QueuedRequest, ShownRequest
from gastown.api._records import RequestInfo

_AWAITED = {
    "ci": "waits for CI",
    "review": "waits for a review",
    "forge": "pull request",
    "you": "needs you",
}


def standing_of(request: RequestInfo) -> str:
    """Return its status, or what it waits for if it is a pull request."""
    return _AWAITED.get(request["waits_for"] or "", request["status"])


def is_for_person(request: RequestInfo) -> bool:
    return request["status"] == "held" and request["waits_for"] in (None, "you")


def request_table(requests: Sequence[RequestInfo]) -> str:
    rows = [
        (r["id"], r["rig"], r["target"], r["issue"], r["worker"], r["status"], r["reason"])
        for r in requests
    ]
    return table(
        ("id", "rig", "target", "task", "worker", "status", "why"), rows, empty="No merge requests."
    )


def request_page(shown: ShownRequest) -> str:
    """Show where a request stands, what its gates found, and its diff."""
    request, task_text = shown["request"], shown["task_text"]
    gates, queued = request["gates"], local_time(epoch_of(request["created_at"]))
    facts = [
        ("Request", f"{request['id']} in {request['rig']}, queued {queued}"),
        ("Status", request["status"] + (f": {request['reason']}" if request["reason"] else "")),
        ("Task", request["issue"] and task_text and f"{request['issue']}, {one_line(task_text)}"),
        ("Goal", "" if request["issue"] else one_line(task_text or "")),
        ("Branch", f"{request['branch']} at {request['commit'][:9]}, onto {request['target']}"),
        ("Checks", request["checks"]),
        ("Review", (request["review"] or "").replace("_", " ")),
        ("Marked", ", ".join(request["marks"])),
        *((gate["gate"].title(), f"{gate['status']}: {gate['summary']}") for gate in gates),
        *(("Test log", gate["data"].get("log")) for gate in gates),
    ]
    details = [gate["detail"] for gate in gates if has_more_to_say(gate)]
    summary = agents_words(request["summary"], width=screen_width())
    return "\n\n".join(part for part in (fields(facts), summary, *details, request["diff"]) if part)


def has_more_to_say(gate: GateInfo) -> bool:
    report = gate["data"].get("report", {})
    is_plain = gate["status"] not in ("failed", "held", "advised")
    return not is_plain or bool(report.get("discarded") or report.get("skipped"))


def approval_outcome(queued: QueuedRequest) -> str:
    later = "" if queued["refinery_running"] else " It lands once the Refinery runs: `gt up`."
    return f"Approved {queued['request']['id']}.{later}"
