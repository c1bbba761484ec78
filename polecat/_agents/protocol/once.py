"""Has a protocol agent take one turn with no terminal, and prints its outcome as JSON."""

import asyncio
import json
import sys
from pathlib import Path

from polecat._agents.clis.transcripts.digest import Digest
from polecat._agents.clis.transcripts.events import Row
from polecat._agents.interface import Activity
from polecat._agents.outages import Kind, outage_in
from polecat._agents.protocol.conversation import Conversation, converse
from polecat._agents.protocol.plan import Plan
from polecat._agents.protocol.transcript import events
from polecat._agents.protocol.wire import Broken


class Unattended:
    def __init__(self, plan: Plan, prompt: str) -> None:
        self._plan, self._prompt = plan, prompt
        self.digest = Digest()
        self.message = self.error = ""

    def note(self, row: Row) -> None:
        for event in events(row):
            self.digest.apply(event, 0)
        match row:
            case {"acp": "said", "text": text}:
                self.message = text
            case {"acp": "failed", "text": text, "outcome": outcome}:
                # The caller goes by the words, and the agent may have given only a code.
                is_unsaid = outcome == Activity.LIMIT and outage_in(text, 0).kind is not Kind.LIMIT
                self.error = f"usage limit: {text}" if is_unsaid else text
            case {"acp": "returned", "failed": False} if self._plan.no_tools:
                raise Broken("used a tool without asking, so it is not isolated")

    def stream(self, text: str) -> None:
        """Nobody is watching."""

    async def ask(self, text: str) -> bool:
        return False

    async def talk(self, conversation: Conversation) -> None:
        if await conversation.open():
            await conversation.turn([f"{self._plan.prompt}\n\n{self._prompt}".strip()])


def main(folder: Path) -> None:
    plan = Plan.load(folder)
    run = Unattended(plan, sys.stdin.buffer.read().decode(errors="replace"))
    error = "\n".join(asyncio.run(converse(plan, run, run.talk))) or run.error
    used = {"tokens": run.digest.tokens, "models": run.digest.tokens_by_model}
    print(json.dumps({"message": error or run.message, **used}))
    sys.exit(bool(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
