"""Makes the rows of each tab from a frame."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gastown._core.console.durations import epoch_of
from gastown._core.console.output import Line
from gastown._core.console.quoting import title_of
from gastown._tui.frame import Frame
from gastown._views.feed import kind_cell, time_of
from gastown._views.formatting import (
    STATE_STYLES,
    age,
    by_urgency,
    fit,
    severity_style,
    short_number,
)
from gastown._views.loops import brief_text, loop_style, waiting_text
from gastown._views.polecats import address_of
from gastown._views.request import is_for_person, standing_of
from gastown._views.status import conflicts_of, task_text
from gastown._views.swarms import outcome_counts
from gastown.api._areas.dashboard import EndedTask, Vitals
from gastown.api._areas.status import AttentionInfo, LoopBrief
from gastown.api._records import PolecatInfo, RequestInfo

_BAR_WIDTH = 10
_END_STYLES = {"merged": "green", "answered": "green", "failed": "red", "blocked": "yellow"}


@dataclass(frozen=True)
class Row:
    key: str
    cells: Line
    title: str
    text: str = ""
    """What the lower pane shows, unless that has to be fetched."""
    rig: str | None = None
    polecat: PolecatInfo | None = None
    request: RequestInfo | None = None
    mail: str | None = None
    task_id: str | None = None
    ended: EndedTask | None = None
    """Its task, if that has ended or is blocked."""
    is_open: bool = False
    """It stands for a task that is under way."""

    @property
    def request_id(self) -> str | None:
        return self.request["id"] if self.request else self.ended["request"] if self.ended else None

    def matches(self, wanted: str) -> bool:
        words = " ".join([self.title, *(text for text, _ in self.cells)]).lower()
        return all(word in words for word in wanted.lower().split())


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    """The last column takes the room that is left."""
    rows: Callable[[Frame], Iterator[Row]]
    empty: str


def _fleet(frame: Frame) -> Iterator[Row]:
    needs = frame.overview["status"]["needs_you"]
    questions = {need["spawn_id"]: need["mail"] for need in needs if need["kind"] == "help"}
    for polecat in sorted(frame.polecats, key=by_urgency):
        yield Row(
            polecat["spawn_id"],
            _polecat_cells(frame, polecat),
            f"{address_of(polecat)}  {polecat['issue']}",
            f"{polecat['state']}: {polecat['reason']}",
            rig=polecat["rig"],
            polecat=polecat,
            mail=questions.get(polecat["spawn_id"]),
            task_id=polecat["issue"],
            is_open=all(task["id"] != polecat["issue"] for task in frame.board["ended"]),
        )
    for rig in frame.rigs:
        yield from (_loop_row(rig["name"], loop) for loop in rig["loops"])
        for task_id in rig["queued_tasks"]:
            task = frame.overview["tasks"][task_id]
            upcoming = "after a task" if task["after"] else "start"
            words = (task_id, "queued", "-", upcoming, "-", "-", "-", task["text"])
            cells = [(word, "dim") for word in words]
            yield Row(
                task_id, cells, task_id, task["text"], rig["name"], task_id=task_id, is_open=True
            )


def _loop_row(rig: str, loop: LoopBrief) -> Row:
    cells = [(f"loop {fit(loop['id'], 16)}", "bold"), (loop["state"], loop_style(loop))]
    cells += [(word, "") for word in ("-", loop["step"], "-", "-", "-", brief_text(loop))]
    text = "\n".join(filter(None, [brief_text(loop), waiting_text(loop), f"In {loop['checkout']}"]))
    return Row(f"loop:{loop['checkout']}:{loop['id']}", cells, f"Loop {loop['id']}", text, rig)


def _polecat_cells(frame: Frame, polecat: PolecatInfo) -> Line:
    state, vitals = polecat["state"], frame.board["vitals"][polecat["spawn_id"]]
    cpu = frame.cpu.get(polecat["spawn_id"]) if vitals["alive"] else None
    is_frozen = frame.overview["modes"][polecat["rig"]]["frozen"]
    rig = next(rig for rig in frame.rigs if rig["name"] == polecat["rig"])
    rivals = ", ".join(conflicts_of(rig, polecat["name"]))
    task = task_text(frame.overview, polecat["issue"])
    return [
        (address_of(polecat) if len(frame.rigs) > 1 else polecat["name"], "bold"),
        ("frozen" if is_frozen else state, STATE_STYLES[state]),
        (age(vitals["quiet_for"]) if vitals["alive"] and state != "waiting" else "-", ""),
        (_next_action(polecat, vitals), "dim" if state == "working" else ""),
        ("-" if cpu is None else f"{cpu:.0%}", ""),
        (_megabytes(vitals["memory_bytes"]), ""),
        (short_number(vitals["task_tokens"]) if vitals["task_tokens"] else "-", ""),
        (f"(conflicts: {rivals}) {task}", "yellow") if rivals else (task, ""),
    ]


def _next_action(polecat: PolecatInfo, vitals: Vitals) -> str:
    action = polecat["next_action"].replace("_", " ")
    if polecat["action"] != "none":
        return f"{action} now"
    if vitals["next_action_in"] is None:
        return "-"
    return f"{action} in {age(vitals['next_action_in'])}"


def _megabytes(size: int | None) -> str:
    if not size:
        return "-"
    return f"{size / (1 << 30):.1f}G" if size >= 1000 << 20 else f"{max(1, size >> 20)}M"


def _needs(frame: Frame) -> Iterator[Row]:
    polecats = {polecat["spawn_id"]: polecat for polecat in frame.polecats}
    requests = {request["id"]: request for rig in frame.rigs for request in rig["queue"]}
    ended, under_way = {task["id"]: task for task in frame.board["ended"]}, frame.overview["tasks"]
    for need in frame.overview["status"]["needs_you"]:
        ids = [*need["key"].split(":"), need["spawn_id"] or ""]
        polecat = next((polecats[key] for key in ids if key in polecats), None)
        request = next((requests[key] for key in ids if key in requests), None)
        ids += [each["issue"] or "" for each in (polecat, request) if each]
        task_id = next((key for key in ids if key in ended or key in under_way), None)
        cells = [
            (need["severity"], severity_style(need["severity"])),
            (_age_of(frame, epoch_of(need["since"])) if need["since"] else "-", "dim"),
            (need["subject"], ""),
        ]
        yield Row(
            need["key"],
            cells,
            need["subject"],
            _need_text(frame, need),
            rig=need["rig"],
            polecat=polecat,
            request=request,
            mail=need["mail"],
            task_id=task_id,
            ended=ended.get(task_id or ""),
            is_open=task_id is not None and task_id not in ended,
        )


def _need_text(frame: Frame, need: AttentionInfo) -> str:
    bodies = (mail["body"] for mail in frame.board["mail"] if mail["id"] == need["mail"])
    detail = need["detail"] or next(bodies, "")
    # The table and the pane's title have room only for the start of a long subject.
    subject = need["subject"] if len(need["subject"]) > 70 else ""
    return "\n\n".join(filter(None, [f"$ {need['command']}", subject, detail]))


def _queue(frame: Frame) -> Iterator[Row]:
    for request in (request for rig in frame.rigs for request in rig["queue"]):
        cells = [
            (request["id"], "bold"),
            (request["rig"], ""),
            (request["target"], ""),
            (standing_of(request), "yellow" if is_for_person(request) else "cyan"),
            (_age_of(frame, epoch_of(request["created_at"])), "dim"),
            (task_text(frame.overview, request["issue"]) or request["branch"], ""),
        ]
        yield Row(
            request["id"],
            cells,
            f"{request['id']}  {request['branch']}",
            rig=request["rig"],
            request=request,
            task_id=request["issue"],
            is_open=request["issue"] is not None,
        )


def _done(frame: Frame) -> Iterator[Row]:
    for task in frame.board["ended"]:
        title = title_of(task["text"], 160)
        cells = [
            (task["id"], "bold"),
            (task["status"], _END_STYLES.get(task["status"], "dim")),
            (_age_of(frame, epoch_of(task["updated_at"])), "dim"),
            (f"{task['rig']}: {title}" if len(frame.rigs) > 1 else title, ""),
        ]
        heading = f"{task['id']}  {title}"
        yield Row(task["id"], cells, heading, rig=task["rig"], task_id=task["id"], ended=task)


def _swarms(frame: Frame) -> Iterator[Row]:
    for swarm in (swarm for rig in frame.rigs for swarm in rig["swarms"]):
        completed, total = swarm["completed"], swarm["total"]
        filled = _BAR_WIDTH * completed // max(1, total)
        cells = [
            (swarm["name"], "bold"),
            (swarm["rig"], ""),
            (f"{'█' * filled}{'░' * (_BAR_WIDTH - filled)} {completed}/{total}", "green"),
            (outcome_counts(swarm), ""),
        ]
        listing = frame.board["swarm_listings"][swarm["id"]]
        yield Row(swarm["id"], cells, f"{swarm['name']}  {swarm['id']}", listing, swarm["rig"])


def _mail(frame: Frame) -> Iterator[Row]:
    for mail in frame.board["mail"]:
        words = (mail["id"], _age_of(frame, mail["sent_at"]), mail["sender"], mail["subject"])
        cells = [(word, "dim" if mail["read"] else "") for word in words]
        yield Row(mail["id"], cells, mail["subject"], mail["body"], mail=mail["id"])


def _events(frame: Frame) -> Iterator[Row]:
    for event in frame.board["events"]:
        kind, style = kind_cell(event)
        about = event["polecat"] or event["issue"] or event["rig"] or "town"
        cells = [(time_of(event), "dim"), (about, ""), (kind, style), (event["reason"], "")]
        title = f"{kind.strip()}, by {event['actor']}"
        text = f"{event['reason']}\n\n{event['details'].get('screen', '')}"
        yield Row(str(event["id"]), cells, title, text, event["rig"], task_id=event["issue"])


def _age_of(frame: Frame, epoch: float) -> str:
    return age(frame.overview["read_at"] - epoch)


TABLES = (
    Table(
        "Fleet",
        ("polecat", "state", "quiet", "next", "cpu", "mem", "tokens", "task"),
        _fleet,
        "No polecats. Press s to sling a task.",
    ),
    Table("Needs you", ("severity", "age", "what"), _needs, "Nothing needs you."),
    Table(
        "Queue",
        ("request", "rig", "target", "status", "age", "task"),
        _queue,
        "No merge request is open.",
    ),
    Table("Swarms", ("swarm", "rig", "ended", "tasks"), _swarms, "No swarm is under way."),
    Table("Mail", ("id", "age", "from", "subject"), _mail, "No mail."),
    Table("Events", ("time", "about", "event", "why"), _events, "Nothing has happened yet."),
    Table("Done", ("task", "outcome", "age", "what"), _done, "No task has ended yet."),
)
FLEET, NEEDS = TABLES[:2]
