"""One conversation with an agent, as the protocol's client."""

import asyncio
import logging
import os
import re
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, cast

import acp
from acp import schema
from pydantic import BaseModel, ValidationError

from gastown import __version__
from gastown._core.console.text import one_line
from polecat._agents.clis.transcripts.events import Row
from polecat._agents.interface import Activity
from polecat._agents.protocol.builtin import BUILT_IN, ProtocolCli
from polecat._agents.protocol.failures import failure_row
from polecat._agents.protocol.opencode import keeping_denials
from polecat._agents.protocol.permissions import needs_no_dialog
from polecat._agents.protocol.plan import Plan
from polecat._agents.protocol.recorder import MOST_CALLS, Recorder
from polecat._agents.protocol.wire import Broken, Wire

VERSION = 1
_GREETING_DUE = 120


class Listener(Protocol):
    def note(self, row: Row) -> None: ...

    def stream(self, text: str) -> None:
        """Take more of a reply. The text is empty for a thought."""

    async def ask(self, text: str) -> bool:
        """Return whether the person allows it."""


class Conversation:
    def __init__(self, plan: Plan, wire: Wire, listener: Listener) -> None:
        self._plan, self._wire, self._listener = plan, wire, listener
        cli = BUILT_IN.get(plan.cli) or ProtocolCli()
        self._recorder = Recorder(listener.note, listener.stream, cli)
        self._recorder.model = plan.model_name
        self._agent = acp.connect_to_agent(cast(acp.Client, self), wire)
        self._abilities: dict[str, Any] = {}
        self._questions: set[asyncio.Future[bool]] = set()
        self._limit: Row | None = None
        self._cancelling: asyncio.Task[None] | None = None
        self.session = ""
        if cli.failed_request:
            wire.on_error_line(lambda line: self._stop_at_limit(re.match(cli.failed_request, line)))

    @property
    def in_turn(self) -> bool:
        return self._recorder.in_turn

    async def greet(self) -> None:
        us = schema.Implementation(name="gastown", version=__version__)
        try:
            greeting = self._agent.initialize(VERSION, client_info=us)
            reply = await asyncio.wait_for(greeting, _GREETING_DUE)
        except TimeoutError:
            raise Broken(f"gave no answer in the protocol for {_GREETING_DUE} seconds") from None
        except acp.RequestError as error:
            raise Broken(f"refused version {VERSION} of the protocol: {error}") from None
        except ValidationError:
            reply = None
        # The SDK reads a version that is no number as 1.
        if (spoken := self._wire.last_result.get("protocolVersion")) != VERSION or not reply:
            spoken = one_line(str(spoken), 20)
            raise Broken(f"speaks version {spoken} of the protocol, and gt speaks {VERSION}")
        self._abilities = _plain(reply).get("agentCapabilities", {})

    async def open(self) -> bool:
        """Load the conversation or begin one. Return False if that needs a login or a wait."""
        try:
            session, opened = self._plan.session, await self._load()
            if opened is None:
                opened = _plain(await self._agent.new_session(self._plan.folder, mcp_servers=[]))
                session = opened["sessionId"]
            self._recorder.take_window(self._wire.last_result)
            await self._choose_model(session, opened.get("configOptions", []))
        except acp.RequestError as error:
            if (row := _failure(error))["outcome"] == Activity.GAVE_UP:
                raise Broken(f"cannot begin a conversation: {row['text']}") from None
            self._listener.note(row)
            return False
        self.session = session
        return True

    async def turn(self, texts: list[str]) -> None:
        self._recorder.in_turn, self._limit = True, None
        for text in texts:
            self._listener.note({"acp": "heard", "text": text})
        try:
            prompt = schema.TextContentBlock(type="text", text="\n\n".join(texts))
            reply = await self._agent.prompt(self.session, [prompt])
            reason = str(reply.stop_reason)
        except acp.RequestError as error:
            self._recorder.end_turn()
            self._listener.note(self._limit or _failure(error))
            return
        except ValidationError:  # A reason that a later release of the protocol has added.
            reason = one_line(str(self._wire.last_result.get("stopReason")))
        finally:
            self._withdraw_questions()
        usage, said = self._wire.last_result.get("usage"), self._recorder.take_error()
        self._recorder.end_turn(usage, cancelled=reason == "cancelled")
        ended: Row = self._limit or {"acp": "ended", "reason": reason}
        self._listener.note(failure_row(None, said, None, time.time()) if said else ended)

    def interrupt(self) -> None:
        self._cancelling = asyncio.create_task(self._cancel())

    async def _cancel(self) -> None:
        if self.in_turn:
            with suppress(ConnectionError):
                await self._agent.cancel(self.session)
            self._withdraw_questions()

    async def close(self) -> None:
        self._withdraw_questions()
        await self._agent.close()

    async def session_update(self, session_id: str, update: BaseModel, **_: Any) -> None:
        if session_id == (self.session or session_id):
            self._guarded(lambda: self._recorder.take(_plain(update)))

    async def request_permission(
        self, options: list[schema.PermissionOption], tool_call: schema.ToolCallUpdate, **_: Any
    ) -> schema.RequestPermissionResponse:
        by_kind: dict[str, str] = {option.kind: option.option_id for option in reversed(options)}
        choice = None
        try:
            choice = await self._choose(_plain(tool_call), by_kind)
        except Broken as error:
            self._wire.give_up(str(error))
        if choice is None:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        selected = schema.AllowedOutcome(outcome="selected", option_id=choice)
        return schema.RequestPermissionResponse(outcome=selected)

    async def _choose(self, update: dict[str, Any], options: dict[str, str]) -> str | None:
        call = self._recorder.call(update | {"status": "in_progress"})
        allow = options.get("allow_once", options.get("allow_always"))
        is_lasting = "allow_once" not in options and not self._plan.bypass
        if not is_lasting and needs_no_dialog(call, self._plan, Path(self._plan.folder)):
            return allow
        if not is_lasting and call.command and call.command == call.allowed_command:
            return allow
        if len(self._questions) >= MOST_CALLS:
            raise Broken(f"flooded its output: {MOST_CALLS} requests for permission at once")
        warning = "\n(The agent offers no way to allow this only once.)" * is_lasting
        question = asyncio.ensure_future(self._listener.ask(call.description() + warning))
        self._questions.add(question)
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
            self._questions.discard(question)
        if question.cancelled():
            return None
        call.allowed_command = call.command if question.result() else ""
        return allow if question.result() else options.get("reject_once")

    def _stop_at_limit(self, failed: re.Match[str] | None) -> None:
        """Left alone it would wait for hours in silence, which looks like a stall."""
        if failed and self.in_turn and not self._limit:
            row = failure_row(None, failed["words"], None, time.time())
            if row["outcome"] == Activity.LIMIT:
                self._limit = row
                self.interrupt()

    def _withdraw_questions(self) -> None:
        for question in self._questions:
            question.cancel()

    def _guarded(self, step: Callable[[], None]) -> None:
        """The SDK would only log the error."""
        try:
            step()
        except Broken as error:
            self._wire.give_up(str(error))
        except OSError as error:
            self._wire.give_up(f"was stopped, since gt cannot write its log: {error.strerror}")

    async def _load(self) -> dict[str, Any] | None:
        session, folder, why = self._plan.session, self._plan.folder, "it has no way to"
        if not session:
            return None
        try:
            if self._abilities.get("loadSession"):
                return _plain(await self._agent.load_session(cwd=folder, session_id=session))
            if "resume" in self._abilities.get("sessionCapabilities", {}):
                return _plain(await self._agent.resume_session(cwd=folder, session_id=session))
        except acp.RequestError as error:
            if (row := _failure(error))["outcome"] != Activity.GAVE_UP:
                raise
            why = row["text"]
        if self._plan.must_resume:
            raise Broken(f"cannot load the earlier conversation: {why}")
        text = f"{self._plan.name} starts afresh, since it cannot load its conversation: {why}"
        self._listener.note({"acp": "notice", "text": text})
        return None

    async def _choose_model(self, session: str, options: list[dict[str, Any]]) -> None:
        self._recorder.take_options(options)
        if not (model := self._plan.model):
            return
        if not (choice := next((o for o in options if o.get("category") == "model"), None)):
            raise Broken(f"offers no choice of model, so give {model} in its arguments")
        if choice["currentValue"] != model:
            await self._agent.set_config_option(choice["id"], session, model)
        self._recorder.model = model


