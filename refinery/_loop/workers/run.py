"""Starts workers, and asks an isolated model about a sentence. Each call is a fresh process."""

import json
import re
import shlex
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from gastown._core.console.text import one_line
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.files import shipped
from gastown._core.system.user_commands import run_command
from polecat._agents.interface import Tokens
from polecat._agents.outages import Kind, ModelFailed, Outage, outage_of
from polecat._agents.registry import choose_agent, cli_options
from refinery._loop.workers.replies import Reply, Status, read_reply

_SCRIPT = re.compile(
    r"\s*(?:\w+=\S* +)*(?:(?:\S*/)?(?:python[\d.]*|sh|bash|node|ruby|perl) +(?:-\w+ +)*)?"
    r"([\w./-]+)(?!\S)"
)
_OPINION = {
    "type": "object",
    "properties": {"holds": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["holds", "reason"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Workers:
    agent: str
    command: str
    """Used instead of the agent, if given."""
    settings: Settings
    spend: Callable[[Tokens | None], None] = lambda _: None

    def run(
        self, role: str, prompt: str, cwd: Path, env: Mapping[str, str], timeout: float, job_id: str
    ) -> Reply:
        """Run one step. Raise ModelFailed if it failed for a cause that waiting may end."""
        if timeout <= 0:
            return Reply(Status.CRASHED, "the loop's time ran out")
        env = {**env, "GT_LOOP_ROLE": role}
        if self.command:
            outcome = run_command(
                self.command,
                cwd=cwd,
                timeout=timeout,
                env=env,
                stdin=prompt,
                separate_errors=True,
                job_id=job_id,
            )
        else:
            from polecat._agents.headless import run_worker

            outcome = worked = run_worker(
                self.agent,
                self.settings,
                cwd=cwd,
                prompt=prompt,
                env=env,
                timeout=timeout,
                job_id=job_id,
            )
            self.spend(worked.tokens)
        if outcome.code and not outcome.timed_out:
            raise_if_passing("the worker", outage_of(outcome, time.time()))
        reply = read_reply(outcome)
        if outcome.code in (126, 127) and not outcome.output.strip():
            raise GtError(
                f"cannot start the worker: {one_line(reply.text, 300)}",
                "Name one that runs, with --agent or --agent-command.",
            )
        return reply

    def judging_agent(self, env: Mapping[str, str]) -> str:
        """Return the agent that decides sentences. Raise GtError if there is none."""
        agent = choose_agent(self.settings.verify.agent or self.agent, self.settings, env)
        if not cli_options(agent, self.settings):
            raise GtError(f"the agent '{one_line(agent)}' is a plain command")
        return agent

    def opinion(self, case: dict[str, object], env: Mapping[str, str]) -> tuple[bool, str]:
        """Ask a model whether `case["statement"]` holds, and why.

        If none answers, raise GtError. That is a ModelFailed only if waiting may help.
        """
        agent = self.judging_agent(env)
        from polecat._agents.headless import ask_isolated

        try:
            answer = ask_isolated(
                agent,
                self.settings,
                system=shipped("prompts/loop-judge.md").read_text(encoding="utf-8"),
                prompt=json.dumps(case, ensure_ascii=False, indent=1),
                schema=_OPINION,
                env=env,
                timeout=self.settings.verify.timeout,
            )
        except ModelFailed as failure:
            self.spend(failure.tokens)
            raise_if_passing("the judge", failure.outage)
            raise GtError(failure.message) from failure
        self.spend(answer.tokens)
        said = answer.value
        if not isinstance(said, dict) or not isinstance(said.get("holds"), bool):
            raise GtError("the model's answer was neither yes nor no")
        return said["holds"], one_line(str(said.get("reason", "")), 400)


def raise_if_passing(who: str, outage: Outage | None) -> None:
    """Raise ModelFailed, which makes the loop wait and repeat the step, if that may help."""
    if outage and outage.passes:
        state = "is at a usage limit" if outage.kind is Kind.LIMIT else "is failing for now"
        words = f": {outage.words}" if outage.words else ""
        raise ModelFailed(f"{who} {state}{words}", "Try again later.", outage=outage)


def with_script_found(command: str, folder: Path, committed: Collection[str]) -> str:
    """Give the command's script its full path, if it is in `folder` but not committed.

    An uncommitted script is missing from the worktree in which the command runs.
    """
    script = _SCRIPT.match(command)
    if not script or not re.search("[./]", script[1]) or script[1].removeprefix("./") in committed:
        return command
    if not (folder / script[1]).is_file():
        return command
    found = shlex.quote(str(folder / script[1]))
    return command[: script.start(1)] + found + command[script.end(1) :]
