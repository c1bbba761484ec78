"""Runs the test command on a commit, in a worktree that is set up afresh."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gastown._errors import GtError
from gastown._events import record
from gastown._files import remove_tree
from gastown._git import NETWORK_TIMEOUT, git, try_git
from gastown._store.session import writing
from polecat._requests import progress_of
from polecat._sandbox import run_hook
from refinery.gates._gates import command_gate
from refinery.gates._results import GateResult, GateStatus
from refinery.queue._shift import Shift
from refinery.queue._worktree import Worktree

_LOGS_KEPT = 200


def run_tests(
    shift: Shift, worktree: Worktree, commit: str, what: str, *, from_target: Sequence[str] = ()
) -> GateResult:
    """The files in `from_target` are first put back to how the target has them."""
    refinery, polecat = shift.settings.refinery, shift.settings.polecat
    if not refinery.test_command:
        return command_gate(worktree.path, "", timeout=0)
    shift.step(
        f"testing {what}", NETWORK_TIMEOUT + 2 * polecat.setup_timeout + refinery.test_timeout
    )
    worktree.reset(commit)
    log = _next_log(shift)
    try:
        worktree.set_up(commit)
    except GtError as error:
        # A change can break the set-up as it can a test, and the search tells whether one did.
        summary, _, output = error.message.partition("\n")
        result = GateResult("test", GateStatus.FAILED, summary, output)
    else:
        shift.brake.check()
        for name in from_target:
            _put_back(shift, worktree.path, name)
        result = command_gate(
            worktree.path,
            refinery.test_command,
            timeout=refinery.test_timeout,
            env=worktree.run_env,
            log=log,
        )
    shift.brake.check()
    _tear_down(shift, worktree)
    return replace(result, data=result.data | {"commit": commit})


def _put_back(shift: Shift, worktree: Path, name: str) -> None:
    if try_git(shift.repo, "cat-file", "-e", f"{shift.target}:{name}").ok:
        git(worktree, "--literal-pathspecs", "checkout", "--quiet", shift.target, "--", name)
    elif not name.endswith("package.json"):
        remove_tree(worktree / name)


def _tear_down(shift: Shift, worktree: Worktree) -> None:
    """Each set-up has its teardown, or the next would find its port or database taken."""
    command = shift.settings.polecat.teardown_command
    try:
        run_hook("teardown", command, worktree.path, shift.settings, worktree.run_env)
    except GtError as error:
        with writing(shift.town) as db:
            record(db, "teardown_failed", error.message, rig=shift.rig.name)


def _next_log(shift: Shift) -> Path:
    with writing(shift.town) as db:
        progress = progress_of(db, shift.rig.name)
        progress.test_runs += 1
        db.add(progress)
    folder = shift.town.state / "test-logs" / shift.rig.name
    (folder / f"{progress.test_runs - _LOGS_KEPT}.log").unlink(missing_ok=True)
    return folder / f"{progress.test_runs}.log"
