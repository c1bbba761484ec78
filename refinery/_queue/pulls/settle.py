"""Records what a pull request's news means for its request and its task."""

import shlex
from contextlib import suppress

from gastown._core.caller import MAYOR, Author
from gastown._core.console.text import one_line, storable
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.rigs.repo import pin
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables.polecats import FINAL, Task, TaskNote, TaskStatus
from gastown._core.store.tables.pulls import Stage
from gastown._core.store.tables.queue import OPEN, Awaited, MergeRequest, RequestStatus
from gastown._core.system.git import is_ancestor
from polecat._lifecycle.cancel import mark_cancelled
from polecat._lifecycle.remove import mark_for_removal
from polecat._sandbox.spent_branches import command_to_restore, keep_commit
from polecat._state.polecats import polecat_on
from polecat._state.pulls import set_stage
from polecat._state.removal_outcome import RemovalOutcome
from polecat._state.requests import alert_prefix, move_request, requests_of, task_of
from polecat._state.rework import hand_back
from polecat._state.stacks import ready_to_stack, stack
from polecat._state.story import Kind, entry, tell
from polecat._state.tasks import set_status
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import Check, PullState
from refinery._queue.outcomes import alert_held, record_merge
from refinery._queue.pulls.brief import MOST_LOGS, own_words, what_is_asked, what_is_wrong
from refinery._queue.pulls.decide import Case, Decision, Seen, checks_in_a_word, feedback_in
from refinery._queue.pulls.look import Visit, unchanged


def note_standing(visit: Visit, case: Case, seen: Seen, decision: Decision) -> None:
    """Say what it waits for, and alert the person if it is them. This writes only on a change."""
    request, reason = case.request, f"its pull request {decision.why}: {case.pull.url}"
    standing = decision.waits_for, checks_in_a_word(seen.checks), seen.pull.review.value
    if (request.reason, request.waits_for, request.checks, request.review) == (reason, *standing):
        return
    with writing(visit.town) as db:
        _, request = unchanged(db, case)
        request.waits_for, request.checks, request.review = standing
        if request.reason != reason:
            request.reason, task = reason, task_of(db, request)
            resolve_alerts(db, alert_prefix(request))
            text = f"{request.id}: {reason}"
            record(db, "request_waits", text, task, rig=request.rig, request=request.id)
            db.to_wake.add(f"{request.rig}/witness")  # Its swarm may have nothing left to do.
        if decision.waits_for == Awaited.PERSON and not decision.is_targets_fault:
            alert_held(db, request, decision.command)


def start_rework(visit: Visit, case: Case, seen: Seen) -> None:
    """Queue the task again from the branch's commit, with all of its attempts."""
    feedback, base = feedback_in(seen, case.pull), case.pull.base
    logs = {check.id: _log_of(visit, check) for check in feedback.checks[:MOST_LOGS]}
    is_shared = bool(case.pull.others_commits)
    verb = "rebase" if visit.settings.refinery.strategy == "rebase" and not is_shared else "merge"
    detail = what_is_wrong(feedback, logs, shlex.join(["git", verb, f"origin/{base}"]), is_shared)
    reason = f"its pull request {feedback.summary}"
    pin(visit.town.repo(visit.rig.name), f"start/{case.request.task_id}", feedback.head)
    with writing(visit.town) as db:
        pull, request = unchanged(db, case)
        task = db.need(Task, request.task_id)
        pull.rounds, pull.handled = pull.rounds + 1, [*pull.handled, *feedback.keys]
        pull.taken_up = [*pull.taken_up, *(ask.id for ask in feedback.asks)]
        request.checks, request.review = checks_in_a_word(seen.checks), seen.pull.review.value
        request.failure = "checks" if feedback.checks else "review" if feedback.asks else "conflict"
        status = RequestStatus.CONFLICT if request.failure == "conflict" else RequestStatus.FAILED
        request.candidate = None
        move_request(db, request, status, reason)
        hand_back(task, request, f"{reason}\n\n{detail}")
        for ask in feedback.asks:
            by, words = one_line(ask.author, 40), storable(own_words(ask))
            tell(task, entry(Kind.NOTE, f"The reviewer {by}", what_is_asked(ask, seen.comments)))
            place = f"About {one_line(ask.path, 200)}: " if ask.path else ""
            db.add(TaskNote(task_id=task.id, sender=by, author=Author.PERSON, text=place + words))
        task.start_commit, task.attempts = feedback.head, 0
        task.no_merge |= request.no_merge
        set_status(db, task, TaskStatus.QUEUED, f"rework {pull.rounds}: {reason}")


