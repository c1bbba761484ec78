"""Tasks in words."""

from collections.abc import Sequence

from gastown._core.console.durations import epoch_of, local_time
from gastown._core.console.output import fields, table
from gastown._core.console.text import one_line
from gastown.api._areas.tasks import SlingResult, TaskDetails
from gastown.api._records import TaskInfo


def task_table(tasks: Sequence[TaskInfo]) -> str:
    rows = [
        (t["id"], t["rig"], t["target"], t["status"], t["attempts"], one_line(t["text"], 40))
        for t in tasks
    ]
    return table(("id", "rig", "target", "status", "tries", "task"), rows, empty="No tasks.")


def task_page(task: TaskDetails) -> str:
    slung = local_time(epoch_of(task["created_at"]))
    facts = [
        ("Task", f"{task['id']} in {task['rig']}, slung {slung}"),
        ("Status", task["status"] + (f": {task['reason']}" if task["reason"] else "")),
        ("Target", task["target"]),
        ("Attempts", task["attempts"]),
        ("Agent", task["agent"]),
        ("Polecat", task["polecat"] and f"{task['rig']}/{task['polecat']}"),
        ("After", task["after"]),
        ("Salvage", task["salvage"]),
        *(("Request", f"{r['id']} ({r['status']}) from {r['branch']}") for r in task["requests"]),
    ]
    return f"{fields(facts)}\n\n{task['text']}"


def sling_outcome(result: SlingResult, *, no_wait: bool = False) -> str:
    slung = result["slung"]
    if name := slung["name"]:
        lines = [
            f"Slung {slung['issue']} to {slung['rig']}/{name}, starting from {result['start']}",
            result["landing"],
            f"Look in with `gt peek {name}` or `gt status`.",
        ]
    else:
        room = "its sandbox is ready" if no_wait else "there is room"
        wait = f"{result['after']} has merged" if result["after"] else room
        base = slung["base"][:9] if slung["base"] else f"{slung['target']} as it is then"
        lines = [f"Queued {slung['issue']}. It starts once {wait}, from {base}.", result["landing"]]
    if result["started_daemons"]:
        lines.append(f"Started {', '.join(result['started_daemons'])}.")
    return "\n".join(lines)
