"""One fault makes one alert to the Mayor, which is resolved when the fault clears."""

import time
from collections.abc import Container, Sequence
from dataclasses import dataclass

from sqlmodel import bindparam, col, select

from gastown._core.caller import MAYOR
from gastown._core.console.text import storable
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.store.prepared import Exists
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.ledger import Alert, Mail
from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.town import Town

PRIORITY_OF_SEVERITY = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_OPEN = select(Alert.id).where(col(Alert.resolved_at).is_(None))
_OPEN_WITH_KEY = Exists(_OPEN.where(Alert.key == bindparam("key")))
_OPEN_LIKE = Exists(_OPEN.where(col(Alert.key).like(bindparam("pattern"))))
_ALL_OPEN = select(Alert).where(col(Alert.resolved_at).is_(None)).order_by("id")


@dataclass(frozen=True)
class AlertSpec:
    key: str
    """Names the fault.

    A key that starts with `task:ID:` is resolved when that task's status changes, and one that
    starts with `polecat:SPAWN:` when that polecat is removed.
    """
    subject: str
    text: str = ""
    command: str = ""
    """What the person can run to settle it."""
    severity: str = "high"
    recurs: bool = True
    """False if the key names one occurrence, which is never to be reported again."""
    takes_reply: bool = False
    """A reply to its mail goes to the polecat that it is about."""


def raise_alert(
    db: Db, fault: AlertSpec, about: Polecat | Task | None = None, *, rig: str | None = None
) -> bool:
    """Tell the Mayor of a fault, unless they have been told. Return whether an alert was made."""
    earlier = select(Alert.id).where(Alert.key == fault.key)
    if db.exec(
        earlier.where(col(Alert.resolved_at).is_(None)) if fault.recurs else earlier
    ).first():
        return False
    rig = about.rig if about else rig
    task_id = about.task_id if isinstance(about, Polecat) else about and about.id
    fields = {"Severity": fault.severity, "Rig": rig, "Issue": task_id, "Next": fault.command}
    priority = PRIORITY_OF_SEVERITY[fault.severity]
    asker = about if fault.takes_reply and isinstance(about, Polecat) else None
    body = compose(fields | {"Reply-To": asker.address if asker else None}, fault.text)
    mail_id = send(db, MAYOR, fault.subject, body, priority=priority)
    if asker:  # So that no reply reaches a later polecat of the same name.
        db.need(Mail, mail_id).sender_spawn = asker.id
    db.add(
        Alert(
            key=fault.key,
            rig=rig,
            severity=fault.severity,
            subject=storable(fault.subject),
            text=storable(fault.text),
            command=storable(fault.command),
            mail_id=mail_id,
        )
    )
    record(db, "alert", fault.subject, about, rig=rig, key=fault.key)
    return True


def restate_alert(db: Db, fault: AlertSpec) -> None:
    """Bring an open alert's words up to date, without telling the Mayor again."""
    for alert in open_alerts(db):
        if alert.key == fault.key:
            alert.subject, alert.text = storable(fault.subject), storable(fault.text)
            alert.command = storable(fault.command)


def open_alerts(db: Db) -> Sequence[Alert]:
    return db.exec(_ALL_OPEN).all()


def resolve_alert(db: Db, key: str) -> None:
    query = select(Alert).where(Alert.key == key, col(Alert.resolved_at).is_(None))
    for alert in db.exec(query).all():
        _resolve(db, alert)


def resolve_alerts(db: Db, prefix: str, *, but: Container[str] = ()) -> None:
    for alert in open_alerts(db):
        if alert.key.startswith(prefix) and alert.key not in but:
            _resolve(db, alert)


def is_open(town: Town, key: str) -> bool:
    return _OPEN_WITH_KEY(town, key=key)


def any_open(town: Town, pattern: str) -> bool:
    """Say whether the key of an open alert matches `pattern`, where `%` stands for any text."""
    return _OPEN_LIKE(town, pattern=pattern)


def set_alert(town: Town, key: str, fault: AlertSpec | None, *, rig: str | None = None) -> None:
    """Raise the alert, or resolve it if `fault` is None.

    This writes only when something has changed, so a daemon can call it on every patrol.
    """
    if is_open(town, key) != (fault is not None):
        with writing(town) as db:
            if fault:
                raise_alert(db, fault, rig=rig)
            else:
                resolve_alert(db, key)


def _resolve(db: Db, alert: Alert) -> None:
    alert.resolved_at = time.time()
    record(db, "alert_resolved", alert.subject, rig=alert.rig, key=alert.key)
