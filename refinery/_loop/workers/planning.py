"""Workers that plan and do not edit: they suggest approaches and break down milestones."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from gastown._core.console.text import one_line
from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import GtError
from gastown._core.system.user_commands import end_job
from refinery._loop.lessons import recalled
from refinery._loop.milestones import Milestone
from refinery._loop.store import Store
from refinery._loop.workers.prompts import compose, project_discipline
from refinery._loop.workers.replies import Reply
from refinery._loop.workers.run import Workers
from refinery._loop.workspace import Workspace

_TIMEOUT = 1800.0
_AT_ONCE = 3


@dataclass(frozen=True)
class Planners:
    store: Store
    workers: Workers
    commit: str
    env: Mapping[str, str] = field(repr=False)

    def approaches(self, goal: str, count: int) -> list[str]:
        (reply,) = self._consult("brainstormer", [f"List {count} approaches to this goal:\n{goal}"])
        listed = reply.tagged("APPROACH") or re.findall(r"(?m)^(?:\d+[.)]|[-*]) +(.+)", reply.text)
        if not (reply.done and listed):
            raise GtError(
                f"cannot brainstorm: the worker listed no approach: {one_line(reply.text, 200)}",
                "Try again, or leave out --brainstorm.",
            )
        return [one_line(each, 500) for each in listed[:count]]

    def fill(self, milestones: Sequence[Milestone], brief: str) -> int:
        """Have a worker add phases to each milestone. Return how many tasks were repeats."""
        briefs = [f"{brief}\n\nYour milestone: {each.title}" for each in milestones]
        taken = {
            task.lower() for each in milestones for own in each.phases.values() for task in own
        }
        repeated = 0
        for milestone, reply in zip(milestones, self._consult("milestone", briefs), strict=True):
            phase = "Work"
            lines = re.findall(r"(?m)^\W*(PHASE|TASK):\W*(.+)", reply.text if reply.done else "")
            for kind, text in ((kind, one_line(text, 200)) for kind, text in lines):
                if kind == "PHASE":
                    phase = text
                elif text.lower() in taken:
                    repeated += 1
                else:
                    taken.add(text.lower())
                    milestone.phases.setdefault(phase, []).append(text)
        return repeated

    def _consult(self, role: str, tasks: Sequence[str]) -> list[Reply]:
        jobs = [os.urandom(8).hex() for _ in tasks]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                return list(pool.map(self._ask, [role] * len(tasks), tasks, jobs))
            except BaseException:
                for job in jobs:
                    end_job(job)
                raise

    def _ask(self, role: str, task: str, job: str) -> Reply:
        """Run one planner in a throwaway worktree, in case it edits files after all."""
        discipline = project_discipline(self.store.checkout)
        prompt = compose(role, discipline, from_earlier_loops=recalled(self.store), task=task)
        workspace = Workspace(self.store, self.store.worktree_path(job))
        try:
            workspace.create(self.commit)
            env = without_tokens(workspace.repointer(self.env).environment(), self.workers.settings)
            return self.workers.run(role, prompt, workspace.path, env, _TIMEOUT, job)
        finally:
            workspace.remove()
