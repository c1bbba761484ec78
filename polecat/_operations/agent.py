"""How an agent ends its work: by finishing, by handing off or by asking for help."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gastown._core.caller import MAYOR, Caller, Sender
from gastown._core.console.text import checked, one_line
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import PRIORITY_OF_SEVERITY
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.ledger.mail_store import mail_id
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.polecats import Polecat
from gastown._core.system.files import take_lock
from gastown._core.town import Town, find_town
from gastown.api._areas.agent import (
    DoneInfo,
    DoneResult,
    Escalate,
    EscalationInfo,
    EscalationResult,
    FinishTask,
    HandOff,
    HandoffInfo,
)
from polecat._lifecycle.detached import finish_detached
from polecat._lifecycle.done import Exit, finish, is_pushed_after_the_gates
from polecat._lifecycle.done_failures import note_failure
from polecat._lifecycle.handoff import request_handoff
from polecat._state.polecats import lock_of, polecat_here, this_polecat
from polecat._state.questions import await_answer

_LONGEST_SUMMARY = 128 << 10


def finish_task(caller: Caller, request: FinishTask) -> DoneResult:
    if request.status not in set(Exit):
        raise GtError(f"cannot finish as '{request.status}'", f"Use {', '.join(Exit)}.")
    town = find_town(caller)
    polecat = this_polecat(town, "finish")
    note = _checked_summary(request)
    with _locked_until_caller_exits(town, polecat):
        try:
            queued = finish(town, polecat, Exit(request.status), note)
        except Exception as error:
            with suppress(Exception):  # The database may be the cause, and the first error matters.
                note_failure(town, polecat, error)
            raise
    done = DoneInfo(
        issue=polecat.task_id,
        exit=request.status,
        mr=queued.id if queued else None,
        branch=polecat.branch,
    )
    with reading(town) as db:
        gates_first = is_pushed_after_the_gates(db, polecat)
    return DoneResult(
        done=done, address=polecat.address, held=polecat.held, gates_first=gates_first
    )


def hand_off(caller: Caller, request: HandOff) -> HandoffInfo:
    note = checked(request.note, "the note").strip()
    town = find_town(caller)
    polecat = this_polecat(town, "hand off")
    with _locked_until_caller_exits(town, polecat):
        request_handoff(town, polecat, note, last_good_settings(town, polecat.rig)[0])
        finish_detached(town, polecat)
    return HandoffInfo(rig=polecat.rig, name=polecat.name, issue=polecat.task_id)


def escalate(caller: Caller, request: Escalate) -> EscalationResult:
    text, severity = checked(request.text, "the request").strip(), request.severity
    if not text:
        raise GtError("cannot escalate with no text", "Say what you need and what you tried.")
    if severity and severity not in PRIORITY_OF_SEVERITY:
        raise GtError(
            f"there is no severity '{severity}'", f"Use {', '.join(PRIORITY_OF_SEVERITY)}."
        )
    town = find_town(caller)
    polecat, topic = polecat_here(town), one_line(text)
    sender = Sender(polecat.address, caller.author, polecat.id) if polecat else caller.sender
    recipient = f"{polecat.rig}/witness" if polecat else MAYOR
    with writing(town) as db:
        if polecat:
            # It must wait from now. Otherwise its turn could end, and earn it a reminder, before
            # the Witness has read the mail.
            await_answer(db.need(Polecat, polecat.id), topic)
        body = compose({"Issue": polecat and polecat.task_id, "Severity": severity}, text)
        priority = PRIORITY_OF_SEVERITY[severity or "medium"]
        number = send(db, recipient, f"HELP: {topic}", body, sender=sender, priority=priority)
    mail = EscalationInfo(id=mail_id(number), to=recipient)
    return EscalationResult(mail=mail, polecat_waits=polecat is not None)


def _checked_summary(request: FinishTask) -> str:
    text = checked(request.note, "the summary").strip()
    if request.status == Exit.ANSWERED and not text:
        raise GtError(
            "cannot finish as ANSWERED with no answer",
            "Give it with -m, or say there why nothing needs changing.",
        )
    if len(text.encode()) > _LONGEST_SUMMARY:
        raise GtError(
            f"cannot finish: the text is over the limit of {_LONGEST_SUMMARY >> 10} kB",
            "Say it in fewer words, and run `gt done` again.",
        )
    return text


@contextmanager
def _locked_until_caller_exits(town: Town, polecat: Polecat) -> Iterator[None]:
    """Hold the polecat's lock, which whoever removes or relaunches it must take first.

    They end all of its processes. So one of those keeps the lock until it exits, and gets to print
    its answer. Any other caller releases it at the end of the block.
    """
    lock = take_lock(lock_of(town, polecat), wait=120, what=f"the polecat {polecat.address}")
    try:
        yield
    finally:
        if not town.caller.spawn_id:
            os.close(lock)
