"""Escalation level 3: several workers at once, each with its own worktree and files."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gastown._core.system.user_commands import run_command
from refinery._gates.patterns import matches
from refinery._loop.escalation import Trigger, Trouble
from refinery._loop.loop import Loop, listed
from refinery._loop.workers.jobs import MOST_PARTS, end_workers, part_job
from refinery._loop.workers.prompts import round_prompt
from refinery._loop.workers.replies import Reply, Status
from refinery._loop.workspace import Workspace


@dataclass(frozen=True)
class Part:
    files: list[str]
    instruction: str = ""


def split_work(plan: Sequence[str], files: Sequence[str]) -> list[Part]:
    """Divide `files` by the planner's `FILES | INSTRUCTION` lines, or else into equal shares."""
    parts: list[Part] = []
    free = list(files)
    for line in plan[:MOST_PARTS]:
        names, _, instruction = line.partition("|")
        patterns = [name.strip(" `") for name in names.split(",")]
        if own := [path for path in free if matches(path, patterns)]:
            parts.append(Part(own, instruction.strip()))
            free = [path for path in free if not matches(path, patterns)]
    count = max(1, min(MOST_PARTS, len(files)))
    edges = [len(files) * n // count for n in range(count + 1)]
    return parts or [Part(list(files[edges[n] : edges[n + 1]])) for n in range(count)]


def settle(
    parts: Sequence[Part], changed: Sequence[Sequence[str]]
) -> tuple[list[list[str]], list[str]]:
    """Return the paths at which each worker's edit is kept, and those where one was dropped."""
    owner = {path: n for n, part in enumerate(parts) for path in part.files}
    editors: dict[str, list[int]] = {}
    for n, paths in enumerate(changed):
        for path in paths:
            editors.setdefault(path, []).append(n)
    winner: Mapping[str, int | None] = {
        path: owner.get(path, who[0] if len(who) == 1 else None) for path, who in editors.items()
    }
    standing = [[path for path in paths if winner[path] == n] for n, paths in enumerate(changed)]
    return standing, sorted(path for path, who in editors.items() if who != [winner[path]])


def work_in_parallel(loop: Loop) -> tuple[Reply, str]:
    """Run the workers. Return their combined reply, and a tree with their merged edits."""
    state, trees = loop.state, loop.trees
    files = list(filter(state.scope.allows, trees.files(state.draft)))
    parts = split_work(_plan(loop) if len(files) > 1 else [], files)
    timeout = loop.time_left(loop.definition.step_timeout)
    with ThreadPoolExecutor(MOST_PARTS) as pool:
        try:
            futures = [pool.submit(_work_on, loop, *each, timeout) for each in enumerate(parts)]
            results = [future.result() for future in futures]
        except BaseException:
            end_workers(state.setup.job_id)
            raise
    changed = [trees.changed(state.draft, tree) if said.done else [] for said, tree in results]
    standing, conflicts = settle(parts, changed)
    merged = state.draft
    for (_, tree), paths in zip(results, standing, strict=True):
        merged = trees.take(merged, tree, paths) if paths else merged
    found = f"dropped conflicting edits to {listed(conflicts)}" if conflicts else "no conflicts"
    loop.tell("parallel", f"[L3] Workers in parallel: {len(parts)}; {found}.")
    if conflicts:
        state.round.troubles.append(Trouble(found, Trigger.CONFLICT))
    return _combine_replies([said for said, _ in results]), merged


def part_workspace(loop: Loop, number: int) -> Workspace:
    return Workspace(loop.store, Path(f"{loop.workspace.path}-part{number}"))


def _plan(loop: Loop) -> list[str]:
    state, workspace = loop.state, loop.workspace
    workspace.restore(state.draft)
    prompt = round_prompt("planner", state, loop.definition)
    timeout = loop.time_left(loop.definition.step_timeout)
    said = loop.workers.run(
        "planner", prompt, workspace.path, loop.env(), timeout, state.setup.job_id
    )
    workspace.reset_head(state.head)
    return said.tagged("PART")


def _work_on(loop: Loop, number: int, part: Part, timeout: float) -> tuple[Reply, str]:
    state, workspace = loop.state, part_workspace(loop, number)
    job = part_job(state.setup.job_id, number)
    own = f"Your files: {listed(part.files, 200) or 'new ones'}\n{part.instruction}"
    prompt = round_prompt("part", state, loop.definition, your_part=own)
    try:
        workspace.create(state.head)
        env = loop.env(workspace.path)
        if setup := loop.own_command(state.setup.prepare, workspace.path):
            run_command(setup, cwd=workspace.path, timeout=timeout, env=env, job_id=job)
            workspace.installed = workspace.untracked()
        workspace.restore(state.draft)
        said = loop.workers.run("part", prompt, workspace.path, env, timeout, job)
        workspace.reset_head(state.head)
        return said, workspace.snapshot()
    finally:
        workspace.remove()


def _combine_replies(replies: list[Reply]) -> Reply:
    text = "\n".join(dict.fromkeys(reply.text for reply in replies if reply.text))
    if not any(reply.done for reply in replies):
        return Reply(replies[0].status, text)
    no_concerns = all(reply.status is Status.DONE for reply in replies)
    return Reply(Status.DONE if no_concerns else Status.DONE_WITH_CONCERNS, text)