async def converse(
    plan: Plan, listener: Listener, talk: Callable[[Conversation], Coroutine[Any, Any, None]]
) -> list[str]:
    """Run the agent for as long as `talk` lasts. If it breaks first, return lines that say why."""
    logging.disable()  # The SDK logs a traceback for each message that it does not know.
    try:
        changed = await asyncio.to_thread(keeping_denials, plan, os.environ)
        wire = await Wire.start(plan.argv, os.environ | changed)
    except Broken as error:
        return [f"{plan.name} {error}"]
    conversation = Conversation(plan, wire, listener)
    talking = asyncio.create_task(_talk(conversation, wire, talk))
    try:
        either: list[asyncio.Future[Any]] = [talking, wire.broken]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not wire.broken.done():
            talking.result()
            return []
        when = " in mid-turn" * conversation.in_turn
        words = [f"It last printed: {wire.last_words}"] * bool(wire.last_words)
        return [f"{plan.name} {one_line(wire.broken.result(), 400)}{when}", *words]
    finally:
        talking.cancel()
        await conversation.close()


async def _talk(
    conversation: Conversation, wire: Wire, talk: Callable[[Conversation], Awaitable[None]]
) -> None:
    try:
        await conversation.greet()
        await talk(conversation)
    except Broken as error:
        wire.give_up(str(error))
    except ValidationError as error:
        wire.give_up(f"sent a {error.title} that the protocol does not allow")
    except ConnectionError:
        await asyncio.wait([wire.broken], timeout=5)  # Its exit status says more.
        wire.give_up("closed its input")


def _failure(error: acp.RequestError) -> Row:
    return failure_row(error.code, str(error), error.data, time.time())


def _plain(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(by_alias=True, exclude_none=True)
