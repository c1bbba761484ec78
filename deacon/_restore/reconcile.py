"""Corrects the restored records by the evidence. It changes nothing but the records."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import col, delete, select

from deacon._restore.decide import TaskFacts, still_there, task_outcome
from deacon._restore.evidence import Evidence, Refs, launch_of
from gastown._core.ledger.events import record
from gastown._core.rigs.repo import target_ref
from gastown._core.rigs.slots import free_slot
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import ENDED, Phase, Polecat, Salvage, Task, TaskStatus
from gastown._core.store.tables.queue import OPEN, MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import DaemonRecord, Rig
from gastown._core.system.git import contains_change, is_ancestor, try_git
from gastown._core.system.processes import identify
from polecat._sandbox.task_files import task_file
from polecat._state.order import tasks_before
from polecat._state.polecats import live_polecats, polecat_on, set_phase
from polecat._state.requests import move_request, pin_name, requests_of
from polecat._state.tasks import set_status

_FOUND = "it was found on the disk, and its record was lost"
_LANDED = "it has landed meanwhile"
_AT_WORK = (Phase.SPAWNING, Phase.RUNNING)


def reconcile(db: Db, evidence: Evidence) -> set[str]:
    """Return the ids of the tasks whose status was changed."""
    new_rigs = _rigs(db, evidence)
    found = {task.id for task in _unknown_tasks(db, evidence)}
    new, gone = _polecats(db, evidence)
    found |= _bare_texts(db, evidence)
    for rig in new_rigs:
        rig.slot = free_slot(db)
    _salvages(db, evidence)
    for name, refs in evidence.refs.items():
        _known_requests(db, name, refs, evidence.with_files)
        _unknown_requests(db, db.need(Rig, name), refs)
    _hand_on_work(db, evidence, gone)
    return found | _tasks(db, evidence, {polecat.task_id for polecat in new})


def _rigs(db: Db, evidence: Evidence) -> list[Rig]:
    """Forget the rigs that have no folder, and return those that were not on record."""
    for rig in db.exec(select(Rig)).all():
        if not db.town.rig_dir(rig.name).exists():
            theirs = col(DaemonRecord.address).startswith(f"{rig.name}/", autoescape=True)
            db.exec(delete(DaemonRecord).where(theirs))
            its_open = MergeRequest.rig == rig.name, col(MergeRequest.status).in_(OPEN)
            for request in db.exec(select(MergeRequest).where(*its_open)).all():
                move_request(db, request, RequestStatus.REJECTED, "its rig was removed")
            db.delete(rig)
    new = [rig for rig in evidence.rigs if not db.get(Rig, rig.name)]
    for rig in new:
        db.add(rig)
        record(db, "reconciled", f"{rig.name} was found on the disk", rig=rig.name)
        check = f"`gt rig set {rig.name} --branch BRANCH` corrects it if that is wrong."
        db.town.caller.listener.warn(
            f"The branch of {rig.name} is taken to be {rig.branch}. {check}"
        )
    return new


def _unknown_tasks(db: Db, evidence: Evidence) -> list[Task]:
    """Add each task that only the disk knows. It waits for the person, unless it is under way."""
    new = [task for task in evidence.tasks if db.get(Rig, task.rig) and not db.get(Task, task.id)]
    for task in new:
        db.add(task)
        set_status(db, task, TaskStatus.BLOCKED, _FOUND)
    for task in new:  # A task that it came after may have ended without a trace.
        task.come_after([before.id for before in tasks_before(db, task)])
    return new


def _bare_texts(db: Db, evidence: Evidence) -> set[str]:
    """Add the tasks of which only the text is left, before it is cleared away as an orphan's."""
    unknown = {name for name in evidence.with_files if db.get(Task, name) is None}
    found = {name for name in unknown if evidence.rigs and task_file(db.town, name).exists()}
    for task_id in found:
        task = _task_for(db, task_id, evidence.rigs[0].name, "")
        reason = f"only its text was found, so {task.rig} and {task.target} are guesses"
        set_status(db, task, TaskStatus.BLOCKED, reason, catching_up=True)
    return found


def _task_for(db: Db, task_id: str, rig: str, text: str) -> Task:
    """Return the task, or a stand-in for one that is known only by its id."""
    if task := db.get(Task, task_id):
        return task
    file = task_file(db.town, task_id)
    task = Task(
        id=task_id,
        rig=rig,
        status=TaskStatus.CANCELLED,
        reason=_FOUND,
        author=db.town.caller.author,
        agent="",
        text=file.read_text(errors="replace") if file.exists() else text,
        target=db.need(Rig, rig).branch,
        no_merge=True,
    )
    db.add(task)
    return task


