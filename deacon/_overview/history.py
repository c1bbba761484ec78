"""Gathers the story of a task or of one polecat: its events, and where its work is now."""

from collections.abc import Sequence

from sqlmodel import col, select

from deacon._overview.feed import event_json
from gastown._core.console.text import did_you_mean, sentence
from gastown._core.errors import GtError, NoAnswer, NotFound
from gastown._core.rigs.lookup import rig_here, rig_named
from gastown._core.rigs.repo import target_ref
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.polecats import Phase, Polecat, Salvage, Task
from gastown._core.store.tables.queue import OPEN, MergeRequest, RequestStatus
from gastown._core.system.git import read_ref
from gastown._core.tmux.client import capture_history
from gastown._core.town import Town
from gastown.api._areas.history import Story, WorkPlace
from gastown.api._records import PolecatInfo, what_is_next
from polecat._lifecycle.choice import held_by_limits, why_held
from polecat._sandbox.spent_branches import KEPT, command_to_restore
from polecat._state.polecats import pane_of, polecat_on, sandbox_of
from polecat._state.requests import requests_of
from polecat._state.tasks import task_json
from witness._patrol.cases import current_cases
from witness._patrol.report import case_json

_SCREEN_LINES = 60


def find_story(town: Town, wanted: str, rig_name: str | None) -> Story:
    task_id, polecat = _find_subject(town, wanted, rig_name)
    with reading(town) as db:
        task = db.need(Task, task_id)
        query = select(Event).where(Event.task_id == task.id).order_by("id")
        events, live = db.exec(query).all(), polecat_on(db, task.id)
        places, held = _work_places(db, task, live), held_by_limits(db, task.rig).get(task.id)
    if polecat:
        events = _events_during(polecat, events)
        live = live if live and live.id == polecat.id else None
    stored = next((e.details["screen"] for e in reversed(events) if e.details.get("screen")), "")
    now, asker, screen = _state_and_screen(town, live) if live else (None, None, "")
    return Story(
        task=task_json(task),
        polecat=polecat.address if polecat else None,
        events=[event_json(event) for event in events],
        now=why_held(task.id, held) if held else now,
        asker=asker,
        last_screen=screen or stored,
        work=[WorkPlace(where=where, command=command) for where, command in places],
    )


def _find_subject(town: Town, wanted: str, rig_name: str | None) -> tuple[str, Polecat | None]:
    """Find the task's id, and the polecat if one was named: the live one, or else the last."""
    key = wanted.strip().lower().rstrip("/").replace("/polecats/", "/")
    prefix, _, name = key.rpartition("/")
    rig = rig_named(town, named).name if (named := prefix or rig_name) else None
    with reading(town) as db:
        request = db.get(MergeRequest, key)
        if task := db.get(Task, (request and request.task_id) or key):
            return task.id, None
        query = select(Polecat).where(Polecat.name == name).order_by(col(Polecat.created_at))
        latest = {p.rig: p for p in db.exec(query) if rig in (None, p.rig)}
        known = [] if latest else db.exec(select(Polecat.name).distinct()).all()
    if not latest:
        raise NotFound(
            f"there is no polecat or task '{wanted}'",
            did_you_mean(name, known) + "`gt task list` and `gt feed` show what there has been.",
        )
    if len(latest) > 1 and (here := rig_here(town)) and here.name in latest:
        latest = {here.name: latest[here.name]}
    matches = [p for p in latest.values() if p.phase != Phase.REMOVED] or list(latest.values())
    if len(matches) > 1:
        names = ", ".join(polecat.address for polecat in matches)
        raise GtError(f"more than one rig has had a polecat '{name}'", f"Name one of {names}.")
    return matches[0].task_id, matches[0]


def _events_during(polecat: Polecat, events: Sequence[Event]) -> list[Event]:
    """Keep the polecat's own events, and the task's since the polecat before and until the next."""
    part: list[Event] = []
    begun = False
    for event in events:
        if event.spawn_id not in (None, polecat.id):
            if begun:
                break
            part.clear()
        else:
            begun |= event.spawn_id == polecat.id
            part.append(event)
    return part


def _state_and_screen(town: Town, polecat: Polecat) -> tuple[str | None, PolecatInfo | None, str]:
    """Say how the Witness assesses a live polecat, give it if it has a dialog, and its screen."""
    settings, _ = last_good_settings(town, polecat.rig)
    now, asker, pane = None, None, None
    for case in current_cases(town, polecat.rig, settings, only=[polecat.id]):
        now = sentence(f"{polecat.address} is {case.verdict.state}: {case.verdict.reason}")
        info = case_json(town, case)
        asker = info if info["dialog"] else None
        if upcoming := what_is_next(info, case.seen.wall):
            now += f" Next: {upcoming}."
        pane = case.pane
    try:
        pane = pane or pane_of(town, polecat)  # A case has a pane only while the polecat runs.
        return now, asker, capture_history(town, pane, _SCREEN_LINES) if pane else ""
    except NoAnswer:
        return now, asker, ""


def _work_places(db: Db, task: Task, live: Polecat | None) -> list[tuple[str, str]]:
    """List each place that has some of the task's work, with a command to get at it."""
    places = [_request_place(db.town, request) for request in requests_of(db, task.id)[-1:]]
    if task.status == "reverted":
        places.append((f"Off {task.target} again, since {task.reason}", ""))
    if live:
        where = f"In the sandbox {sandbox_of(db.town, live)}"
        places.append((where, f"gt polecat git-state {live.address}"))
    saved = select(Salvage).where(Salvage.task_id == task.id).order_by("created_at")
    places += [
        (
            f"In {found.id}, from {found.polecat}: {found.summary}",
            f"gt salvage restore {found.id} DIR",
        )
        for found in db.exec(saved)
    ]
    if task.status == "answered":
        places.append(("It ended in an answer, and nothing was merged.", f"gt task show {task.id}"))
    repo = db.town.repo(task.rig)
    places += [
        (f"Kept from the deleted branch {branch}", command_to_restore(db.town, task.rig, branch))
        for branch in db.exec(select(Polecat.branch).where(Polecat.task_id == task.id))
        if read_ref(repo, f"{KEPT}/{branch}")
    ]
    if task.start_commit and not places:
        places.append(
            (f"Pushed, as the commit {task.start_commit[:9]}", f"gt task retry {task.id}")
        )
    if not places and task.status == "merged":
        places.append(("On the target branch.", ""))
    return places or [("There is none: nothing was changed, or its salvage has expired.", "")]


def _request_place(town: Town, request: MergeRequest) -> tuple[str, str]:
    command = f"gt mq status {request.id}"
    if request.status == RequestStatus.MERGED:
        return f"Merged, as the commit {(request.merge_commit or request.commit)[:9]}", command
    if request.status in OPEN:
        place = f"In {request.id}, as {request.commit[:9]}"
        if request.pull_request:
            place = f"At {request.pull_request}, in {request.id}"
        elif read_ref(town.repo(request.rig), target_ref(request.branch)):
            place = f"On {request.branch}, in {request.id}"
        return f"{place}, which is {request.status}", command
    return f"In {request.id}, as {request.commit[:9]}, which ended as {request.status}", command
