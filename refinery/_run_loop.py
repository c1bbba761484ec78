"""Runs a loop to its end or its next pause: in the caller's process, or in one of its own.

`python -m refinery._run_loop TOWN KEY` is the process of a detached loop.
"""

import os
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path

from gastown._core.caller import Author, Caller
from gastown._core.console.text import one_line, plural
from gastown._core.daemon.identity import DEACON
from gastown._core.errors import Busy, Conflict, GtError
from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import last_good_settings
from gastown._core.store.tables.queue import Goal
from gastown._core.store.wake import wake
from gastown._core.system.clock import poll
from gastown._core.town import Town
from gastown.api._areas.loops import PROGRESS
from refinery._loop.driver import drive, keeping_errors
from refinery._loop.judges import announce_judges, unverified_landing
from refinery._loop.loop import Loop
from refinery._loop.measure.metrics import describe
from refinery._loop.resume import prepare_to_resume
from refinery._loop.rig.cards import Card, read_card
from refinery._loop.rig.link import RigLink
from refinery._loop.rig.processes import launch, saved_environment
from refinery._loop.state import State, Step
from refinery._loop.steps.baseline import CannotStart
from refinery._loop.store import Store
from refinery._queue.submit import submit

_START_TIMEOUT = 60.0


def run_or_detach(loop: Loop) -> bool:
    """Run a loop whose lock is held, or hand it to the town. Return whether it was handed over."""
    state, link = loop.state, loop.link
    if state.step is not Step.FINISHED or (state.setup.submit and not state.request):
        announce_judges(loop)
    if state.step is Step.APPROVE and loop.listener.attended:
        drive(loop, until=_is_unattended)  # The town need not hear of a question asked at once.
        if state.question:
            return False
    if link and (state.step is not Step.FINISHED or _has_work_left(loop, link)):
        link.join(state, loop.store)
    loop.save()
    if not _run(loop, detaching=state.setup.detach) or not (link and link.card):
        return False
    launch(link.town, link.card)
    wake(link.town, DEACON.address)
    return True


def await_start(loop: Loop) -> None:
    """Wait until the process of a loop that was handed over has taken its lock, or has ended."""
    if card := loop.link and loop.link.card:
        poll(lambda: loop.store.is_running(card.id) or not card.process, _START_TIMEOUT)


def _run(loop: Loop, *, detaching: bool) -> bool:
    """Return True if it stopped early because the rest is for the loop's own process."""
    state, link = loop.state, loop.link
    if not link:
        drive(loop)
        return False
    try:
        with link.counting_frozen_time():
            drive(loop, until=_is_unattended if detaching else lambda _: False)
        if state.step is Step.FINISHED:
            _wind_up(loop, link)
    except CannotStart as error:
        link.leave("cannot start", mail=str(error) if state.setup.detach else None)
        raise
    finally:
        link.step_back()
    return detaching and state.step is not Step.FINISHED and not state.question


def _is_unattended(state: State) -> bool:
    return state.step is not Step.APPROVE and not state.question


def _has_work_left(loop: Loop, link: RigLink) -> bool:
    """Whether a finished loop has yet to be submitted, or to be taken off the town's list."""
    state = loop.state
    is_listed = read_card(link.town, state.setup.job_id) is not None
    return is_listed or (state.setup.submit and not (state.request or state.not_submitted))


def _wind_up(loop: Loop, link: RigLink) -> None:
    state = loop.state
    if state.setup.submit and not state.request:
        with keeping_errors(loop):
            _submit(loop, link)
    ending = "met its exit" if state.result == "exit_met" else "spent its budget"
    counts = f"{state.kept} of {plural(state.iterations, 'round')} kept"
    queued = f"queued as {state.request}" if state.request else ""
    unverified = f"{state.unverified} unverified" if state.unverified else ""
    facts = ["was stopped" if state.stopped else ending, counts, unverified, queued]
    # The queue tells of a request in its own time, but not of a comparator that was never there.
    warning = unverified_landing(loop) if state.request else ""
    is_mailed = state.setup.detach and (warning or not state.request)
    mail = _last_words(state, link.card, warning) if is_mailed else None
    link.leave(", ".join(filter(None, facts)), mail=mail)


def _last_words(state: State, card: Card | None, warning: str) -> str:
    lines = [describe(state.previous, state.baseline), state.not_submitted, warning]
    lines += [f"Final check: {state.final_check}"] if state.final_check else []
    lines += [f"Still missing: {each}" for each in state.missing]
    if state.head != state.setup.start and not state.request:
        lines.append(f"To merge: git merge {shlex.quote(state.setup.branch)}")
    return "\n".join(filter(None, [*lines, card.command("report") if card else ""]))


def _submit(loop: Loop, link: RigLink) -> None:
    state, setup = loop.state, loop.state.setup
    state.not_submitted, state.error = _why_not_submit(state), ""
    if not state.not_submitted:
        ticked = [f"{PROGRESS} may be ticked for this work."] if state.tick else []
        fell_short = state.result != "exit_met" and loop.definition.exit is not None
        goal = Goal(
            turns=[*state.turns, *ticked],
            base=setup.start,
            agent=setup.agent,
            # An agent must not choose what verifies its work.
            comparator_command=setup.comparator_command if loop.caller.is_person else "",
            doubts=["its loop did not meet its exit"] if fell_short else [],
        )
        town = Town(link.town.root, loop.caller._replace(folder=loop.store.checkout))
        rig = rig_named(town, link.rig)
        try:
            queued = submit(town, rig, setup.branch, goal=goal)
            state.request = queued.id
            loop.note("submit", f"{setup.branch} was queued as {queued.id}.")
            if queued.no_merge:
                loop.tell("submit", f"It will wait for `gt mq approve {queued.id}`.")
        except Conflict as error:
            if rig.parked:
                raise
            # It has landed already, or never can, so resuming would only fail again.
            state.not_submitted = f"It was not submitted ({error.message})."
    loop.save()


def _why_not_submit(state: State) -> str:
    if state.head == state.setup.start:
        return "It was not submitted, since nothing was kept."
    if state.stopped:
        return "It was not submitted, since you stopped it."
    return "It was not submitted, since part of the goal is missing." if state.missing else ""


def _be_detached(root: Path, key: str) -> None:
    if not (card := read_card(Town(root), key)):
        return
    env = saved_environment(Town(root), card)
    os.environ.clear()
    os.environ.update(env)  # Git, with the programs that sign and filter for it, reads this one.
    caller = Caller(Author(card.author), folder=Path(card.checkout), env=env, town_root=root)
    town, store = Town(root, caller), Store.of(caller)
    with suppress(Busy), store.holding(card.id, wait=_START_TIMEOUT):
        # The person may have stopped it or taken it over since this process was launched.
        if not (card := read_card(town, key)) or not card.should_run:
            return
        state, link = store.load(card.id), RigLink(town, card.rig)
        loop = Loop(state, store, last_good_settings(town, card.rig)[0], caller, link)
        link.join(state, store, restarted=True)
        try:
            with keeping_errors(loop):
                prepare_to_resume(loop, None, None)
        except GtError:
            link.step_back()
            raise
        _run(loop, detaching=False)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it ends its worker first.
    try:
        _be_detached(Path(sys.argv[1]), sys.argv[2])
    except KeyboardInterrupt:
        sys.exit(1)
    except GtError as error:
        sys.exit(one_line(error.message, 500))
