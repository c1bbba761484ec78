"""Tasks in words."""

from collections.abc import Sequence

from gastown._core.console.columns import columns_of
from gastown._core.console.durations import epoch_of, local_time
from gastown._core.console.output import fields, screen_width, table
from gastown._core.console.quoting import agents_words, title_of
from gastown._views.formatting import fit
from gastown.api._areas.reverts import QueuedRevert
from gastown.api._areas.tasks import SlingResult, TaskDetails
from gastown.api._records import TaskInfo


def task_table(tasks: Sequence[TaskInfo]) -> str:
    headings = ("id", "rig", "target", "status", "tries", "task")
    rows = [(t["id"], t["rig"], t["target"], t["status"], t["attempts"]) for t in tasks]
    columns = zip(headings[:-1], *rows, strict=True)
    taken = sum(2 + max(columns_of(str(cell)) for cell in column) for column in columns)
    room = max(20, screen_width() - taken)
    titles = (fit(title_of(task["text"]), room) for task in tasks)
    titled = [(*row, title) for row, title in zip(rows, titles, strict=True)]
    return table(headings, titled, empty="No tasks.")


def task_page(task: TaskDetails) -> str:
    slung = local_time(epoch_of(task["created_at"]))
    pulls = [request["pull_request"] for request in task["requests"] if request["pull_request"]]
    facts = [
        ("Task", f"{task['id']} in {task['rig']}, slung {slung}"),
        ("Status", task["status"] + (f": {task['reason']}" if task["reason"] else "")),
        ("Target", task["target"]),
        ("Attempts", task["attempts"]),
        ("Agent", task["agent"]),
        ("Polecat", task["polecat"] and f"{task['rig']}/{task['polecat']}"),
        ("After", ", ".join(task["after_all"])),
        ("Priority", task["priority"]),
        ("Attached", "\n".join(task["attachments"])),
        ("Reverts", task["reverts"]),
        ("Follows", task["follows"]),
        ("Issue", task["issue_url"]),
        ("Pull request", pulls[-1] if pulls else None),
        ("Salvage", task["salvage"]),
        *(("Request", f"{r['id']} ({r['status']}) from {r['branch']}") for r in task["requests"]),
    ]
    context = task["context"] and f"Context, from its swarm's file:\n\n{task['context']}"
    parts = (fields(facts), task["text"], context, words_on(task, screen_width()))
    return "\n\n".join(filter(None, parts))


def words_on(task: TaskInfo, width: int, *, is_whole: bool = True) -> str:
    """Quote the agent's summary or answer, or return "" if there is none."""
    return agents_words(
        task["summary"],
        is_answer=task["status"] == "answered",
        width=width,
        most_rows=None if is_whole else 6,
        rest=f"gt task show {task['id']}",
    )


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
        room = "the usage limit has ended" if result["held_until"] else room
        awaited = result["waits_for"]
        verb = "has" if len(awaited) == 1 else "have"
        wait = f"{' and '.join(awaited)} {verb} merged" if awaited else room
        base = slung["base"][:9] if slung["base"] else f"{slung['target']} as it is then"
        lines = [f"Queued {slung['issue']}. It starts once {wait}, from {base}.", result["landing"]]
    if result["attachments"]:
        lines.insert(1, f"Attached: {', '.join(result['attachments'])}")
    if result["started_daemons"]:
        lines.append(f"Started {', '.join(result['started_daemons'])}.")
    return "\n".join(lines)


def revert_outcome(result: QueuedRevert) -> str:
    undoing = result["undoing"]
    return (
        f"Queued {undoing['id']}, which undoes {undoing['reverts']}, as {undoing['request']}.\n"
        f"{result['landing']}\nFollow it: gt wait {undoing['id']}"
    )
