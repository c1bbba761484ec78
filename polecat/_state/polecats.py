"""A polecat's phase and its allowed moves, and finding a polecat, its lock, process and pane."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlmodel import col, select

from gastown._core.caller import SPAWN_MARKER
from gastown._core.console.text import did_you_mean
from gastown._core.errors import GtError, NotFound
from gastown._core.ledger.events import record
from gastown._core.rigs.lookup import rig_here, rig_named
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import LIVE, Phase, Polecat, Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import locked
from gastown._core.system.process_table import Marker
from gastown._core.system.processes import ProcessId
from gastown._core.tmux.client import find_pane
from gastown._core.tmux.pane import Pane
from gastown._core.town import Town
from polecat._agents.interface import Workplace
from polecat._state.transitions import InvalidTransition

_NEXT: dict[str, set[Phase]] = {
    Phase.SPAWNING: {Phase.RUNNING, Phase.REMOVING},
    Phase.RUNNING: {Phase.COMPLETED, Phase.REMOVING},
    Phase.COMPLETED: {Phase.REMOVING},
    Phase.REMOVING: {Phase.REMOVED},
    Phase.REMOVED: set(),
}
_EVENT = {
    Phase.RUNNING: "spawned",
    Phase.COMPLETED: "done",
    Phase.REMOVING: "removing",
    Phase.REMOVED: "nuked",
}


def set_phase(db: Db, polecat: Polecat, phase: Phase, reason: str, **details: Any) -> None:
    """Move a polecat to `phase` and record the event. No other code assigns `phase`."""
    if phase not in _NEXT[polecat.phase]:
        address = polecat.address
        raise InvalidTransition(f"polecat {address}", polecat.phase, phase, f"gt why {address}")
    polecat.phase = phase
    record(db, _EVENT[phase], reason, polecat, **details)


def live_polecats(db: Db, rig: str | None = None) -> Sequence[Polecat]:
    """Return the polecats that are not removed yet, including those being made or removed."""
    query = select(Polecat).where(col(Polecat.phase).in_(LIVE)).order_by(Polecat.rig, Polecat.name)
    return db.exec(query.where(Polecat.rig == rig) if rig else query).all()


def polecat_on(db: Db, task_id: str) -> Polecat | None:
    query = select(Polecat).where(Polecat.task_id == task_id, Polecat.phase != Phase.REMOVED)
    return db.exec(query).first()


def polecat_named(db: Db, rig: str, name: str) -> Polecat | None:
    query = select(Polecat).where(Polecat.name == name, Polecat.phase != Phase.REMOVED)
    return next((polecat for polecat in db.exec(query) if polecat.rig == rig), None)


def find_polecat(town: Town, wanted: str, rig_name: str | None = None) -> Polecat:
    """Find a live polecat by `name`, `rig/name` or `rig/polecats/name`, in any letter case.

    Its spawn id finds it too. A name passes to a later polecat, but a spawn id never does.
    """
    prefix, _, name = wanted.strip().lower().rstrip("/").replace("/polecats/", "/").rpartition("/")
    rig = rig_named(town, named).name if (named := prefix or rig_name) else None
    with reading(town) as db:
        polecats, spawned = live_polecats(db, rig), db.get(Polecat, name)
    if spawned and spawned.phase == Phase.REMOVED:
        raise NotFound(
            f"{spawned.address} has been removed", f"`gt why {spawned.task_id}` tells its story."
        )
    matches = [polecat for polecat in polecats if name in (polecat.name, polecat.id)]
    if len(matches) > 1 and (here := rig_here(town)):
        matches = [polecat for polecat in matches if polecat.rig == here.name] or matches
    if len(matches) > 1:
        names = ", ".join(polecat.address for polecat in matches)
        raise GtError(f"more than one rig has a polecat '{name}'", f"Name one of {names}.")
    if not matches:
        raise NotFound(
            f"there is no polecat '{wanted}'",
            did_you_mean(name, [polecat.name for polecat in polecats])
            + "`gt polecat list --all` shows who is there, and `gt why NAME` who was.",
        )
    return matches[0]


def polecat_here(town: Town) -> Polecat | None:
    """Return the polecat that the caller is, or whose sandbox is the caller's working folder."""
    with reading(town) as db:
        if spawn_id := town.caller.spawn_id:
            polecat = db.get(Polecat, spawn_id)
            return polecat if polecat and polecat.phase != Phase.REMOVED else None
        here = town.caller.folder
        if here.is_relative_to(town.root):
            match here.relative_to(town.root).parts:
                case (rig, "polecats", name, *_):
                    return polecat_named(db, rig, name)
    return None


