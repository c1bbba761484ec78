"""One patrol: read the mail, observe every polecat, assess it, and act."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from gastown._core.daemon.work import Job, soonest
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.tmux.snapshot import PaneReader
from gastown._core.town import Town
from polecat._lifecycle.nudges import waiting_since
from polecat._state.limits import known_limits
from witness._mail.handlers import read_mail
from witness._patrol.act import act, deliver
from witness._patrol.cases import Case, Watched, at_most, current_cases, look_closer, open_cases
from witness._patrol.limits import notice_work
from witness._patrol.save import Findings, with_skipped_action
from witness._rules.model import Action
from witness._swarms import count_down, report_stranded

_QUICKEST_RETRY, _SLOWEST_RETRY = 1.0, 30.0


@dataclass
class Patrol:
    town: Town
    rig: str
    settings: Settings
    note: Callable[[Case], object]
    """Called with each case, and again after its files have been checked."""

    def run(
        self,
        watched: Watched,
        start: Callable[[str, Job], object],
        busy: Collection[str] = (),
        only: Collection[str] | None = None,
        survey: PaneReader | None = None,
    ) -> float | None:
        """Patrol once. Return the seconds until the next patrol is needed, if one is.

        Work that may be slow is handed to `start` as a job. The polecats in `busy` still have such
        a job running, so nothing more is done to them.
        """
        read_mail(self.town, self.rig, self.settings)
        nudges = {} if self.settings.witness.observe_only else waiting_since(self.town)
        findings, rechecks = Findings(), []
        jobs: dict[str, Job] = {}
        cases = open_cases(self.town, self.rig, self.settings, watched, only=only, survey=survey)
        limits, grace = known_limits(self.town), self.settings.witness.nudge_timeout
        for case in cases:
            self.note(case)
            notice_work(self.town, limits, case.polecat, case.seen, case.past, grace)
            name = case.polecat.id
            if name in busy:
                jobs[name] = lambda: 0.0
            elif case.verdict.needs_files or self._acts(case) or name in nudges:
                jobs[name] = partial(self._handle_slow_case, case, nudges.get(name))
            else:
                findings.add(with_skipped_action(case))
                rechecks.append(case.verdict.recheck_in)
        for name, job in jobs.items():
            start(name, job)
        findings.store(self.town)
        return soonest(*rechecks)

    def _acts(self, case: Case) -> bool:
        return case.verdict.action != Action.NONE and not self.settings.witness.observe_only

    def _handle_slow_case(self, case: Case, nudge_since: float | None) -> float | None:
        """Check a polecat's files, act on it or deliver its nudges, as its case requires."""
        if case.verdict.needs_files:
            case = look_closer(self.town, case, self.settings)
            self.note(case)
        if self._acts(case):
            return act(self.town, case, self.settings)
        findings = Findings()
        findings.add(with_skipped_action(case))
        findings.store(self.town)
        if nudge_since is None or deliver(self.town, case, self.settings):
            return case.verdict.recheck_in
        retry = min(_SLOWEST_RETRY, max(_QUICKEST_RETRY, (time.time() - nudge_since) / 4))
        return soonest(retry, case.verdict.recheck_in)


def patrol_by_hand(
    town: Town,
    rig: str,
    settings: Settings,
    *,
    dry_run: bool,
    failures: list[GtError] | None = None,
) -> list[Case]:
    """Patrol once in this process, and wait for every action to finish.

    If `failures` is given, the error of an action is added to it instead of being raised.
    """
    if dry_run:
        return list(current_cases(town, rig, settings))
    watched = at_most(settings.witness.patrol_interval + 1)
    cases: dict[str, Case] = {}
    patrol = Patrol(town, rig, settings, lambda case: cases.update({case.polecat.id: case}))
    jobs: list[Future[float | None]] = []
    with ThreadPoolExecutor(16) as pool:
        patrol.run(watched, lambda _, job: jobs.append(pool.submit(job)))
    for job in jobs:
        if failures is not None and isinstance(error := job.exception(), GtError):
            failures.append(error)
        else:
            job.result()
    if not settings.witness.observe_only:
        report_stranded(town, rig)
        count_down(town, rig)
    return list(cases.values())
