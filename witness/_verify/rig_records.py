"""What a verification that was run by hand means for its rig."""

from contextlib import suppress

from gastown._core.errors import GtError
from gastown._core.ledger.alerts import any_open, resolve_alerts
from gastown._core.store.session import try_to_record
from gastown._core.store.tables.spending import Spender
from gastown._core.town import Town
from polecat._state.requests import verifier_alert_prefix
from polecat._state.spending import record_tokens
from witness._verify.report import Report


def tell_rig(town: Town, rig: str, task_id: str | None, report: Report, *, is_own: bool) -> None:
    """Record the tokens. If the rig's own comparator answered, resolve the alert that it fails."""
    record_tokens(town, rig, Spender.VERIFIER, task_id or "", report.tokens)
    prefix = verifier_alert_prefix(rig)
    with suppress(GtError):
        if is_own and report.comparator and not report.outage and any_open(town, f"{prefix}%"):
            try_to_record(town, lambda db: resolve_alerts(db, prefix))
