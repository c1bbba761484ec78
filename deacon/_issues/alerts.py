"""What the person is told about a rig's issues."""

from collections.abc import Collection

from gastown._core.errors import GtError
from gastown._core.ledger.alerts import AlertSpec, open_alerts, resolve_alert, set_alert
from gastown._core.store.session import reading, writing
from gastown._core.town import Town
from polecat._state.pulls import issues_alert_key
from refinery._forge.records import Issue
from refinery._queue.pulls.faults import report_fault


def cannot_read(town: Town, rig: str, error: GtError) -> None:
    subject = f"The issues of {rig} cannot be read"
    text = f"{error}\nNo task is changed meanwhile, and it is tried again."
    fault = AlertSpec(issues_alert_key(rig), subject, text, "gt doctor", "medium")
    report_fault(town, rig, error, fault)


def cannot_sling(town: Town, rig: str, label: str, error: GtError) -> None:
    """The cause is nearly always the rig's, so its issues share one alert."""
    text = (
        f"{error}\nIt is tried again. To give such tasks your shell's environment, set"
        f" forge.label to '{label}' again."
    )
    subject = f"A labelled issue of {rig} cannot be slung"
    _raise(town, rig, AlertSpec(f"issues:{rig}:sling", subject, text, "gt doctor", "medium"))


def not_vouched_for(town: Town, rig: str, issue: Issue, error: GtError) -> None:
    subject = f"Issue #{issue.number} of {rig} was not taken: {error.message}"
    text = f"Read {issue.url}. If it is wanted, sling it, or take the label off and put it back."
    command = f"gt sling --issue {issue.number} --rig {rig}"
    _raise(town, rig, AlertSpec(f"issues:{rig}:{issue.number}", subject, text, command, "low"))


def resolve_all_but(town: Town, rig: str, untaken: Collection[int]) -> None:
    """Call this when the forge has answered, or there is nothing left to ask it."""
    prefix = f"issues:{rig}:"
    with reading(town) as db:
        raised = {a.key.removeprefix(prefix) for a in open_alerts(db) if a.key.startswith(prefix)}
    standing = set(map(str, untaken))
    if standing - raised:  # It was vouched for, and has no task all the same.
        standing.add("sling")
    if raised - standing:
        with writing(town) as db:
            for name in raised - standing:
                resolve_alert(db, prefix + name)


def _raise(town: Town, rig: str, fault: AlertSpec) -> None:
    set_alert(town, fault.key, fault, rig=rig)
