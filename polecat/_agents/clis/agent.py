"""An agent CLI as an `Agent`."""

import os
import shutil
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from gastown._core.errors import GtError, NoAnswer
from gastown._core.system.files import locked, private_dir
from gastown._core.tmux.client import look_again
from gastown._core.tmux.pane import Pane
from gastown._core.town import Town
from polecat._agents.clis.activity import ActivityReader
from polecat._agents.clis.base import Cli, Setup, own_session
from polecat._agents.clis.dialogs.answering import give_answer, with_dialog
from polecat._agents.clis.dialogs.requests import drop_all
from polecat._agents.clis.hooks import changing_signals, signals
from polecat._agents.clis.keyboard import type_in
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts, load_record, refresh
from polecat._agents.interface import Activity, Answer, Delivery, Launch, Reading, Start, Workplace

_PASSING_SIGNALS = ("transcript", "busy", "background", "subagents", "wakes_at", "stopped_at")


@dataclass(frozen=True)
class CliAgent:
    name: str
    cli: Cli
    setup: Setup

    def launch(self, start: Start) -> Launch:
        state_dir = private_dir(start.place.state_dir)
        record = load_record(state_dir) or LaunchRecord(
            self.cli.name, str(start.place.sandbox), str(self.cli.home(start.env)), time.time()
        )
        found = transcripts(self.cli, state_dir, record)
        current = found.current(record)
        # A conversation that got no reply may not have been saved.
        has_reply = found.digest(record).steps > 0 and not found.is_untried(record)
        resume = start.resume and os.path.exists(current) and (has_reply or start.inherits)
        # The CLIs file conversations by folder, so one cannot follow a town that was moved.
        resume = resume and record.sandbox == str(start.place.sandbox)
        session = self.cli.session_of(Path(current)) if resume else str(uuid.uuid4())
        with changing_signals(state_dir) as state:
            # Hooks outlast a conversation, but a CLI's own queue does not.
            unread = []
            if "queued" in state and not resume:
                unread = self.cli.unread(state, found.digest(record))
                del state["queued"]
            for passing in _PASSING_SIGNALS:
                state.pop(passing, None)
            state["session"] = session
        drop_all(state_dir)
        path = start.env.get("PATH", "")
        replace(
            record,
            sandbox=str(start.place.sandbox),
            launched=time.time(),
            sessions=record.sessions if resume else [*record.sessions, session],
            past=record.past if resume else list(found.digests),
            offsets={name: digest.offset for name, digest in found.digests.items()},
            program=shutil.which(self.setup.options.program, path=path) or "",
            path=path,
            inherited=resume and start.inherits,
        ).save(state_dir)
        start = replace(start, prompt="\n\n".join([start.prompt, *unread]))
        launch = self.cli.launch(start, self.setup, session, resume)
        return replace(launch, env=own_session(start.env) | dict(launch.env))

    def read(self, place: Workplace, pane: Pane | None, screen: str) -> Reading:
        try:
            reader = read_activity(self.cli, place.state_dir, pane, screen)
            reading = with_dialog(place.state_dir, reader, self.setup.options.context_window)
            if reading.activity == Activity.DIALOG and reader.digest.state != Activity.DIALOG:
                advice = self.cli.why_it_asks(self.name, self.setup, reader.signals)
                return replace(reading, advice=advice)
            return reading
        except Exception as error:  # No file of an agent's may stop a patrol.
            return Reading(detail=f"gt cannot read {self.cli.name}'s transcript: {error}")

    def deliver(self, place: Workplace, pane: Pane, text: str) -> Delivery:
        town, state_dir = Town(place.town_root), place.state_dir
        with locked(state_dir / "keyboard.lock", wait=60, what="the agent's keyboard"):
            try:
                reader = refresh_activity(self.cli, town, state_dir, pane)
            except NoAnswer:
                return Delivery.DEFERRED
            if reader.pane is None or reader.box is None:
                return Delivery.DEFERRED
            if self._may_type(reader):
                return type_in(
                    town, reader, lambda: refresh_activity(self.cli, town, state_dir, pane), text
                )
            if not reader.digest.running and self.cli.shows_idle(reader.pane, reader.screen):
                return Delivery.DEFERRED  # A denial ends a turn with no hook to hand it over.
            return self.cli.hand_over(state_dir, reader.record, reader.transcripts, text)

    def answer(self, place: Workplace, pane: Pane, answer: Answer) -> None:
        town, state_dir = Town(place.town_root), place.state_dir
        with locked(state_dir / "keyboard.lock", wait=60, what="the agent's keyboard"):
            give_answer(
                town, state_dir, lambda: refresh_activity(self.cli, town, state_dir, pane), answer
            )

    def _may_type(self, reader: ActivityReader) -> bool:
        if reader.reading(0).activity == Activity.UNKNOWN:
            # With nothing else to go by, a screen that stands still has no turn under way.
            return reader.pane is not None and reader.now - reader.pane.last_output > 3
        return reader.is_at_prompt


def transcripts(cli: Cli, state_dir: Path, record: LaunchRecord) -> Transcripts:
    return refresh(state_dir, cli, record, signals(state_dir).get("transcript", ""))


def read_activity(cli: Cli, state_dir: Path, pane: Pane | None, screen: str) -> ActivityReader:
    if (record := load_record(state_dir)) is None:
        raise GtError("it has not been launched")
    reported = signals(state_dir)
    found = refresh(state_dir, cli, record, reported.get("transcript", ""))
    return ActivityReader(cli, record, found, reported, pane, screen, time.time())


def refresh_activity(cli: Cli, town: Town, state_dir: Path, pane: Pane) -> ActivityReader:
    return read_activity(cli, state_dir, *(look_again(town, pane) or (None, "")))