def _polecats(db: Db, evidence: Evidence) -> tuple[list[Polecat], list[Polecat]]:
    """Return the polecats that were not on record, and those that turn out to be removed."""
    new = []
    for found in sorted(evidence.polecats, key=lambda polecat: polecat.created_at):
        known = db.get(Polecat, found.id)
        if known is None and db.get(Rig, found.rig) is not None:
            task = _task_for(db, found.task_id, found.rig, f"The work of {found.address}.")
            found.agent, found.base = task.agent, _base_of(db, found, task)
            task.attempts += 1
            db.add(found)
            record(db, "reconciled", _FOUND, found)
            new.append(found)
        elif known and not known.launches:  # With none, a removal would salvage nothing.
            known.launches, known.base = 1, _base_of(db, known, db.need(Task, known.task_id))
            if known.phase == Phase.SPAWNING:
                set_phase(db, known, Phase.RUNNING, "it was launched meanwhile")
    live = live_polecats(db)
    running = {spawn_id for spawn_id, pane in evidence.panes.items() if not pane.dead}
    on_disk = {polecat.id for polecat in live if _is_on_disk(db, polecat)}
    # A later polecat of the same name counts even if it has been removed.
    later = select(Polecat).where(col(Polecat.name).in_({polecat.name for polecat in live}))
    kept = still_there(db.exec(later), running, on_disk)
    gone = [polecat for polecat in live if polecat.id not in kept]
    for polecat in gone:
        polecat.pid = polecat.pending = None
        polecat.removed_at, polecat.removal_reason = time.time(), "it was removed meanwhile"
        if polecat.phase != Phase.REMOVING:
            set_phase(db, polecat, Phase.REMOVING, polecat.removal_reason)
        set_phase(db, polecat, Phase.REMOVED, polecat.removal_reason)
    for polecat in live:
        if polecat.id in kept:
            _follow_pane(polecat, evidence)
    return new, gone


def _is_on_disk(db: Db, polecat: Polecat) -> bool:
    """One that is being made or removed may have no sandbox yet, or none any more."""
    town, name = db.town, (polecat.rig, polecat.name)
    if polecat.phase in (Phase.SPAWNING, Phase.REMOVING):
        return town.spawn_dir(polecat.id).exists()
    return any(map(os.path.lexists, (town.sandbox(*name), town.polecat_repo(*name))))


def _base_of(db: Db, polecat: Polecat, task: Task) -> str:
    """Return where its work began, by the rig's own commits, since the agent may move its refs."""
    town, target = db.town, target_ref(task.target)
    tip = try_git(town.repo(polecat.rig), "rev-parse", "--verify", target).text
    repo = town.polecat_repo(polecat.rig, polecat.name)
    fork = repo.is_dir() and try_git(repo, "merge-base", tip, f"refs/heads/{polecat.branch}").text
    return task.base or fork or tip


def _follow_pane(polecat: Polecat, evidence: Evidence) -> None:
    """Put its latest launch on record, or the Witness would end that and launch it again."""
    pane = evidence.panes.get(polecat.id)
    if not pane or launch_of(pane) < polecat.launches:
        return
    if (launch_of(pane), pane.pid) != (polecat.launches, polecat.pid):
        polecat.launches, polecat.launched_at = launch_of(pane), time.time()
        polecat.pid, polecat.pid_started = (not pane.dead and identify(pane.pid)) or (None, "")
    polecat.pending, polecat.tmux_server = None, evidence.tmux_server


def _salvages(db: Db, evidence: Evidence) -> None:
    stored = {salvage.id for salvage in evidence.salvages}
    for expired in db.exec(select(Salvage)).all():
        if expired.id not in stored:
            db.delete(expired)
    for salvage in sorted(evidence.salvages, key=lambda each: each.created_at):
        # One whose label is damaged names no task, and is listed from the disk all the same.
        is_usable = bool(salvage.task_id) and db.get(Rig, salvage.rig) is not None
        if is_usable and db.get(Salvage, salvage.id) is None:
            text = f"Finish the work that {salvage.polecat} left: {salvage.summary}"
            task = _task_for(db, salvage.task_id, salvage.rig, text)
            if not db.get(Polecat, salvage.spawn_id) and task.status in ENDED:
                task.salvage_id = salvage.id
            db.add(salvage)


def _known_requests(db: Db, rig: str, refs: Refs, with_files: set[str]) -> None:
    """Close the open requests that have landed."""
    is_open = col(MergeRequest.status).in_(OPEN)
    for request in db.exec(select(MergeRequest).where(is_open, MergeRequest.rig == rig)).all():
        # Only the cleanup after a merge deletes a pin, and it deletes the task's files first.
        is_tidied = pin_name(request.id) not in refs.pins and request.task_id not in with_files
        if is_tidied or _has_landed(db, request, refs):
            move_request(db, request, RequestStatus.MERGED, _LANDED)
            request.landing, request.tidied = False, is_tidied


