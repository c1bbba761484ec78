"""Runs every check. A check that raises an error is reported, and the others still run."""

import sqlite3
from collections.abc import Callable, Iterator

from sqlalchemy.exc import DBAPIError

from deacon._doctor import (
    database,
    environment,
    forges,
    liveness,
    moved,
    obstacles,
    orphans,
    set_ups,
)
from deacon._doctor.findings import DoctorFinding, Level, from_error
from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.store.session import try_to_record
from gastown._core.town import Town

Check = Callable[[Town], Iterator[DoctorFinding]]

_MACHINE_CHECKS: list[Check] = [environment.tools, environment.agents, environment.identity]
# Orphaned sessions and processes come before worktrees, which they may still be writing to.
_TOWN_CHECKS: list[Check] = [
    *(environment.settings, environment.disk, database.backups, environment.remotes),
    *(environment.verifier, forges.forge, set_ups.cache),
    moved.install,
    *(liveness.daemons, liveness.patrols, liveness.mail, liveness.polecats, liveness.requests),
    obstacles.git_locks,
    *(orphans.sessions, orphans.processes, orphans.worktrees, orphans.leftovers),
]


def examine(town: Town, *, fix: bool, notify: bool) -> Iterator[tuple[str, DoctorFinding]]:
    """Yield each check's name with each of its problems, or with one line if all is well."""
    checks = _MACHINE_CHECKS
    if not town.exists():
        hint = 'Run `gt install`, or `gt sling "a task"` in a git checkout.'
        yield "town", DoctorFinding(Level.WARNING, f"there is none at {town.root}", hint)
    else:
        place_findings = _run(moved.place, town, fix)
        yield from (("place", finding) for finding in place_findings)
        if any(found.level == Level.ERROR for found in place_findings):
            return  # The other checks would look at, and mend, whatever is at the old place.
        # These come first, since they need no database and may be why it cannot be used.
        yield from (("locks", finding) for finding in _run(obstacles.locks, town, fix))
        tmux_findings = _run(obstacles.stopped_tmux, town, fix)
        yield from (("sessions", found) for found in tmux_findings if found.level != Level.OK)
        database_findings = _run(database.database, town, fix)
        yield from (("database", finding) for finding in database_findings)
        errors = [found for found in database_findings if found.level == Level.ERROR]
        unusable = any(error.is_fatal or not error.fix for error in errors)
        checks = [environment.tools, obstacles.disk] if unusable else [*checks, *_TOWN_CHECKS]
        checks += [environment.notify] if notify else []
    for check in checks:
        yield from ((check.__name__, finding) for finding in _run(check, town, fix))


def _run(check: Check, town: Town, fix: bool) -> list[DoctorFinding]:
    try:
        findings = list(dict.fromkeys(check(town)))
    except GtError as error:
        return [from_error(error)]
    except (OSError, sqlite3.Error, DBAPIError) as error:
        return [DoctorFinding(Level.ERROR, f"cannot check: {getattr(error, 'orig', error)}")]
    if problems := [finding for finding in findings if finding.level != Level.OK]:
        return [_mend(town, problem) if fix else problem for problem in problems]
    return [DoctorFinding(Level.OK, ", ".join(finding.text for finding in findings) or "none")]


def _mend(town: Town, problem: DoctorFinding) -> DoctorFinding:
    if not problem.fix:
        return problem
    try:
        done = problem.fix()
    except (GtError, OSError, sqlite3.Error, DBAPIError) as error:
        cause = getattr(error, "orig", error)
        if isinstance(error, GtError) and error.hint:
            cause = f"{error.message.rstrip('.')}. {error.hint}"
        return DoctorFinding(problem.level, problem.text, f"Cannot mend it: {cause}")
    try_to_record(town, lambda db: record(db, "doctor_fixed", f"{problem.text}: {done}"))
    return DoctorFinding(Level.FIXED, f"{problem.text}: {done}")
