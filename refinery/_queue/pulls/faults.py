"""Tells the person of a forge's fault, once."""

from gastown._core.errors import GtError
from gastown._core.ledger.alerts import AlertSpec, open_alerts, raise_alert, restate_alert
from gastown._core.store.session import writing
from gastown._core.town import Town
from polecat._state.pulls import forge_alert_key
from refinery._forge.interface import ForgeError, Trouble

_STOP_EVERYTHING = (Trouble.LOGIN, Trouble.RATE_LIMIT, Trouble.AWAY)


def trouble_of(error: GtError) -> Trouble | None:
    return error.trouble if isinstance(error, ForgeError) else None


def issues_alert_key(rig: str) -> str:
    return f"issues:{rig}:forge"


def report_fault(town: Town, rig: str, error: GtError, alert: AlertSpec) -> None:
    """Issues and pull requests are polled apart, so whichever meets a common fault first tells."""
    keys = forge_alert_key(rig), issues_alert_key(rig)
    with writing(town) as db:
        is_told = any(other.key in keys for other in open_alerts(db))
        if not (is_told and trouble_of(error) in _STOP_EVERYTHING):
            raise_alert(db, alert, rig=rig)
        restate_alert(db, alert)