def start_stacked(visit: Visit) -> None:
    """Let tasks start on the open pull requests that they come after."""
    place, rig = visit.connection.location, visit.rig.name
    # A pull request's base must be a branch of the repository itself, and not of a fork.
    if not visit.settings.forge.stack or place.head_repository != place.repository:
        return
    with reading(visit.town) as db:
        if not ready_to_stack(db, rig):
            return
    with writing(visit.town) as db:
        for task, pull in ready_to_stack(db, rig):
            stack(db, task, pull)


def gate_again(visit: Visit, case: Case) -> None:
    """Queue the branch's commit in place of the request's, since gt merges only what has passed."""
    pin(visit.town.repo(visit.rig.name), f"replayed/{case.request.id}", case.pull.head)
    with writing(visit.town) as db:
        pull, request = unchanged(db, case)
        request.submitted_commit = request.submitted_commit or request.commit
        request.commit, request.candidate = pull.head, None
        move_request(db, request, RequestStatus.QUEUED, "others have pushed to its pull request")


def end(visit: Visit, case: Case, seen: Seen) -> None:
    if seen.pull.state == PullState.MERGED:
        _merged(visit, case, seen)
        return
    with writing(visit.town) as db:
        pull, request = unchanged(db, case)
        task, reason = task_of(db, request), f"its pull request was closed: {pull.url}"
        set_stage(db, pull, Stage.CLOSED, reason)
        if case.is_given_up or (task and task.status in FINAL):
            return
        if request.waits_for and seen.tip is None:  # That closes it, whether or not it was meant.
            request.reason = f"its branch was deleted, and {reason}"
            request.waits_for = request.pull_request = None
            resolve_alerts(db, alert_prefix(request))
            detail = f"A retry opens it afresh, and `gt mq reject {request.id}` gives it up."
            alert_held(db, request, f"gt mq retry {request.id}", detail)
            return
        if task:
            if request.status in OPEN:
                hand_back(task, request, reason)
            mark_cancelled(db, task, reason)
        elif request.status in OPEN:
            move_request(db, request, RequestStatus.REJECTED, reason)
        text = f"Its work is kept, and `gt mq retry {request.id}` opens it afresh."
        fields = {"Issue": request.task_id, "MR": request.id}
        send(db, MAYOR, f"{pull.url} was closed without a merge", compose(fields, text), priority=3)


def _merged(visit: Visit, case: Case, seen: Seen) -> None:
    repo, commit = visit.town.repo(visit.rig.name), seen.pull.merge_commit
    with suppress(GtError):  # The forge's word is enough, and the next task fetches it anyway.
        target = visit.target(seen.pull.base)
        commit = commit or target
    with reading(visit.town) as db:
        requests = list(requests_of(db, case.pull.id)) or [case.request]
    # It may have merged just before a rework was pushed.
    inside = (r for r in requests[::-1] if is_ancestor(repo, r.commit, seen.pull.head_commit))
    landed = next(inside, case.request)
    late = [r for r in requests if r.created_at > landed.created_at and r.commit != landed.commit]
    for each in late:
        keep_commit(repo, each.branch, each.commit)
    with writing(visit.town) as db:
        pull, _ = unchanged(db, case)
        if len(requests_of(db, pull.id)) > len(requests):  # An agent has just handed in more.
            return
        request = db.need(MergeRequest, landed.id)
        set_stage(db, pull, Stage.MERGED, f"{pull.url} was merged")
        _stop_rework(db, request, f"{pull.url} was merged meanwhile")
        if request.status != RequestStatus.MERGED:
            request.parent, request.target = None, one_line(seen.pull.base, 255)
            request.pull_request = pull.url
            record_merge(db, request, commit or seen.pull.head_commit, by_us=False)
        if late:
            text = f"To get it, run `{command_to_restore(visit.town, pull.rig, late[-1].branch)}`."
            subject = f"{pull.url} was merged without its latest rework"
            send(db, MAYOR, subject, compose({"Issue": request.task_id}, text), priority=2)


def _stop_rework(db: Db, landed: MergeRequest, reason: str) -> None:
    """An agent that is still at work is removed, and what it has done is salvaged."""
    if not (task := task_of(db, landed)):
        return
    for other in requests_of(db, task.id):
        if other.id != landed.id and other.status in OPEN:
            move_request(db, other, RequestStatus.REJECTED, reason)
    if (polecat := polecat_on(db, task.id)) and not polecat.exit:
        mark_for_removal(db, polecat, RemovalOutcome.MERGED, reason)
    if task.status == TaskStatus.RUNNING:
        set_status(db, task, TaskStatus.MERGED, reason)


def _log_of(visit: Visit, check: Check) -> str:
    try:
        return visit.forge.log_of(check)
    except ForgeError as error:
        if error.trouble in (Trouble.RIGHTS, Trouble.MISSING, Trouble.REFUSED):
            return ""  # Its name and link are still worth a rework.
        raise
