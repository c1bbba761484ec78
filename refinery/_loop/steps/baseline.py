"""Before the first round: approval, the worktree and the baseline."""

import shutil

from gastown._core.console.text import last_lines, one_line
from gastown._core.errors import GtError
from gastown._core.rigs.detect_commands import detect_commands
from gastown._core.system.git import describe_commit
from gastown._core.system.mounts import Mounted
from refinery._loop.definition.rules import Facts
from refinery._loop.definition.scope import unmatched
from refinery._loop.escalation import Trigger, escalation, lacking
from refinery._loop.loop import Loop
from refinery._loop.measure.metrics import PASS_RATE, Measurement, describe, describe_spread
from refinery._loop.measure.noise import LOOKS
from refinery._loop.state import Question, Step

_SETUP_HINT = "Give the loop file a `setup` that works, or `setup: true` for none."


class CannotStart(GtError):
    """The loop file must be changed, so the loop is deleted and cannot be resumed."""


def approve(loop: Loop) -> Step:
    """Show the person what the loop will run, and ask whether to start."""
    setup = loop.state.setup
    commands = [f"Runs: {command}" for command in (setup.prepare, setup.run) if command]
    keeps = f"Keeps when: {loop.definition.judge['keep'].text}"
    text = [setup.definition.rstrip(), "", loop.state.scope.describe(), *commands, keeps]
    text.append("Run this loop?")
    if loop.answer(Question("approve", "\n".join(text), ("yes", "no")))[0] == "no":
        raise CannotStart("the loop was not approved, and nothing ran", f"Edit {setup.source}.")
    return Step.BASELINE


def baseline(loop: Loop) -> Step:
    """Make the worktree and measure it before any change."""
    state, definition = loop.state, loop.definition
    if not state.setup.one_shot:
        start = describe_commit(loop.store.checkout, state.head)
        loop.tell("start", f"Loop {state.id} starts from {start}, on {state.setup.branch}.")
    loop.publish()
    try:
        not_set_up = make_worktree(loop)
    except Mounted:
        raise
    except GtError as error:
        raise CannotStart(error.message, error.hint) from error
    first = state.baseline = state.previous = loop.measure()
    tests_run = first.ok or (first.tests and not lacking(Measurement(), first))
    if not_set_up and not tests_run and not state.setup.one_shot:
        raise CannotStart(not_set_up, _SETUP_HINT)
    program = (state.setup.run.split() or [""])[0]
    absent = first.exit_code == 127 and program.isidentifier() and not shutil.which(program)
    if absent and not state.setup.one_shot:
        raise CannotStart(
            f"cannot run `{one_line(state.setup.run)}`: {last_lines(first.output, 1)}",
            "Give `run` a command that works here. A sentence needs `criteria`, not `metrics`.",
        )
    # What a build leaves in ignored folders is worth keeping between rounds.
    caches = [path for path in loop.workspace.untracked(only_ignored=True) if path.endswith("/")]
    loop.workspace.installed = state.installed = sorted({*loop.workspace.installed, *caches})
    state.byproducts = loop.trees.changed(state.draft, loop.workspace.snapshot())[:1000]
    first = state.baseline = state.previous = loop.measure_afresh(first, state.draft)
    state.checks = _passing_project_tests(loop)
    _report_baseline(loop)
    rule = definition.exit
    facts = Facts(first, state.before_previous, first)
    # Tests that pass before any change do not show that the goal is met.
    if rule and rule.decide and not rule.about_tests and rule.decide(facts):
        loop.tell("exit", f"`{rule.text}` holds before any change.")
        state.ending = "exit_met"
        return Step.RECORD
    return Step.BEGIN


def make_worktree(loop: Loop) -> str:
    """Create the worktree and run the set-up command in it.

    If a set-up that the person gave fails, raise GtError. If one that gt detected fails, return
    why, since the tests may run without it. Otherwise return "".
    """
    state, workspace, failure = loop.state, loop.workspace, ""
    workspace.installed = ()
    workspace.create(state.head)
    command = state.setup.prepare
    if command and not (outcome := loop.shell(command, loop.settings.polecat.setup_timeout)).ok:
        said = "it ran out of time" if outcome.timed_out else last_lines(outcome.output, 5)
        failure = f"cannot set up the worktree with `{one_line(command)}`: {said}"
        asked_for = loop.definition.setup or loop.settings.polecat.setup_command
        if asked_for and not state.setup.one_shot:
            raise GtError(failure, _SETUP_HINT)
        loop.tell("setup", f"`{one_line(command)}` failed, so the tests run without it.")
        # A half-made environment would hide the packages that the machine has.
        workspace.restore(state.draft)
    workspace.installed = state.installed = [*workspace.untracked(), *(state.installed or ())]
    workspace.restore(state.draft)
    return failure


def _passing_project_tests(loop: Loop) -> list[str]:
    """If `run` runs no tests, return the project's test command, provided that it passes now.

    The verifier then checks each kept change with it.
    """
    state, definition = loop.state, loop.definition
    if state.baseline.tests or not state.setup.run or state.setup.one_shot:
        return []
    if definition.verify_commit == definition.verify_forest == "skip":
        return []
    refinery = loop.settings.refinery
    command = refinery.test_command or detect_commands(loop.store.checkout, state.head).test
    if not command or command == state.setup.run:
        return []
    loop.workspace.restore(state.draft)
    if loop.shell(command, loop.time_left(refinery.test_timeout)).ok:
        loop.tell("check", f"`{command}` passes, so each keep must pass it too.")
        return [command]
    loop.tell("check", f"`{command}` fails before any change, so it is no check on this loop.")
    return []


def _report_baseline(loop: Loop) -> None:
    state, first = loop.state, loop.state.baseline
    text = f"Baseline: {describe(first) or 'nothing to measure'}"
    if first.tests is None and PASS_RATE in first.values:
        text += " (no test summary was printed, so the exit status counts as one test)"
    loop.note("baseline", text, "" if first.ok else first.output, first.values)
    if loop.definition.metrics and not state.setup.one_shot:
        loop.listener.say(text)
    for name in state.noisy:
        loop.tell(
            "noise",
            f"{name} varies: {describe_spread(first, name)}. So each change is run"
            f" {LOOKS[0]} to {LOOKS[-1]} times, in turns with the kept version.",
        )
    missing = [f"{name} is missing at the start: {why}" for name, why in first.missing.items()]
    causes = ["; ".join(missing)] if missing else []
    if causes and first.output:
        causes[-1] += f"; the run's last line is: {one_line(last_lines(first.output, 1), 200)}"
    absent = unmatched(state.scope.modify, loop.trees.files(state.draft))
    if absent and len(absent) == len(state.scope.modify):
        causes.append(f"no file matches {', '.join(absent)} yet")
    for cause in causes:
        loop.escalate(escalation(0, 1, Trigger.MISSING_REFERENCE, cause))
