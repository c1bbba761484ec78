"""Every move of a task, polecat and merge request is either made with its event, or refused."""

import ast
import itertools
import re
from pathlib import Path

import pytest
from sqlmodel import select

from gastown._core.errors import Conflict
from gastown._core.ledger.alerts import AlertSpec, open_alerts, raise_alert
from gastown._core.store.session import writing
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.polecats import Phase, Polecat, Task, TaskStatus
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.town import Town
from polecat._state.polecats import set_phase
from polecat._state.requests import alert_prefix, move_request
from polecat._state.tasks import set_status
from polecat._state.transitions import InvalidTransition

ROOT = Path(__file__).parents[3]
PACKAGES = ("gastown", "polecat", "witness", "refinery", "deacon")


@pytest.fixture
def db(tmp):
    with writing(Town(tmp)) as session:
        yield session


def task(status):
    return Task(id="gt-1", rig="shop", status=status, author="person", agent="sh", text="Work")


def polecat(phase):
    names = {"id": "1", "rig": "shop", "name": "ash", "task_id": "gt-1", "branch": "b"}
    return Polecat(phase=phase, agent="sh", slot=1, **names)


def request(status):
    names = {"id": "mr-1", "rig": "shop", "worker": "ash", "branch": "b", "commit": "c"}
    return MergeRequest(status=status, updated_at=0, **names)


def try_all_moves(db, states, make, field, move):
    """Return what each state can become, and the kinds of event that each new state records."""
    reached, kinds = {state: set() for state in states}, {}
    for old, new in itertools.product(states, repeat=2):
        row, seen = make(old), len(db.exec(select(Event)).all())
        try:
            move(db, row, new, "a reason")
        except InvalidTransition:
            assert getattr(row, field) == old
            assert len(db.exec(select(Event)).all()) == seen
        else:
            assert getattr(row, field) == new
            [event] = db.exec(select(Event)).all()[seen:]
            assert event.reason.endswith("a reason")
            reached[old].add(new)
            kinds.setdefault(new, set()).add(event.kind)
    return {state: " ".join(sorted(after)) for state, after in reached.items()}, kinds


def test_the_moves_of_a_task(db):
    reached, kinds = try_all_moves(db, TaskStatus, task, "status", set_status)

    assert reached == {
        "queued": "blocked cancelled running submitted",
        "running": "answered blocked cancelled failed merged queued submitted",
        "blocked": "answered cancelled failed merged queued submitted",
        "submitted": "blocked cancelled failed merged queued",
        "failed": "cancelled queued submitted",
        "cancelled": "queued submitted",
        "merged": "reverted",
        "answered": "",
        "reverted": "merged",
    }
    assert kinds == {status: {f"task_{status}"} for status in TaskStatus}


def test_the_moves_of_a_polecat(db):
    reached, kinds = try_all_moves(db, Phase, polecat, "phase", set_phase)

    assert reached == {
        "spawning": "removing running",
        "running": "completed removing",
        "completed": "removing",
        "removing": "removed",
        "removed": "",
    }
    assert kinds == {
        "running": {"spawned"},
        "completed": {"done"},
        "removing": {"removing"},
        "removed": {"nuked"},
    }


def test_the_moves_of_a_request(db):
    reached, kinds = try_all_moves(db, RequestStatus, request, "status", move_request)

    assert reached == {
        "queued": "conflict failed held merged processing queued rejected",
        "processing": "conflict failed held merged queued rejected",
        "held": "conflict failed merged queued rejected",
        **dict.fromkeys(("conflict", "failed", "rejected"), "merged queued rejected"),
        "merged": "",
    }
    assert kinds == {status: {f"request_{status}"} for status in RequestStatus}


def test_a_quiet_move_changes_nothing_else_and_still_obeys_the_table(db):
    queued = request(RequestStatus.QUEUED)
    raise_alert(db, AlertSpec(f"{alert_prefix(queued)}held", "It waits"))
    db.to_wake.clear()

    move_request(db, queued, RequestStatus.PROCESSING, "", quiet=True)

    assert (queued.status, queued.updated_at, db.to_wake) == ("processing", 0, set())
    assert db.exec(select(Event.kind)).all() == ["alert"] and len(open_alerts(db)) == 1
    with pytest.raises(Conflict, match="cannot make the request mr-1 queued: it is merged"):
        move_request(db, request(RequestStatus.MERGED), RequestStatus.QUEUED, "", quiet=True)


def state_writers(source):
    """Yield each function in `source` that writes a `phase` or `status`, by attribute or by SQL."""
    # Mail, nudges and the verifier's reports have a `status` too, and go by these names.
    others = ("letter", "mail", "nudge", "report")
    update = r"\bupdate\((Task|Polecat|MergeRequest)\)|\bUPDATE (task|polecat|merge_request)\b"
    for function in ast.walk(ast.parse(source)):
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        text = ast.unparse(function)
        by_sql = re.search(update, text) and re.search(r"\b(status|phase) ?=[^=]", text)
        if by_sql or any(
            isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Store)
            and node.attr in ("status", "phase")
            and ast.unparse(node.value) not in others
            for node in ast.walk(function)
        ):
            yield function.name


@pytest.mark.parametrize(
    "write",
    [
        "row.status, row.reason = 'merged', ''",
        "db.need(Polecat, key).phase = 'removed'",
        "db.exec(update(Task).values(status='merged'))",
        "db.execute('UPDATE merge_request SET status = 1')",
    ],
)
def test_the_search_for_writers_finds_each_way_to_write(write):
    assert list(state_writers(f"def stray(db):\n    {write}")) == ["stray"]


def test_each_state_has_one_writer():
    assert {
        f"{path.relative_to(ROOT)}: {function}"
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for function in state_writers(path.read_text())
    } == {
        "polecat/_state/polecats.py: set_phase",
        "polecat/_state/requests.py: move_request",
        "polecat/_state/tasks.py: set_status",
    }
