"""The one way that a sandbox is removed: stop, salvage, check, and only then delete.

Each step is safe to repeat, so whoever finds a polecat `removing` can finish the job.
"""

import errno
import os
import shlex
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sqlmodel import col, delete

from gastown._core.caller import MAYOR
from gastown._core.console.text import storable
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import AlertSpec, raise_alert, resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.ledger.mail_store import DEACON
from gastown._core.rigs.lfs import copy_store, own_store
from gastown._core.rigs.repo import pin
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.reserve import FOR_RECORDS, FOR_SALVAGE, disk_shortage, release_if_full
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables import new_id
from gastown._core.store.tables.polecats import Phase, Polecat, Salvage, Task, WatchRecord, Wisp
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import is_ancestor
from gastown._core.system.mounts import Mounted, mounts_in, refuse_mounts
from gastown._core.system.removal import Immovable
from gastown._core.town import Town
from polecat._agents.registry import load_agent
from polecat._agents.terminal.prompts import last_words
from polecat._lifecycle.belongings import confirm_push, delete_belongings, source_of
from polecat._lifecycle.costs import all_tokens
from polecat._lifecycle.launch import polecat_environment, stop_agent
from polecat._lifecycle.nudges import drop_nudges
from polecat._provenance.ungated import report_push
from polecat._salvage.records import salvage_store
from polecat._salvage.save import Order, Saved, save_sandbox
from polecat._salvage.store import Owner
from polecat._sandbox.own_environment import sandbox_repointer, with_own_commands
from polecat._sandbox.task_files import clear_ended_tasks, task_environment
from polecat._sandbox.worktree import tear_down
from polecat._state.limits import note_reply
from polecat._state.polecats import sandbox_of, set_phase, workplace_of
from polecat._state.remarks import all_remarks
from polecat._state.removal_outcome import RemovalOutcome, settle_task
from polecat._state.requests import announce_request
from polecat._state.story import tell

_SUCCESSES = ("COMPLETED", "ANSWERED")


def mark_for_removal(db: Db, polecat: Polecat, fate: RemovalOutcome, reason: str) -> None:
    """Record that the polecat is to be removed. If the caller dies, the Witness removes it."""
    if polecat.phase in (Phase.REMOVING, Phase.REMOVED):
        return
    has_finished = polecat.phase == Phase.COMPLETED
    if has_finished and polecat.exit != "ANSWERED" and not announce_request(db, polecat):
        _open_wisp(db, polecat, reason)
    polecat.pending = None
    polecat.fate, polecat.removal_reason = fate, storable(reason)
    polecat.salvage_id = new_id("sv")
    set_phase(db, polecat, Phase.REMOVING, reason, fate=fate)


def remove_polecat(town: Town, polecat: Polecat, fate: RemovalOutcome, reason: str) -> Polecat:
    """Stop, salvage and delete a polecat. The caller holds its lock.

    On an error its work is kept, and the Mayor is told.
    """
    with writing(town) as db:
        polecat = db.need(Polecat, polecat.id)
        mark_for_removal(db, polecat, fate, reason)
    if polecat.phase == Phase.REMOVED:
        return polecat
    settings, _ = last_good_settings(town, polecat.rig)
    try:
        screen = stop_agent(town, polecat)
        release_if_full(town, FOR_RECORDS, FOR_SALVAGE)
        report_push(town, polecat, task_environment(town, polecat.task_id))
        sandbox = sandbox_of(town, polecat)
        if not _teardown_may_unmount(polecat, settings):
            refuse_mounts(sandbox)
        had_mounts = bool(mounts_in(sandbox))
        polecat, is_kept = _salvage(town, polecat, settings, screen, is_last=False)
        _tear_down(town, polecat, settings)
        if polecat.salvaged and mounts_in(sandbox):
            _seal_salvage(town, polecat)
        refuse_mounts(sandbox)
        # A mount may have covered some of its work, and a service may have written until now.
        if had_mounts or (is_kept and settings.polecat.teardown_command):
            polecat, _ = _salvage(town, polecat, settings, screen, is_last=True)
        staying = delete_belongings(town, polecat, settings.salvage)
    except Exception as error:
        raise _report_failure(town, polecat, error) from error
    polecat = _finish(town, polecat, settings, staying, screen)
    clear_ended_tasks(town)
    return polecat


def _teardown_may_unmount(polecat: Polecat, settings: Settings) -> bool:
    """Whether to let the teardown command try to unmount what is in the sandbox.

    It gets one try. Otherwise it would run again on every patrol until the person steps in.
    """
    has_run = polecat.removal_failures and (polecat.salvaged or not polecat.launches)
    return bool(settings.polecat.teardown_command) and not has_run


