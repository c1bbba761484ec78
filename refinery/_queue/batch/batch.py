"""Guards each request of a batch, stacks them on the target, then tests and verifies them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from gastown._core.rigs.repo import pin
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.git import try_git
from refinery._gates.results import GateResult, GateStatus
from refinery._queue.batch.bisect import BisectResult, search
from refinery._queue.batch.own_work import keep_to_own_work
from refinery._queue.batch.run_guard import (
    check_submodules,
    guard_merge,
    guard_request,
    lacks_a_new_filter,
)
from refinery._queue.batch.run_tests import run_tests
from refinery._queue.batch.run_verifier import prepare_for_checks
from refinery._queue.batch.runner_files import changed_runners
from refinery._queue.batch.verify_batch import record_gates, verify_each
from refinery._queue.batch.worktree import Conflict, Worktree
from refinery._queue.context import RoundContext
from refinery._queue.landing.deliver import deliver
from refinery._queue.landing.detect_merged import settle_arrival, why_nothing_to_merge
from refinery._queue.landing.push import candidate_pin
from refinery._queue.outcomes import mark_conflict, mark_failed, mark_unmergeable


@dataclass(frozen=True)
class Layer:
    """One request in the stack. `commit` is the result of applying it to `parent`."""

    request: MergeRequest
    guarded: GateResult
    parent: str
    commit: str


class Batch:
    def __init__(self, context: RoundContext, env: dict[str, str]) -> None:
        self._context, self._worktree = context, Worktree(context, env)
        self.layers: list[Layer] = []
        self.passed: dict[int, GateResult] = {}
        self.failed: dict[int, GateResult] = {}
        """`passed` and `failed` hold the latest test result for each number of layers."""

    def add(self, request: MergeRequest) -> None:
        """Put a request on top of the stack. Raise `Refused` if a hook or signing fails.

        It is left out if it has landed, is sent back, or must wait for the requests below it.
        """
        context = self._context
        context.step(f"merging {request.id}")
        if settle_arrival(context, request):
            return
        own = keep_to_own_work(context, self._worktree, request, is_first=not self.layers)
        if own is None:
            return
        request = own
        if why := why_nothing_to_merge(context, request.commit):
            mark_unmergeable(context, request, why)
            return
        guarded = guard_request(context, request)
        if guarded.stops:
            mark_failed(context, request, [guarded])
            return
        parent = self._commit(len(self.layers))
        if lacks_a_new_filter(context, request, parent):
            return  # The guard judges it again once those have landed or failed.
        try:
            commit = self._worktree.apply(request, parent)
        except Conflict as conflict:
            if not self.layers:  # Otherwise the request that it conflicts with may yet fail.
                mark_conflict(context, request, conflict.files)
            return
        guard_merge(context, request, parent, commit)
        if failed := check_submodules(context, request, parent, commit):
            mark_failed(context, request, [failed])
            return
        # A request that adds nothing to the stack is marked merged once the stack has landed.
        if not (self.layers and try_git(context.repo, "diff-tree", "--quiet", parent, commit).ok):
            self.layers.append(Layer(request, guarded, parent, commit))

    def passes(self, count: int) -> bool:
        """Run the tests on the target with the first `count` layers on it."""
        names = ", ".join(layer.request.id for layer in self.layers[:count])
        with self._cancellable():
            result = run_tests(
                self._context, self._worktree, self._commit(count), names or "the bare target"
            )
        (self.failed if result.stops else self.passed)[count] = result
        return not result.stops

    def search(self) -> BisectResult:
        return search(len(self.layers), self.passes)

    def blame(self, index: int) -> None:
        self._context.check_rules()
        layer = self.layers[index]
        mark_failed(self._context, layer.request, [layer.guarded, self.failed[index + 1]])

    def finish(self, count: int) -> bool:
        """Verify and deliver the first `count` layers. Return True if they all landed."""
        context, layers = self._context, self.layers[:count]
        tested = self._retest_with_targets_runner(self.passed[count])
        prepare_for_checks(context, self._worktree, layers[-1].commit)
        gates = verify_each(context, [(each.request, [each.guarded, tested]) for each in layers])
        if len(gates) == count:
            pin(context.repo, candidate_pin(layers[-1].request), layers[-1].commit)
        requests = [layer.request for layer in layers]
        rows = record_gates(context, requests, gates, partial(self._record_candidate, layers))
        return bool(rows) and deliver(context, rows)

    def _record_candidate(self, layers: Sequence[Layer], row: MergeRequest) -> None:
        context = self._context
        layer = next(layer for layer in layers if layer.request.id == row.id)
        row.candidate, row.onto, row.rules = layers[-1].commit, context.target, context.rules
        row.parent, row.merge_commit = layer.parent, layer.commit
        row.fellows = [layer.request.id for layer in layers]

    def _retest_with_targets_runner(self, tested: GateResult) -> GateResult:
        """A request that changes the test command's own files must pass without that change."""
        context, layer = self._context, self.layers[0]
        if not (names := runners_changed_by(context, layer.request)):
            return tested
        what = f"{layer.request.id} with the target's {', '.join(names)}"
        with self._cancellable():
            strict = run_tests(context, self._worktree, layer.commit, what, from_target=names)
        if not strict.stops:
            return tested
        summary = f"it passes only with its own change to {', '.join(names)}, which runs the tests"
        return replace(tested, status=GateStatus.HELD, summary=summary, detail=strict.detail)

    def _commit(self, count: int) -> str:
        return self.layers[count - 1].commit if count else self._context.target

    @contextmanager
    def _cancellable(self) -> Iterator[None]:
        """Let the test run be cancelled if one of the batch's requests is withdrawn."""
        self._context.canceller.under_test = frozenset(layer.request.id for layer in self.layers)
        try:
            yield
        finally:
            self._context.canceller.under_test = frozenset()


def runners_changed_by(context: RoundContext, request: MergeRequest) -> list[str]:
    if request.approved and request.gates:  # The person has seen the gates' results.
        return []
    command = context.settings.refinery.test_command
    return changed_runners(context.repo, command, context.target, request.commit)