def this_polecat(town: Town, action: str) -> Polecat:
    if polecat := polecat_here(town):
        return polecat
    raise NotFound(
        f"cannot {action}: this is not a live polecat's sandbox",
        "Run it in one. `gt polecat status NAME` shows its path.",
    )


def lock_of(town: Town, polecat: Polecat) -> Path:
    """Return the lock file to hold while spawning, launching, finishing or removing a polecat."""
    return town.spawn_dir(polecat.id) / "lock"


@contextmanager
def holding(town: Town, polecat: Polecat, *, wait: float) -> Iterator[Polecat]:
    """Hold a polecat's lock, and yield its row, read again after the lock was taken."""
    with locked(lock_of(town, polecat), wait=wait, what=f"the polecat {polecat.address}"):
        yield reread(town, polecat)


def reread(town: Town, polecat: Polecat) -> Polecat:
    with reading(town) as db:
        return db.need(Polecat, polecat.id)


def target_of(town: Town, polecat: Polecat) -> str:
    """Return the branch that its work is to land on."""
    with reading(town) as db:
        return db.need(Task, polecat.task_id).target


def sandbox_of(town: Town, polecat: Polecat) -> Path:
    return town.sandbox(polecat.rig, polecat.name)


def repo_of(town: Town, polecat: Polecat) -> Path:
    """Return the repository that a polecat's sandbox is a worktree of."""
    return _repo_of(town, polecat.rig, polecat.name)


def _repo_of(town: Town, rig: str, name: str) -> Path:
    # Version 0.1 made its sandboxes in the rig's repository, and they may still be in use.
    private = town.polecat_repo(rig, name)
    return private if private.exists() else town.repo(rig)


def marker_of(polecat: Polecat) -> Marker:
    return SPAWN_MARKER, polecat.id


def process_of(polecat: Polecat) -> ProcessId | None:
    return ProcessId(polecat.pid, polecat.pid_started) if polecat.pid else None


def pane_of(town: Town, polecat: Polecat) -> Pane | None:
    return find_pane(town, polecat.address, polecat.launch_tag)


def workplace_of(town: Town, rig: Rig, polecat: Polecat) -> Workplace:
    turn = len(polecat.earlier_agents)
    return _workplace(town, rig.name, rig.url, polecat.name, polecat.id, turn)


def state_dirs_of(town: Town, polecat: Polecat) -> list[Path]:
    """Return the folder of each agent that it has had, oldest first."""
    return [_state_dir(town, polecat.id, turn) for turn in range(len(polecat.earlier_agents) + 1)]


def _state_dir(town: Town, spawn_id: str, turn: int) -> Path:
    return town.spawn_dir(spawn_id) / (f"agent-{turn}" if turn else "agent")


@lru_cache(maxsize=1024)  # Joining paths is slow, and each patrol asks for every polecat's.
def _workplace(town: Town, rig: str, origin: str, name: str, spawn_id: str, turn: int) -> Workplace:
    return Workplace(
        sandbox=town.sandbox(rig, name),
        state_dir=_state_dir(town, spawn_id, turn),
        town_root=town.root,
        repo=_repo_of(town, rig, name),
        origin=origin,
    )
