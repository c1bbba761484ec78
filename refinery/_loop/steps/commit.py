"""Takes a draft that was judged worth keeping through the guard and the verifier to a commit."""

from collections.abc import Sequence

from gastown._core.console.text import one_line, plural
from refinery._gates.gates import (
    as_checks,
    command_gate,
    guard_gate,
    outage_in,
    run_gates,
    tokens_in,
    verify_gate,
)
from refinery._gates.results import GateResult, GateStatus
from refinery._loop.escalation import Trigger, Trouble
from refinery._loop.loop import Loop
from refinery._loop.measure.metrics import Measurement, describe
from refinery._loop.state import Question, Step
from refinery._loop.workers.run import raise_if_passing
from witness._verify.verify import CheckResult, Request, broadens


def gates(loop: Loop) -> Step:
    """Run the guard and the verifier on the draft. Send it back to be refined if either fails."""
    state, round_ = loop.state, loop.state.round
    candidate = loop.trees.commit(state.draft, state.head, "Candidate", sign=False)
    # A repair of what the final check blocked is verified together with the whole change.
    base = state.setup.start if state.repairing else state.head
    mode = loop.definition.verify_commit
    last = run_gates(
        lambda: guard_gate(loop.store.checkout, state.head, candidate, loop.settings, loop.env()),
        lambda: verify_change(loop, base, candidate, "commit", mode, round_.measured),
    )[-1]
    if last.gate == "guard":
        found = [f"{each['path']}: {each['detail']}" for each in last.data["violations"][:20]]
        loop.tell("guard", last.summary, "\n".join(found))
        return _refine(
            loop, last.summary, "\n".join(found), Trouble(last.summary, Trigger.CONFLICT)
        )
    if last.status is GateStatus.FAILED:
        if any(each["turn"] is None for each in last.data["report"]["findings"]):
            cause = f"a fix broke something else: {last.summary}"
            return _refine(loop, last.summary, last.detail, Trouble(cause, Trigger.SURPRISE, 2))
        return _refine(loop, last.summary, last.detail, Trouble(last.summary))
    round_.verification = verification(last)
    round_.warning = last.detail
    return Step.WARNING if last.status is GateStatus.HELD else Step.COMMIT


def warning(loop: Loop) -> Step:
    """Ask the person whether to keep a change that the verifier warned about."""
    round_ = loop.state.round
    text = f"{round_.warning}\n\nKeep the change despite this warning?"
    choice, words = loop.answer(Question("warning", text, ("keep", "refine [WHAT TO FIX]")))
    if choice == "keep":
        round_.verification = "WARN, confirmed by the person"
        return Step.COMMIT
    loop.add_turn(words)
    reason = "the person sent it back over the verifier's warning" + (f": {words}" if words else "")
    return _refine(loop, reason, round_.warning)


def commit(loop: Loop) -> Step:
    """Commit the draft. The branch moves only after the state is saved, so a kill is safe."""
    state, round_ = loop.state, loop.state.round
    assert round_.measured
    change = describe(round_.measured, state.compared_with) or plural(round_.changes or 0, "change")
    subject = f"{one_line(loop.definition.name, 40)}: iteration {state.iterations}, {change}"
    runs = f"Measured: {round_.noise}\n" if round_.noise else ""
    message = f"{subject}\n\nKept: {round_.reason}\n{runs}Verifier: {round_.verification}"
    state.head = loop.trees.commit(state.draft, state.head, message)
    loop.workspace.reset_head(state.head)
    return Step.CONCLUDE


def verify_change(
    loop: Loop,
    base: str,
    head: str,
    scope: str,
    mode: str,
    measured: Measurement | None,
    more_turns: Sequence[str] = (),
) -> GateResult:
    """Run the verifier on `base..head`.

    It gets the person's words, the diff and the checks, but none of the worker's prompt.
    """
    state, setup = loop.state, loop.state.setup
    checks = []
    # A failing run is left to the judge's rules, since the loop may be fixing it bit by bit.
    if setup.run and measured and measured.ok:
        checks.append(CheckResult(setup.run, 0, measured.output))
    # The final check need not repeat the checks if every kept commit had to pass them.
    if mode != "skip" and (scope == "commit" or loop.definition.verify_commit != "required"):
        for command in state.checks:
            loop.workspace.restore(state.draft)
            timeout, place = loop.settings.refinery.test_timeout, loop.workspace.path
            tested = command_gate(
                place,
                loop.own_command(command),
                timeout=timeout,
                env=loop.env(),
                job_id=setup.job_id,
            )
            checks += as_checks(tested)
    request = Request(
        loop.store.checkout,
        [*state.turns, *more_turns],
        base=base,
        head=head,
        scope=scope,
        principle=broadest(state.turns) if scope == "principle-coverage" else None,
        # A one-shot task and a repair are each meant to be the whole of the work.
        step=scope == "commit" and not (setup.one_shot or state.repairing),
        checks=(),
        checks_run=checks,
        agent=setup.agent,
        comparator_command=setup.comparator_command,
        env=loop.inherited,
        label=f"loop {state.id}, round {state.iterations}",
    )
    memory = loop.store.folder(state.id) / "answers"
    result = verify_gate(request, loop.settings, loop.store.verdicts, mode=mode, memory_dir=memory)
    loop.spend(tokens_in(result))
    if mode == "required":
        raise_if_passing("the verifier's comparator", outage_in(result))
    again = " (as before: the diff is unchanged)" if result.data.get("repeated") else ""
    loop.note("verdict", f"{scope}: {result.summary}{again}", result.detail)
    if result.status is GateStatus.UNCHECKED:
        why = "; ".join(result.data["report"]["skipped"])
        loop.tell_once("unverified", f"{result.summary} ({one_line(why, 300)})")
    elif result.status is GateStatus.ADVISED:
        loop.listener.say(f"{result.detail}\n(This is only advice: the verifier is optional.)")
    return result


def broadest(turns: Sequence[str]) -> str | None:
    """Return the latest of the person's messages that asks for a change everywhere."""
    return next((turn for turn in reversed(turns) if broadens([turn])), None)


def verification(result: GateResult) -> str:
    """Word the verifier's result for the journal and the commit message."""
    if result.status is GateStatus.UNCHECKED:
        return "unverified"
    advice = ", as advice only" if result.status is GateStatus.ADVISED else ""
    return f"{result.data.get('verdict', 'skipped')}{advice}"


def _refine(loop: Loop, reason: str, detail: str, *troubles: Trouble) -> Step:
    round_ = loop.state.round
    round_.verdict, round_.reason, round_.detail = "refine", reason, detail
    round_.troubles += troubles
    return Step.CONCLUDE