def _seal_salvage(town: Town, polecat: Polecat) -> None:
    """Have the next try make a salvage of its own, since the teardown may have changed files."""
    with writing(town) as db:
        db.need(Polecat, polecat.id).salvage_id = new_id("sv")


def _salvage(
    town: Town, polecat: Polecat, settings: Settings, screen: str, *, is_last: bool
) -> tuple[Polecat, bool]:
    """Return the polecat's new record, and whether there was anything to keep."""
    source, salvage_id = source_of(town, polecat), str(polecat.salvage_id)
    # Before its first launch a sandbox holds nothing that is not somewhere else too.
    if not polecat.launches or (polecat.salvaged and not os.path.lexists(source.sandbox)):
        return polecat, False
    has_teardown = bool(settings.polecat.teardown_command)
    order = Order(
        salvage_store(town, polecat.rig),
        salvage_id,
        Owner(polecat.rig, polecat.name, polecat.id, polecat.task_id),
        after_teardown=has_teardown and polecat.salvaged,
        may_change=has_teardown and not is_last,
    )
    pushed_tip = confirm_push(town, polecat)
    saved = save_sandbox(source, order, settings.salvage)
    # Commits that the agent pushed need no salvage, but the next attempt must start from them.
    head = saved.state.head if saved.state.clean and polecat.exit not in _SUCCESSES else None
    pushed = head if head and not is_ancestor(source.rig_repo, head, polecat.base) else None
    if pushed:
        copy_store(own_store(source.repo), own_store(source.rig_repo))
        pin(source.rig_repo, f"start/{polecat.task_id}", pushed)
    with writing(town) as db:
        polecat, task = db.need(Polecat, polecat.id), db.need(Task, polecat.task_id)
        if not polecat.salvaged:
            record(db, "stopped", "its processes and session were ended", polecat, screen=screen)
            if saved.dropped:
                record(db, "left_out", f"not salvaged: {', '.join(saved.dropped[:50])}", polecat)
        polecat.salvaged, polecat.pushed_tip = True, pushed_tip or polecat.pushed_tip
        task.start_commit = pushed or task.start_commit
        if saved.kept:
            _record_salvage(db, polecat, saved)
        if polecat.exit not in _SUCCESSES and (pushed or not saved.state.clean):
            task.salvage_id = salvage_id if saved.kept else None
    return polecat, saved.kept


def _record_salvage(db: Db, polecat: Polecat, saved: Saved) -> None:
    salvage = Salvage(
        id=str(polecat.salvage_id),
        rig=polecat.rig,
        polecat=polecat.name,
        spawn_id=polecat.id,
        task_id=polecat.task_id,
        summary=storable(saved.summary),
        size=saved.size,
    )
    is_repeat = db.get(Salvage, salvage.id) is not None
    db.merge(salvage)
    if is_repeat:
        return
    if not saved.state.clean:
        _open_wisp(db, polecat, "; ".join(saved.state.problems))
    record(db, "salvaged", f"{salvage.id} keeps {salvage.summary}", polecat, salvage=salvage.id)
    if polecat.exit in _SUCCESSES and not saved.state.clean:
        fields = {"Rig": polecat.rig, "Issue": polecat.task_id, "Salvage": salvage.id}
        where = "in the merge request" if polecat.exit == "COMPLETED" else "part of its answer"
        text = f"It is not {where}: {salvage.summary}"
        subject = f"{polecat.address} finished, but left work behind"
        send(db, MAYOR, subject, compose(fields, text), priority=3)


def _tear_down(town: Town, polecat: Polecat, settings: Settings) -> None:
    """Run the teardown command. If it fails, tell the Mayor and carry on.

    It may delete files, so it must come after the salvage.
    """
    sandbox, command = sandbox_of(town, polecat), settings.polecat.teardown_command
    if not (command and sandbox.is_dir()):
        return
    try:
        settings = with_own_commands(settings, sandbox_repointer(town, polecat))
        tear_down(sandbox, settings, polecat_environment(town, polecat))
    except GtError as error:
        with writing(town) as db:
            fields = {"Rig": polecat.rig, "Issue": polecat.task_id}
            send(
                db, MAYOR, f"The teardown of {polecat.address} failed", compose(fields, str(error))
            )
            record(db, "teardown_failed", error.message, polecat)


