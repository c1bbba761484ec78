"""Runs steps on a real CLI as a person would who approves each dialog, and notes the dialogs."""

from tests.agents.situations import keep_waiting
from tests.agents.steps import Say
from tests.agents.town import NAME
from tests.support.cli import gt


def without_auto_mode(crew):
    """Auto mode asks its maker's server. On this model Claude does without it."""
    crew.set("agents.claude.model", "claude-sonnet-4-5")


class Approver:
    """`make_steps` gives the steps, each with something that its result must say, or None."""

    def __init__(self, crew, model, make_steps):
        self.crew, self._make_steps = crew, make_steps
        self.steps, self.results, self._taken = [], [], 0
        self.asked = {}
        """What gt said of each dialog, by the number of its step."""
        model.otherwise = self._next_step

    def run(self, task="Try some commands."):
        self.branch = self.crew.sling(task)["branch"]
        while not self._is_over():
            self.crew.until(lambda step=self._taken: self._is_over() or self._taken > step)
        assert self._taken == len(self.steps)
        for (step, expected), result in zip(self.steps, self.results, strict=False):
            assert expected is None or expected in result, (step, result)
        return self

    def _next_step(self, request):
        if not self.steps:
            self.crew.until(lambda: self.crew.sandbox)
            self.steps = self._make_steps()
        if len(self.results) < self._taken:
            if "running with session ID" in request.results[-1]:
                return keep_waiting(request)
            self.results.append(request.results[-1])
        if self._taken == len(self.steps):
            return Say("That was all.")
        self._taken += 1
        return self.steps[self._taken - 1][0]

    def _is_over(self):
        step, now = self._taken, gt("polecat", "status", NAME, "--json", expect=None)
        if now.code or (self.steps and len(self.results) == len(self.steps)):
            return True
        # The state of an earlier step's dialog may linger, so look again.
        if now.json["state"] == "waiting" and step not in self.asked:
            self.crew.let_patrols_pass(2)
            now = self.crew.status()
            if now["state"] == "waiting" and step == self._taken:
                assert step, f"a dialog before the first step:\n{self.crew.screen()}"
                self.asked[step] = now["reason"]
                self.crew.approve()
        return False
