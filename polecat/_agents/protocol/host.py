"""Runs in a polecat's pane: it holds the agent's pipes, and shows and logs the conversation.

It needs no daemon, and loads all of its code as it starts, so it outlives both and an upgrade.
"""

import asyncio
import os
import re
import shlex
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.patch_stdout import patch_stdout

from gastown._core.console.text import one_line
from gastown._core.store.wake import wake
from gastown._core.system.files import write_atomically
from gastown._core.system.locks import holders  # noqa: F401 - or else loaded at a wait for a lock
from gastown._core.town import Town
from polecat._agents.clis.hooks import changing_signals, signals
from polecat._agents.clis.transcripts.digest import parse_line
from polecat._agents.clis.transcripts.events import Row
from polecat._agents.protocol import mailbox
from polecat._agents.protocol.conversation import Conversation, converse
from polecat._agents.protocol.plan import Plan
from polecat._agents.protocol.screen import Keyboard, Reply, show, shown
from polecat._agents.protocol.transcript import append, session_file
from polecat._agents.protocol.wire import Broken

LONGEST_LOG = 512 << 20
_RECALLED = 64 << 10
_STREAM_REPORTS = 1.0
_UNTIL_SHOWN = 0.5
"""A dialog takes no answer before this, since the person may still be reading the one before."""
_LEAVES = re.compile(r"(?:^|[;&|\n])\s*gt (?:done|handoff)\b")
_UNTIL_ENDED = 30.0


class Host:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self._plan = state_dir, Plan.load(state_dir)
        self._transcript = Path(self._plan.transcript)
        self._reply = Reply()
        self._keyboard = Keyboard(
            say=self._say,
            answer=lambda dialog, allow: mailbox.offer_answer(state_dir, dialog, allow),
            interrupt=self._interrupt,
            drafting=lambda has_draft: self._report(draft=has_draft),
        )
        self._rung = asyncio.Event()
        self._one_dialog = asyncio.Lock()
        self._conversation: Conversation | None = None
        self._streamed_at = 0.0
        self._leaving_call = ""

    async def run(self) -> list[str]:
        """Return why the agent is gone."""
        bell = mailbox.listen(self._state_dir)
        asyncio.get_running_loop().add_reader(bell, self._hear_bell, bell)
        self._recall()
        self._keyboard.set_state("starting")
        with patch_stdout():
            typing = asyncio.create_task(self._keyboard.run())
            try:
                while not (why := await converse(self._plan, self, self._talk)):
                    pass
                return why
            finally:
                self._reply.end()
                typing.cancel()
                await asyncio.wait([typing])

    def note(self, row: Row) -> None:
        append(self._transcript, row)
        if self._transcript.stat().st_size > LONGEST_LOG:
            raise Broken(f"flooded its output: its log is over {LONGEST_LOG >> 20} MB")
        if row["acp"] == "said":
            self._reply.end()
        elif text := shown(row):
            show(text)
        match row:
            case {"acp": "ended" | "failed"}:
                self._wake_witness()
            case {"acp": "called", "arguments": {"command": line}} if _LEAVES.search(line):
                self._leaving_call = row["id"]
            case {"acp": "returned", "failed": True} if row["id"] == self._leaving_call:
                self._leaving_call = ""

    def stream(self, text: str) -> None:
        self._reply.add(text)
        if time.monotonic() - self._streamed_at > _STREAM_REPORTS:
            self._streamed_at = time.monotonic()
            self._report(streamed=time.time_ns())

    async def ask(self, text: str) -> bool:
        async with self._one_dialog:
            dialog, answer = uuid.uuid4().hex[:12], None
            show(f"\n[gt] {self._plan.name} asks for permission:\n{text}\n")
            try:
                await asyncio.sleep(_UNTIL_SHOWN)
                self._keyboard.set_dialog(dialog)
                self._report(dialog={"id": dialog, "text": text})
                self._wake_witness()
                while (answer := signals(self._state_dir)["host"].get("answer")) is None:
                    await self._rung.wait()
                return bool(answer)
            finally:
                self._close_dialog(dialog, answer)

    def _close_dialog(self, dialog: str, answer: bool | None) -> None:
        with mailbox.changing_host(self._state_dir) as host:
            host.pop("dialog", None)
            host.pop("answer", None)
            if answer is not None:
                host["answered"] = [*host.get("answered", [])[-9:], dialog]
        self._keyboard.set_dialog("")
        show({True: "[gt] Allowed.", False: "[gt] Denied.", None: "[gt] Withdrawn."}[answer])
        self._wake_witness()

    async def _talk(self, conversation: Conversation) -> None:
        """Return only for the agent to be started again, so that it finds a new login."""
        self._conversation = conversation
        if not await conversation.open():
            self._keyboard.set_state("send a message to try again")
            seen = self._waiting()
            while self._waiting() == seen:
                await self._rung.wait()
            return
        write_atomically(session_file(self._transcript), conversation.session)
        texts = [self._plan.prompt]
        while True:
            self._keyboard.set_state("working; Ctrl-C interrupts")
            await conversation.turn([*texts, *self._take_waiting()])
            self._keyboard.set_state("")
            if self._leaving_call:
                # What waits is for the next conversation, or goes back to its sender.
                await asyncio.sleep(_UNTIL_ENDED)
            texts, self._leaving_call = [], ""
            while not self._waiting():
                await self._rung.wait()

    def _waiting(self) -> list[str]:
        return list(signals(self._state_dir).get("waiting", []))

    def _take_waiting(self) -> list[str]:
        with changing_signals(self._state_dir) as state:
            return list(state.pop("waiting", []))

    def _hear_bell(self, bell: int) -> None:
        os.read(bell, 4096)
        self._rung.set()
        self._rung.clear()

    def _say(self, text: str) -> None:
        if self._conversation and self._conversation.in_turn:
            show(f"[gt] It reads this when its turn ends, or after Ctrl-C: {one_line(text)}")
        mailbox.leave_message(self._state_dir, text)

    def _interrupt(self) -> None:
        if self._conversation:
            self._conversation.interrupt()

    def _report(self, **facts: object) -> None:
        with mailbox.changing_host(self._state_dir) as host:
            host.update(facts)

    def _recall(self) -> None:
        """Show the end of a conversation that is carried on."""
        with suppress(OSError), self._transcript.open("rb") as file:
            file.seek(max(0, self._transcript.stat().st_size - _RECALLED))
            for line in file:
                if text := shown(parse_line(line, lambda _: ())[0]):
                    show(text)

    def _wake_witness(self) -> None:
        if self._plan.witness:
            wake(Town(Path(self._plan.town)), self._plan.witness)


def main(state_dir: Path) -> None:
    command = shlex.join(Plan.load(state_dir).argv)
    reason, *words = asyncio.run(Host(state_dir).run())
    # The Witness quotes the last three lines of an agent that has ended.
    show(f"\n[gt] {reason}.")
    show(one_line(words[0], 140) if words else "It printed no error.")
    show(one_line(f"Its command: {command}", 140))
    sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
