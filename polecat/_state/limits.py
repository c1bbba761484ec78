"""What the town knows of its agents' usage limits."""

import time

from sqlmodel import bindparam, select

from gastown._core.caller import MAYOR
from gastown._core.console.durations import local_time, rfc3339
from gastown._core.console.text import one_line, storable
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.store.prepared import Exists, Prepared
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.limits import AgentLimit
from gastown._core.store.tables.polecats import Polecat
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from gastown.api._records import LimitInfo

Limits = dict[str, AgentLimit]
"""By agent."""

_ANY = Exists(select(AgentLimit.agent))
_IN_FORCE = Prepared(select(AgentLimit.agent).where(AgentLimit.until > bindparam("now")))


def known_limits(town: Town) -> Limits:
    """Return all that are on record, even those that have run out."""
    if not _ANY(town):
        return {}
    with reading(town) as db:
        return {limit.agent: limit for limit in db.exec(select(AgentLimit))}


def limits_in_force(db: Db) -> Limits:
    agents = sorted(_IN_FORCE.values(db, now=time.time()))
    return {agent: db.need(AgentLimit, agent) for agent in agents}


def note_limit(db: Db, polecat: Polecat, words: str, until: float, *, is_guess: bool) -> None:
    """Record that the polecat's agent is at its limit. `is_guess` says that it named no reset."""
    now, known = time.time(), db.get(AgentLimit, polecat.agent)
    is_known = known is not None and not known.failed and known.until > now
    if known and is_known and (is_guess or until <= now):
        until = known.until  # Another polecat may have been told more, or later.
    limit = _store(db, polecat, words, until, failed=False)
    if until > now and not is_known:
        record(db, "limit_reached", in_words(limit), polecat, agent=limit.agent, until=until)


def note_failure(db: Db, polecat: Polecat, words: str, until: float) -> None:
    """Record that the polecat's agent did not start as a fallback, and tell the Mayor once."""
    is_known = polecat.agent in limits_in_force(db)
    limit = _store(db, polecat, words, until, failed=True)
    if not is_known:
        body = f"{limit.words}\n\nOnce that is mended, run `gt limit clear {limit.agent}`."
        send(db, MAYOR, in_words(limit), body)


def _store(db: Db, polecat: Polecat, words: str, until: float, *, failed: bool) -> AgentLimit:
    words = storable(one_line(words, 300))
    return db.merge(
        AgentLimit(
            agent=polecat.agent, seen_at=time.time(), until=until, words=words, failed=failed
        )
    )


def shows_end_of(limit: AgentLimit, polecat: Polecat, replied_at: float, grace: float) -> bool:
    """Whether a reply from the polecat's model shows that the limit is over.

    One within `grace` seconds may answer a request that was let in before the limit.
    """
    is_launched_since = (polecat.launched_at or 0) > limit.seen_at
    return replied_at > limit.seen_at + (0 if is_launched_since else grace)


def note_reply(db: Db, polecat: Polecat, replied_at: float, grace: float) -> None:
    limit = db.get(AgentLimit, polecat.agent)
    if limit and shows_end_of(limit, polecat, replied_at, grace):
        forget_limit(db, limit, f"{polecat.address} was seen to work with it")


def forget_limit(db: Db, limit: AgentLimit, cause: str) -> None:
    record(db, "limit_over", f"{limit.agent} can be used again: {cause}", agent=limit.agent)
    db.delete(limit)
    db.to_wake.update(f"{rig}/witness" for rig in db.exec(select(Rig.name)))


def in_words(limit: AgentLimit) -> str:
    state = "did not start, and is no fallback" if limit.failed else "is at its usage limit"
    return f"{one_line(limit.agent, 60)} {state} until {local_time(limit.until)}"


def limit_json(limit: AgentLimit) -> LimitInfo:
    return LimitInfo(
        agent=limit.agent,
        seen_at=rfc3339(limit.seen_at),
        until=rfc3339(limit.until),
        reason=in_words(limit),
        words=limit.words,
        failed=limit.failed,
    )
