"""The last gate: does a request do what the person asked for?"""

from contextlib import suppress
from dataclasses import replace

from gastown._core.caller import Author
from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import GtError
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.store.tables.spending import Spender
from gastown._core.system.git import NETWORK_TIMEOUT, git, is_ancestor
from polecat._lifecycle.choice import agent_to_verify
from polecat._state.requests import task_of
from polecat._state.spending import record_tokens
from refinery._gates.gates import as_checks, tokens_in, verify_gate
from refinery._gates.results import GateResult, GateStatus
from refinery._queue.batch.worktree import Worktree
from refinery._queue.context import RoundContext
from refinery._queue.outages import weigh_outage
from witness._verify.intent.task import turns_for_task
from witness._verify.verify import Request


def prepare_for_checks(context: RoundContext, worktree: Worktree, commit: str) -> None:
    """Replace what the tests left, since the type check copies the worktree's ignored files."""
    settings = context.settings
    if settings.verify.type_check_command and settings.refinery.verify != "skip":
        context.step(
            "setting up the type check", NETWORK_TIMEOUT + 2 * settings.polecat.setup_timeout
        )
        worktree.reset(commit)
        with suppress(GtError):  # The verifier then tries the set-up itself, and reports it.
            worktree.set_up(commit)
        worktree.tear_down()


def verify_request(context: RoundContext, request: MergeRequest, tested: GateResult) -> GateResult:
    """Run the verifier on the request's own commits, without the rest of its batch."""
    town, settings = context.town, context.settings
    with reading(town) as db:
        task = task_of(db, request)
    if request.is_revert and task and task.author == Author.PERSON:
        return GateResult("verify", GateStatus.SKIPPED, "git made this revert, with no agent")
    if request.overridden:
        earlier = [GateResult.from_json(gate) for gate in request.gates if gate["gate"] == "verify"]
        shown = earlier[0] if earlier else GateResult("verify", GateStatus.SKIPPED, "overridden")
        if shown.status is GateStatus.WAITING:
            return replace(shown, status=GateStatus.UNCHECKED)
        return replace(shown, status=GateStatus.ADVISED) if shown.stops else shown
    slowest = settings.verify.timeout * (settings.verify.max_calls + 1)
    context.step(
        f"verifying {request.id}", 2 * slowest + settings.refinery.test_timeout + NETWORK_TIMEOUT
    )
    # Only a configured command is used. Detecting one would let the request choose its own gate.
    type_check = settings.verify.type_check_command
    question = Request(
        checkout=context.worktree if type_check else context.repo,
        turns=turns_for_task(town, task.id) if task else [],
        base=_start_of_work(context, request, task),
        head=request.commit,
        scope=settings.verify.scope,
        checks=[type_check] if type_check else [],
        checks_run=as_checks(tested),
        agent=agent_to_verify(town, task, settings) if task else "",
        env=without_tokens(context.env(request), settings) | dict([context.canceller.marker]),
        label=f"{request.id} ({request.task_id or request.branch})",
    )
    if goal := request.goal:
        has_own = settings.verify.comparator_command or settings.verify.agent
        command = "" if has_own else goal["comparator_command"]
        turns = [*goal["turns"], *question.turns]
        question = replace(question, turns=turns, agent=goal["agent"], comparator_command=command)
    try:
        result = verify_gate(
            question,
            settings,
            town.state / "verdicts",
            mode=settings.refinery.verify,
            memory_dir=town.state / "verified",
            skip_paths=settings.verify.skip_paths,
            raise_if_cancelled=context.canceller.check,
        )
    except GtError as error:
        required = settings.refinery.verify in ("strict", "required")
        status = GateStatus.HELD if required else GateStatus.UNCHECKED
        return GateResult("verify", status, error.message.partition("\n")[0], str(error))
    record_tokens(town, request.rig, Spender.VERIFIER, request.task_id or "", tokens_in(result))
    return weigh_outage(context, request, task, result)


def _start_of_work(context: RoundContext, request: MergeRequest, task: Task | None) -> str:
    """Return where the agent's work starts, after any commits of the person's `--base`."""
    fork = git(context.repo, "merge-base", context.target, request.commit)
    brought = task.base if task and task.author == Author.PERSON else None
    brought = request.goal["base"] if request.goal else brought
    if brought and is_ancestor(context.repo, brought, request.commit):
        return fork if is_ancestor(context.repo, brought, fork) else brought
    return fork
