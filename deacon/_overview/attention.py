"""What waits for the person, each thing with the command that settles it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlmodel import col, select

from deacon._schedules.records import schedules_of, why_paused
from gastown._core.caller import MAYOR, Author
from gastown._core.console.durations import rfc3339
from gastown._core.daemon.identity import DEACON
from gastown._core.ledger.alerts import PRIORITY_OF_SEVERITY, open_alerts
from gastown._core.ledger.mail_format import parse
from gastown._core.ledger.mail_store import OPEN, mail_id
from gastown._core.ledger.restored import HOLD_ALERT
from gastown._core.store.session import Db
from gastown._core.store.tables.ledger import Alert, Mail
from gastown._core.store.tables.polecats import Phase, Polecat, Task, TaskStatus, Wisp
from gastown.api._areas.status import AttentionInfo
from witness._patrol.cases import Case
from witness._patrol.save import alert_of

NEWS = "news"
_DIALOG = "watch:dialog:"
_SEVERITY_OF_PRIORITY = {number: word for word, number in PRIORITY_OF_SEVERITY.items()}


@dataclass(frozen=True)
class AttentionItem:
    key: str
    kind: str
    """One of alert, help, wisp, mail and state. A state is a condition that raised no alert.

    What is of the kind news needs nothing, and is listed apart.
    """
    severity: str
    subject: str
    detail: str
    command: str
    rig: str | None = None
    since: float | None = None
    mail: str | None = None
    """The message to answer."""
    spawn_id: str | None = None
    """The polecat that waits for the answer."""

    def as_json(self) -> AttentionInfo:
        return AttentionInfo(
            key=self.key,
            kind=self.kind,
            severity=self.severity,
            subject=self.subject,
            detail=self.detail,
            command=self.command,
            rig=self.rig,
            since=rfc3339(self.since),
            mail=self.mail,
            spawn_id=self.spawn_id,
        )


def most_urgent_first(needs: Sequence[AttentionItem]) -> list[AttentionItem]:
    return sorted(needs, key=lambda need: (PRIORITY_OF_SEVERITY[need.severity], need.since or 0))


def find_needs(db: Db, cases: Sequence[Case]) -> list[AttentionItem]:
    """List the open alerts, questions, dialogs, unfinished cleanups and unread mail, news too."""
    dialogs = list(_dialogs(cases))
    # The alert of a dialog that has been answered stays open until the next patrol.
    settled = {
        case.stored.concern for case in cases if (case.stored.concern or "").startswith(_DIALOG)
    }
    settled -= {need.key for need in dialogs}
    needs = [
        AttentionItem(a.key, "alert", a.severity, a.subject, a.text, a.command, a.rig, a.raised_at)
        for a in open_alerts(db)
        if a.key not in settled
    ]
    needs += [
        _question(db, case.polecat)
        for case in cases
        if case.polecat.waiting_for and case.polecat.phase == Phase.RUNNING
    ]
    known = {need.key for need in needs}
    more = [*dialogs, *_unfinished_cleanups(db), *_unread_mail(db), *_restore(db)]
    more += _missed_schedules(db)
    return needs + [need for need in more if need.key not in known]


def _question(db: Db, polecat: Polecat) -> AttentionItem:
    """Describe a polecat's question. It stays until it is answered, even if its mail is read."""
    if polecat.help_mail_id and (mail := db.get(Mail, polecat.help_mail_id)):
        number = mail_id(polecat.help_mail_id)
        subject = f"{polecat.address} asks: {parse(mail.subject, '').argument}"
        asked = parse("", parse("", mail.body).text)
        return AttentionItem(
            f"mail:{number}",
            "help",
            _SEVERITY_OF_PRIORITY.get(mail.priority, "low"),
            subject,
            asked.field("Problem") or asked.text,
            f'gt mail reply {number} -m "ANSWER"',
            polecat.rig,
            mail.sent_at,
            number,
            polecat.id,
        )
    subject = f"{polecat.address} asks: {polecat.waiting_for}"
    command = f'gt mail send {polecat.address} -s "ANSWER"'
    return AttentionItem(f"help:{polecat.id}", "help", "high", subject, "", command, polecat.rig)


def _dialogs(cases: Sequence[Case]) -> Iterator[AttentionItem]:
    """List the open dialogs now, since the Witness raises their alerts only at its next patrol."""
    for case in cases:
        if (a := alert_of(case)) and a.key.startswith(_DIALOG):
            rig = case.polecat.rig
            yield AttentionItem(a.key, "state", a.severity, a.subject, a.text, a.command, rig)


def _restore(db: Db) -> Iterator[AttentionItem]:
    """The file is what holds the town, so it is listed even if its alert is gone."""
    if db.town.restored_file.exists():
        hold = HOLD_ALERT
        yield AttentionItem(hold.key, "state", hold.severity, hold.subject, hold.text, hold.command)


def _missed_schedules(db: Db) -> Iterator[AttentionItem]:
    for each in schedules_of(db):
        if each.due_at < time.time() and not (why_paused(db, each.rig) or DEACON.process(db.town)):
            subject = f"The schedule {each.name} is due, but the Deacon is not running"
            key = f"schedule:{each.name}:missed"
            yield AttentionItem(key, "state", "medium", subject, "", "gt up", each.rig, each.due_at)


def _unfinished_cleanups(db: Db) -> Iterator[AttentionItem]:
    for wisp in db.exec(select(Wisp).where(col(Wisp.closed_at).is_(None))):
        address = f"{wisp.rig}/{wisp.polecat}"
        yield AttentionItem(
            f"polecat:{wisp.spawn_id}:removal",
            "wisp",
            "high" if wisp.last_error else "low",
            f"The cleanup of {address} has not ended",
            wisp.last_error or wisp.reason,
            f"gt polecat nuke {address} --force",
            wisp.rig,
            wisp.opened_at,
        )


def _unread_mail(db: Db) -> Iterator[AttentionItem]:
    """List the Mayor's unread mail. An alert's mail is left out, since the alert is listed."""
    query = select(Mail).where(
        Mail.recipient == MAYOR,
        Mail.status == OPEN,
        col(Mail.read).is_(False),
        col(Mail.id).not_in(select(Alert.mail_id).where(col(Alert.mail_id).is_not(None))),
    )
    for mail in db.exec(query):
        number, (line, is_news) = mail_id(mail.id or 0), _in_a_line(db, mail)
        yield AttentionItem(
            f"mail:{number}",
            NEWS if is_news else "mail",
            _SEVERITY_OF_PRIORITY.get(mail.priority, "low"),
            line,
            "",
            f"gt mail read {number}",
            mail.sender.rpartition("/")[0] or None,
            mail.sent_at,
            number,
        )


def _in_a_line(db: Db, mail: Mail) -> tuple[str, bool]:
    """Also return whether it is only news. A swarm's held tasks are needs of their own."""
    message = parse(mail.subject, mail.body)
    if task_id := message.field("Answer-To"):
        task = db.get(Task, task_id)
        if task and task.status == TaskStatus.ANSWERED:
            return mail.subject, True
    if message.kind == "SWARM_COMPLETE" and mail.author == Author.GT:
        fields = ("merged", "answered", "cancelled", "reverted", "held", "failed")
        counts = {name: count for name in fields if (count := message.field(name)) not in ("", "0")}
        outcome = ", ".join(f"{count} {name}" for name, count in counts.items())
        name, is_news = message.field("Name"), "failed" not in counts
        swarm = name if is_news else f"{name} ({message.field('SwarmID')})"
        return f"Swarm {swarm} has ended: {outcome}", is_news
    return f"Mail from {mail.sender}: {mail.subject}", False