def _has_landed(db: Db, request: MergeRequest, refs: Refs) -> bool:
    """Look back through the target too, since a revert or a later edit hides a squash."""
    repo, target = db.town.repo(request.rig), refs.branches.get(request.target)
    if not target:
        return False
    candidate = refs.pins.get(f"candidates/{request.id}")
    if any(tip and is_ancestor(repo, tip, target) for tip in (request.commit, candidate)):
        return True
    span = f"{target}...{request.commit}"
    files = try_git(repo, "diff", "--name-only", "--no-renames", "-z", span).text.split("\0")[:-1]
    walk = ("--literal-pathspecs", "rev-list", "--first-parent", f"{request.commit}..{target}")
    edits = try_git(repo, *walk, "--", files[0]).text.split() if files else []
    return any(contains_change(repo, edit, request.commit) for edit in edits)


def _unknown_requests(db: Db, rig: Rig, refs: Refs) -> None:
    """Add a request for each pin that has none. It may have been refused, so it needs approval."""
    branch_at = {commit: branch for branch, commit in refs.branches.items()}
    for name, commit in refs.pins.items():
        kind, _, request_id = name.partition("/")
        if kind != "requests" or db.get(MergeRequest, request_id) is not None:
            continue
        branch = branch_at.get(commit, request_id)
        owner = db.exec(select(Polecat).where(Polecat.branch == branch)).first()
        task = owner and db.need(Task, owner.task_id)
        if owner and owner.phase in _AT_WORK:
            continue  # Its `gt done` may have failed. It is reminded to run that again.
        request = MergeRequest(
            id=request_id,
            rig=rig.name,
            task_id=task.id if task else None,
            worker=owner.name if owner else "mayor",
            branch=branch,
            commit=commit,
            target=task.target if task else rig.branch,
            no_merge=True,
            reason=_FOUND,
        )
        if _has_landed(db, request, refs):
            request.tidied = True
            move_request(db, request, RequestStatus.MERGED, _LANDED)
        elif _is_superseded(db, request, owner):
            move_request(db, request, RequestStatus.REJECTED, "another has taken its place")
        db.add(request)


def _is_superseded(db: Db, request: MergeRequest, owner: Polecat | None) -> bool:
    same = select(MergeRequest.id).where(
        MergeRequest.commit == request.commit, MergeRequest.rig == request.rig
    )
    if db.exec(same).first():
        return True
    return owner is not None and _latest_polecat(db, owner.task_id) is not owner


def _latest_polecat(db: Db, task_id: str) -> Polecat | None:
    query = select(Polecat).where(Polecat.task_id == task_id)
    return db.exec(query.order_by(col(Polecat.created_at).desc())).first()


def _hand_on_work(db: Db, evidence: Evidence, gone: Sequence[Polecat]) -> None:
    """Have the next attempt start from what each of these polecats left, as its removal did."""
    salvages = {s.spawn_id: s.id for s in sorted(evidence.salvages, key=lambda s: s.created_at)}
    for polecat in sorted(gone, key=lambda each: each.created_at):
        task, refs = db.need(Task, polecat.task_id), evidence.refs.get(polecat.rig)
        polecat.salvage_id = salvages.get(polecat.id)
        task.salvage_id = polecat.salvage_id or task.salvage_id
        task.start_commit = (refs and refs.pins.get(f"start/{task.id}")) or task.start_commit


def _tasks(db: Db, evidence: Evidence, with_new_polecat: set[str]) -> set[str]:
    doubtful = col(Task.status).not_in(ENDED) | col(Task.id).in_(evidence.with_files)
    changed = set()
    for task in db.exec(select(Task).where(doubtful)).all():
        requests, polecat = requests_of(db, task.id), polecat_on(db, task.id)
        by_status = defaultdict(list)
        for request in requests:
            by_status["open" if request.status in OPEN else request.status].append(request)
        facts = TaskFacts(
            task.status,
            has_files=task.id in evidence.with_files and db.get(Rig, task.rig) is not None,
            is_worked_on=polecat is not None and polecat.phase in _AT_WORK,
            has_new_polecat=task.id in with_new_polecat,
            has_open_request=bool(by_status["open"]),
            has_landed=bool(by_status[RequestStatus.MERGED]) or _is_named_by_merge(db, task),
        )
        if outcome := task_outcome(facts):
            set_status(db, task, *outcome, catching_up=True)
            changed.add(task.id)
        # A task waits for one request at most, which is its latest.
        for request in by_status["open"][: -1 if task.status == TaskStatus.SUBMITTED else None]:
            move_request(db, request, RequestStatus.REJECTED, "its task has moved on")
    return changed


def _is_named_by_merge(db: Db, task: Task) -> bool:
    """Look for the line that the Refinery puts in a merge commit, once all else of it is gone."""
    repo = db.town.repo(task.rig)
    if task_file(db.town, task.id).parent.exists() or not repo.is_dir():
        return False
    search = ("rev-list", "-1", "--merges", "--first-parent", f"--grep=^Task: {task.id}$")
    return bool(try_git(repo, *search, target_ref(task.target)).text)
