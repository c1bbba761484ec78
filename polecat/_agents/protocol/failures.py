"""What an agent's error means for its polecat: a usage limit, a missing login, or neither."""

import json
import re

from gastown._core.console.text import one_line
from polecat._agents.clis.transcripts.events import Row
from polecat._agents.interface import Activity
from polecat._agents.outages import Kind, outage_in

_QUOTA_EXCEEDED = -32003
# The protocol's code for this is one that JSON-RPC libraries give to any error, so words decide.
_NO_LOGIN = re.compile(
    r"(?i)\b401\b|unauthori[sz]ed|authenticat|not (?:logged|signed) in|\blog ?in\b|"
    r"(?:invalid|incorrect|missing).{0,20}key|key (?:is )?(?:not valid|invalid|missing)"
)


def failure_row(code: object, message: str, data: object, now: float) -> Row:
    details = "" if not data else data if isinstance(data, str) else json.dumps(data, default=str)
    text = one_line(f"{message}: {details}" if details else message, 1000)
    outage, outcome = outage_in(text, now), Activity.GAVE_UP
    if code == _QUOTA_EXCEEDED or outage.kind is Kind.LIMIT:
        outcome = Activity.LIMIT
    elif _NO_LOGIN.search(text):
        outcome = Activity.DIALOG
    resets_at = outage.resets_at if outcome == Activity.LIMIT else None
    return {"acp": "failed", "text": text, "outcome": outcome, "resets_at": resets_at}
