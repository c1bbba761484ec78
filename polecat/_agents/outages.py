"""Tells from a failed call to a model whether waiting will help, and for how long."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from gastown._core.console.durations import parse_duration
from gastown._core.console.text import last_lines, one_line
from gastown._core.errors import GtError
from gastown._core.system.user_commands import Outcome
from polecat._agents.clis.transcripts.limits import reset_time, zone_at_start
from polecat._agents.interface import Tokens

TRY_AGAIN_STATUS = 75
"""EX_TEMPFAIL, with which a command of the person's can ask to be run again later."""

_LONGEST_ERROR = 300
# Some providers report an empty account as a 429, but no wait refills it. Others use the same code
# for a quota that "will reset".
_UNPAID = re.compile(
    r"(?is)^(?!.*will reset).*(?:credit balance|insufficient.(?:quota|credits?|funds)"
    r"|payment required)"
)
_LIMIT = re.compile(
    r"(?i)(?:usage|spend|session|weekly|daily|hour).limit|hit your [\w -]{0,20}limit"
    r"|out of [\w ]{0,20}usage|exhausted your|quota (?:is |was |has been )?(?:exceeded|exhausted)"
)
# A number is a status only beside a word for one, since a traceback has a "line 503" too.
_STATUS = r"(?:408|429|50[0234]|529)\b"
_PASSING = re.compile(
    rf"(?im)(?:^|\b(?:http|status|code|error)\W{{0,4}}|\(){_STATUS}"
    r"|too many requests|rate.?limit|overloaded|resource.exhausted|high demand|at capacity"
    r"|(?:service|temporarily) unavailable|bad gateway|gateway time-?out|internal server error"
    r"|connection (?:error|refused|reset|closed|timed out)|unable to connect|request timed out"
    r"|network (?:error|is unreachable)|fetch failed|stream disconnected|could not resolve host"
    r"|failure in name resolution|try again (?:later|in)|retry.after"
    r"|\b(?:ECONNRESET|ECONNREFUSED|ETIMEDOUT|ENOTFOUND|EAI_AGAIN)\b"
)
_RESETS = r"(?i)\b(?:resets?|retry|try again)(?:[ -](?:in|after|at))?:? "
_UNIT = r"(?:ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)(?![a-z])"
_AFTER = re.compile(rf"{_RESETS}((?:\d+(?:\.\d+)? ?{_UNIT} ?)+)")
_AFTER_HEADER = re.compile(r"(?i)retry-after\W{1,3}(\d{1,6})\b")
_AT = re.compile(rf"{_RESETS}(\d{{4}}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d:?\d\d)?)")
_AT_EPOCH = re.compile(r"(?i)(?:limit reached\||resets?_?at\W{1,3})(\d{10})\b")


class Kind(StrEnum):
    LIMIT = "limit"
    """A usage limit, which ends at a set time."""
    PASSING = "passing"
    """The provider or the network is failing for now."""
    LASTING = "lasting"
    """Anything else, such as no login, no credit or a reply that cannot be read."""


@dataclass(frozen=True)
class Outage:
    """Why a model gave no answer."""

    kind: Kind
    words: str
    """What the model's CLI, or the command, said."""
    resets_at: float | None = None
    """When to try again, in seconds since the epoch, if the words say."""

    @property
    def passes(self) -> bool:
        """Whether waiting may end it."""
        return self.kind is not Kind.LASTING

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(Kind(stored["kind"]), stored["words"], stored["resets_at"])


class ModelFailed(GtError):
    """A model gave no usable answer. `tokens` is what the attempt cost, if that is known."""

    def __init__(
        self, message: str, hint: str = "", *, outage: Outage, tokens: Tokens | None = None
    ) -> None:
        super().__init__(message, hint)
        self.outage, self.tokens = outage, tokens


def outage_of(outcome: Outcome, now: float) -> Outage:
    """Classify a run that gave no answer, by the end of what it printed.

    A timeout counts as lasting unless the output says otherwise, since each try would take as long.
    """
    streams = [last_lines(text, 6).strip() for text in (outcome.errors, outcome.output)]
    found = [outage_in(text[-2000:], now) for text in streams if text]
    if any(_UNPAID.search(text) for text in streams):
        return next((each for each in found if not each.passes), found[0])
    outage = next((each for each in found if each.passes), found[0] if found else None)
    outage = outage or Outage(Kind.LASTING, "")
    if outcome.code == TRY_AGAIN_STATUS and not outage.passes:
        return Outage(Kind.PASSING, outage.words, outage.resets_at)
    return outage


def outage_of_reply(reply: str, now: float) -> Outage:
    """Classify a reply that cannot be read, from a run that claimed to succeed.

    A short one may be a provider's error. A long one is prose, which may speak of rate limits.
    """
    if len(reply) > _LONGEST_ERROR:
        return Outage(Kind.LASTING, one_line(reply, 400))
    return outage_in(reply, now)


def outage_in(text: str, now: float) -> Outage:
    """Classify an error message. Its words are the line that decides, or else its last two."""
    for kind, pattern in ((Kind.LASTING, _UNPAID), (Kind.LIMIT, _LIMIT), (Kind.PASSING, _PASSING)):
        if lines := [line for line in text.splitlines() if pattern.search(line)]:
            resets_at = None if kind is Kind.LASTING else _reset_in(text, now)
            return Outage(kind, one_line(lines[-1], 400), resets_at)
    words = one_line(last_lines(text, 2), 400)
    if "limit" in text.lower() and (resets_at := _reset_in(text, now)):
        return Outage(Kind.LIMIT, words, resets_at)
    return Outage(Kind.LASTING, words)


def _reset_in(text: str, now: float) -> float | None:
    with suppress(GtError, ValueError):
        if found := _AT.search(text):
            then = datetime.fromisoformat(found[1].rstrip("."))
            zone = then.tzinfo or zone_at_start(text[found.end() :])
            return then.replace(tzinfo=zone).timestamp()
        if found := _AFTER.search(text):
            return now + parse_duration(found[1])
    if found := _AFTER_HEADER.search(text):
        return now + int(found[1])
    if found := _AT_EPOCH.search(text):
        return float(found[1])
    return reset_time(text, now)
