"""Plans a protocol agent's run with no terminal, and reads what `once` printed of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from gastown._core.system.environment import python_module
from polecat._agents.clis.base import Headless, Question, Setup
from polecat._agents.interface import Tokens
from polecat._agents.protocol.plan import added_environment, cli_of, plan_for

_ONCE = python_module("polecat._agents.protocol.once")


@dataclass(frozen=True)
class ProtocolRuns:
    name: str

    def question(self, setup: Setup, asked: Question) -> Headless:
        plan, cli = plan_for(self.name, setup), cli_of(setup)
        argv = [*plan.argv, *cli.question_args]
        plan = replace(plan, argv=argv, folder=str(asked.folder.resolve()))
        replace(plan, no_tools=True, prompt=asked.system_with_schema).save(asked.scratch)
        env = added_environment(setup, asked.env) | dict(cli.question_env)
        return Headless([*_ONCE, str(asked.scratch)], env)

    def worker(self, setup: Setup, folder: Path, scratch: Path, env: Mapping[str, str]) -> Headless:
        replace(plan_for(self.name, setup), folder=str(folder.resolve())).save(scratch)
        return Headless([*_ONCE, str(scratch)], added_environment(setup, env))

    def final_message(self, output: str) -> str:
        return str(json.loads(output)["message"])

    def tokens_used(self, output: str) -> Tokens:
        outcome = json.loads(output)
        if not any(outcome["tokens"]):
            raise ValueError("the agent reported no tokens")
        return Tokens.of(outcome["tokens"], outcome["models"])