def _finish(
    town: Town, polecat: Polecat, settings: Settings, staying: dict[Path, str], screen: str
) -> Polecat:
    with reading(town) as db:
        place = workplace_of(town, db.need(Rig, polecat.rig), polecat)
    last = load_agent(polecat.agent, settings).read(place, None, "")
    said = last.last_message if last.tokens or last.steps else last_words(screen)
    remarks = all_remarks(town, polecat)
    with writing(town) as db:
        polecat, task = db.need(Polecat, polecat.id), db.need(Task, polecat.task_id)
        polecat.removed_at, polecat.pid = time.time(), None
        task.last_message = storable(said)
        tell(task, *remarks)
        polecat.tokens = asdict(spent) if (spent := all_tokens(polecat, last)) else {}
        if polecat.exit and last.last_step_at:  # It may have worked only between two patrols.
            note_reply(db, polecat, last.last_step_at, settings.witness.nudge_timeout)
        polecat.salvage_id = polecat.salvage_id if db.get(Salvage, polecat.salvage_id) else None
        if wisp := db.get(Wisp, polecat.id):
            wisp.closed_at = polecat.removed_at
            record(db, "wisp_closed", "its cleanup has ended", polecat)
        db.exec(delete(WatchRecord).where(col(WatchRecord.spawn_id) == polecat.id))
        drop_nudges(db, polecat, last.unread)
        for folder, why in staying.items():
            fields = {"Rig": polecat.rig, "Issue": polecat.task_id, "Salvage": polecat.salvage_id}
            text = f"{folder} was not deleted: {why}. Its unsaved work was salvaged."
            subject = f"{polecat.address} left a worktree behind"
            send(db, MAYOR, subject, compose(fields, storable(text)), priority=3)
        resolve_alerts(db, f"polecat:{polecat.id}:")
        set_phase(db, polecat, Phase.REMOVED, polecat.removal_reason, salvage=polecat.salvage_id)
        settle_task(db, polecat)
        db.to_wake.add(f"{polecat.rig}/witness")
    return polecat


def _open_wisp(db: Db, polecat: Polecat, reason: str) -> Wisp:
    """Open the record, called a wisp, that tracks a cleanup which needs watching until it ends."""
    if wisp := db.get(Wisp, polecat.id):
        return wisp
    wisp = Wisp(
        spawn_id=polecat.id,
        rig=polecat.rig,
        polecat=polecat.name,
        task_id=polecat.task_id,
        reason=storable(reason),
    )
    db.add(wisp)
    record(db, "wisp_opened", reason, polecat)
    return wisp


def _report_failure(town: Town, polecat: Polecat, error: Exception) -> GtError:
    """Alert the Mayor that a removal failed, and return the error to raise."""
    cause = error.message if isinstance(error, GtError) else str(error)
    sandbox, retry = sandbox_of(town, polecat), f"gt polecat nuke {polecat.address} --force"
    kept = f"Its sandbox stays at {sandbox}." if os.path.lexists(sandbox) else "Its work is saved."
    command, is_full = retry, False
    if isinstance(error, Immovable):
        kept, command = f"{kept} {error.hint}", f"{error.command}; {retry}"
    elif isinstance(error, Mounted):
        kept, command = f"{kept} {error.hint}", f"{error.command}; {retry}"
        cause = error.cause
    elif os.path.lexists(sandbox) and _lacks_room(town, error):
        # The retry alone would fail for ever if the sandbox is what fills the disk.
        is_full = True
        kept = (
            "Make room, or delete from its sandbox what you do not want:"
            f" `du -akx {shlex.quote(str(sandbox))} | sort -n | tail`. {kept}"
        )
    with suppress(Exception), writing(town) as db:  # The disk may be full for this too.
        row = db.need(Polecat, polecat.id)
        row.removal_failures += 1
        _open_wisp(db, row, row.removal_reason).last_error = storable(cause)
        subject = f"RECOVERY_NEEDED {row.address}"
        # The status shows only the first rows, which git's account of a full disk would take up.
        text = f"{kept}\n{cause}" if is_full else f"{cause.rstrip('.')}.\n{kept}"
        fault = AlertSpec(f"polecat:{row.id}:removal", subject, text, command)
        if raise_alert(db, fault, row):
            send(
                db, DEACON, subject, compose({"Polecat": row.address, "Issue": row.task_id}, cause)
            )
    return GtError(f"cannot remove {polecat.address}: {cause}", f"{kept} Then run `{retry}`.")


def _lacks_room(town: Town, error: Exception) -> bool:
    """A salvage that did not fit has been taken back, so the disk may no longer be full."""
    codes = {each.errno for each in (error, error.__cause__) if isinstance(each, OSError)}
    return bool(codes & {errno.ENOSPC, errno.EDQUOT} or disk_shortage(town))
