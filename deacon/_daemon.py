"""The Deacon, as a daemon."""

import time
from dataclasses import replace

from deacon._backup import back_up_if_due
from deacon._issues.watch import IssueWatch
from deacon._loops import keep_loops_running
from deacon._reads import ReadServer
from deacon._recover import recover_tasks
from deacon._retention import clear_tries, expire_history, pack_rigs
from deacon._schedules.timetable import Timetable
from deacon._supervise import Supervisor
from gastown._core.caller import MAYOR
from gastown._core.console.text import one_line
from gastown._core.daemon.identity import Daemon, daemon_at
from gastown._core.daemon.work import CycleContext, CycleResult, Reconciler, soonest
from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import handle_mail
from gastown._core.ledger.mail_format import Message
from gastown._core.ledger.mail_store import DEACON, MailRow
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import Task
from gastown._core.town import Town

_ESCALATIONS = ("UNRESPONSIVE", "RECOVERED_BEAD", "RECOVERY_NEEDED")


class _Deacon:
    def __init__(self, town: Town) -> None:
        self._town = town
        self._supervisor = Supervisor(town)
        self._timetable = Timetable(town)
        self._issues = IssueWatch(town)

    def cycle(self, context: CycleContext) -> CycleResult:
        try:
            handle_mail(self._town, DEACON, dict.fromkeys(_ESCALATIONS, self._take_escalation))
        finally:  # A daemon that froze in mid-write blocks the mail until it is replaced.
            result = self._supervisor.check(context)
        recover_tasks(self._town)
        loops = keep_loops_running(self._town, context)
        self._timetable.check(context)
        again_in = soonest(result.again_in, self._issues.check(context))
        if context.scheduled:
            before = time.time() - context.settings.deacon.history_retention
            context.workers.start("history", lambda: expire_history(self._town, before))
            context.workers.start("packing", lambda: pack_rigs(self._town))
            context.workers.start("tries", lambda: clear_tries(self._town))
            context.workers.start("backup", lambda: back_up_if_due(self._town, context.settings))
        return replace(result, again_in=again_in, exits=result.exits | loops)

    async def serve(self) -> None:
        self._timetable.start()
        await ReadServer(self._town).serve()

    def _take_escalation(self, db: Db, mail: MailRow, message: Message) -> None:
        """Record an escalation, and note a daemon that is reported as stuck.

        What is done for a polecat follows from the database, not from the message.
        """
        if message.kind == "UNRESPONSIVE" and (daemon := daemon_at(message.argument)):
            if mail.sender not in (MAYOR, f"{daemon.rig}/witness"):
                raise GtError(f"{mail.sender} cannot have {daemon.address} restarted")
            process = daemon.process(self._town)
            if process and message.field("Pid") in ("", str(process.pid)):  # Not its successor.
                self._supervisor.reported_stuck.add(daemon)
        reason = f"{mail.sender} reports {one_line(mail.subject)}"
        record(db, "escalation_taken", reason, db.get(Task, message.field("Issue")))


def make_work(town: Town, daemon: Daemon) -> Reconciler:
    return _Deacon(town)
