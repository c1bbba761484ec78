"""Tells the person, once, of a forge's fault or of a target whose own checks fail."""

from collections.abc import Mapping
from dataclasses import replace

from gastown._core.errors import GtError
from gastown._core.ledger.alerts import (
    AlertSpec,
    open_alerts,
    raise_alert,
    resolve_alert,
    restate_alert,
    set_alert,
)
from gastown._core.rigs.repo import CannotFetch
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.town import Town
from polecat._state.pulls import narrow_key, outage_alert_keys, red_alert_key
from refinery._forge.interface import ForgeError, Trouble
from refinery._queue.pulls.decide import Decision

_STOP_EVERYTHING = (Trouble.LOGIN, Trouble.RATE_LIMIT, Trouble.AWAY)


def trouble_of(error: GtError) -> Trouble | None:
    return error.trouble if isinstance(error, ForgeError) else None


def is_told_elsewhere(db: Db, rig: str, key: str) -> bool:
    """Whether `key` is that of an outage which has an alert under another key."""
    keys = outage_alert_keys(rig)
    return key in keys and any(a.key in keys and a.key != key for a in open_alerts(db))


def report_fault(town: Town, rig: str, error: GtError, alert: AlertSpec) -> None:
    outdated = narrow_key(alert.key)
    if not (trouble_of(error) in _STOP_EVERYTHING or isinstance(error, CannotFetch)):
        outdated, alert = alert.key, replace(alert, key=narrow_key(alert.key))
    with writing(town) as db:
        if is_told_elsewhere(db, rig, alert.key):
            resolve_alert(db, outdated)
        else:
            # A forge in trouble fails now in one way and now in another, which is still one fault.
            for earlier in open_alerts(db):
                if earlier.key == outdated:
                    earlier.key = alert.key
            raise_alert(db, alert, rig=rig)
        restate_alert(db, alert)


def red_target_alert(pull: PullRequest, decision: Decision) -> AlertSpec:
    subject = f"Pull requests of {pull.rig} wait: CI fails on {pull.base} itself"
    text = f"{pull.url} {decision.why}. No agent is blamed until that passes on {pull.base}."
    return AlertSpec(red_alert_key(pull.rig, pull.base), subject, text, decision.command, "medium")


def report_red_targets(town: Town, rig: str, alerts: Mapping[str, AlertSpec]) -> None:
    """Raise these, which are by key, and resolve those of the rig's other targets."""
    with reading(town) as db:
        raised = {a.key for a in open_alerts(db) if a.key.startswith(red_alert_key(rig, ""))}
    for key in raised ^ alerts.keys():
        set_alert(town, key, alerts.get(key), rig=rig)
