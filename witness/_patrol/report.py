"""What the Witness thinks of a polecat, as plain data."""

from gastown._core.console.durations import rfc3339
from gastown._core.town import Town
from gastown.api._areas.fleet import Signals
from gastown.api._records import PolecatInfo
from polecat._state.polecats import process_of, sandbox_of
from witness._patrol.cases import Case
from witness._rules.model import Action


def case_json(town: Town, case: Case) -> PolecatInfo:
    polecat, seen, verdict = case.polecat, case.seen, case.verdict
    due = 0.0 if verdict.action != Action.NONE else verdict.next_in
    dialog = seen.reading.dialog
    return {
        "rig": polecat.rig,
        "name": polecat.name,
        "state": verdict.state,
        "reason": verdict.reason,
        "action": verdict.action,
        "next_action": verdict.next_action if verdict.action == Action.NONE else verdict.action,
        "next_action_at": rfc3339(None if due is None else seen.wall + due),
        "issue": polecat.task_id,
        "agent": polecat.agent,
        "stands_in_for": polecat.stands_in_for,
        "branch": polecat.branch,
        "clone_path": str(sandbox_of(town, polecat)),
        "session_name": polecat.address,
        "session_running": is_running(case),
        "pid": polecat.pid if is_running(case) else None,
        "spawn_id": polecat.id,
        "slot": polecat.slot,
        "held": polecat.held,
        "nudges": verdict.record.nudges,
        "restarts": polecat.restarts,
        "created_at": rfc3339(polecat.created_at),
        "dialog": {"id": dialog.id, "text": dialog.text} if dialog else None,
    }


def is_running(case: Case) -> bool:
    process = process_of(case.polecat)
    return case.seen.alive or (process is not None and process.is_alive())


def signals_json(case: Case) -> Signals:
    seen, record = case.seen, case.verdict.record
    return {
        "last_progress": rfc3339(seen.wall - (record.clock - record.progress_at)),
        "last_progress_kind": record.progress,
        "last_output": rfc3339(seen.last_output or None),
        "last_commit": seen.commit or None,
        "last_file_change": rfc3339(seen.files_at or None),
        "cpu_seconds": round(seen.cpu_seconds, 2),
        "memory_bytes": seen.memory,
        "activity": seen.reading.activity,
        "detail": seen.reading.detail,
        "context_used": seen.reading.context_used,
        "task_tokens": seen.task_tokens,
    }
