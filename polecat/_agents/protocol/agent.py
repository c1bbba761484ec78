"""A protocol agent as an `Agent`. It deals with the host through files, and never loads the SDK."""

import shutil
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gastown._core.errors import Conflict, GtError
from gastown._core.system.clock import poll
from gastown._core.system.environment import python_module
from gastown._core.system.files import private_dir
from gastown._core.tmux.pane import Pane
from polecat._agents.clis.base import Setup, own_session
from polecat._agents.clis.hooks import changing_signals, signals
from polecat._agents.clis.transcripts.digest import Digest
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts, load_record, refresh
from polecat._agents.clis.transcripts.inherited import save_inherited
from polecat._agents.interface import (
    Activity,
    Answer,
    Delivery,
    Dialog,
    Launch,
    Reading,
    Start,
    Workplace,
)
from polecat._agents.protocol import mailbox
from polecat._agents.protocol.calls import SUBAGENT
from polecat._agents.protocol.plan import added_environment, cli_of, plan_for
from polecat._agents.protocol.transcript import PROTOCOL, Log, session_file, transcript_file
from polecat._agents.terminal.plain import PlainAgent

_HOST_REPLIES = 10.0
_AFTER_LOGIN = "Then run `gt handoff` in the sandbox to start the agent afresh."


@dataclass(frozen=True)
class ProtocolAgent:
    name: str
    setup: Setup

    def launch(self, start: Start) -> Launch:
        state_dir, sandbox = private_dir(start.place.state_dir), str(start.place.sandbox)
        record = _record(state_dir) or LaunchRecord(PROTOCOL, sandbox, self._maker, time.time())
        found = refresh(state_dir, Log(state_dir), record)
        has_reply = found.digest(record).steps > 0 and not found.is_untried(record)
        session = ""
        if start.resume and (has_reply or start.inherits):
            session = self._session(record, found, start.place)
        sessions = record.sessions if session else [*record.sessions, uuid.uuid4().hex[:12]]
        transcript = transcript_file(state_dir, sessions[-1])
        with transcript.open("a") as file:
            file.write("\n")  # The last host may have been killed in the middle of a row.
        with changing_signals(state_dir) as state:
            state["host"] = {}
        replace(
            record,
            sandbox=sandbox,
            home=self._maker,
            launched=time.time(),
            sessions=sessions,
            past=record.past if session else list(found.digests),
            offsets={name: digest.offset for name, digest in found.digests.items()},
            inherited=bool(session) and start.inherits,
        ).save(state_dir)
        replace(
            plan_for(self.name, self.setup),
            folder=str(start.place.sandbox.resolve()),
            town=str(start.place.town_root),
            witness=f"{rig}/witness" if (rig := start.env.get("GT_RIG")) else "",
            readable=[str(start.prompt_file), *filter(None, [start.env.get("GT_TASK_FILE")])],
            prompt=start.prompt,
            transcript=str(transcript),
            session=session,
            must_resume=start.inherits,
        ).save(state_dir)
        return Launch(
            [*python_module("polecat._agents.protocol.host"), str(state_dir)],
            own_session(start.env) | added_environment(self.setup, start.env),
        )

    def read(self, place: Workplace, pane: Pane | None, screen: str) -> Reading:
        try:
            if (record := _record(place.state_dir)) is None:
                return self._plain.read(place, pane, screen)
            return self._reading(place.state_dir, record, is_running=bool(pane and not pane.dead))
        except Exception as error:  # No file of an agent's may stop a patrol.
            return Reading(detail=f"gt cannot read {self.name}'s transcript: {error}")

    def deliver(self, place: Workplace, pane: Pane, text: str) -> Delivery:
        if _record(place.state_dir) is None:
            return self._plain.deliver(place, pane, text)
        activity = self.read(place, pane, "").activity
        mailbox.leave_message(place.state_dir, text)
        if activity not in (Activity.IDLE, Activity.GAVE_UP, Activity.LIMIT):
            return Delivery.QUEUED
        is_read = poll(lambda: text not in signals(place.state_dir).get("waiting", []), 3)
        return Delivery.DELIVERED if is_read else Delivery.QUEUED

    def answer(self, place: Workplace, pane: Pane, answer: Answer) -> None:
        state_dir, dialog = place.state_dir, answer.dialog_id
        if not pane.dead and mailbox.offer_answer(state_dir, dialog, answer.allow):
            poll(lambda: _open_dialog(_host(state_dir)) != dialog, _HOST_REPLIES)
            with mailbox.changing_host(state_dir) as host:
                if is_stuck := _open_dialog(host) == dialog:
                    host.pop("answer", None)
            if is_stuck:
                raise GtError("cannot answer: the agent does not respond", "Try again.")
            if dialog in host.get("answered", []):
                return
        raise Conflict("cannot answer: that dialog is not open")

    def inherit(self, earlier: Workplace, place: Workplace) -> bool:
        """Make the earlier conversation the one that a launch in `place` resumes, if it can be."""
        if (record := _record(earlier.state_dir)) is None:
            return False
        found = refresh(earlier.state_dir, Log(earlier.state_dir), record)
        if not (self._session(record, found, place) and found.digest(record).steps):
            return False
        old = Path(found.current(record))
        new = private_dir(place.state_dir) / old.name
        shutil.copyfile(old, new)
        shutil.copyfile(session_file(old), session_file(new))
        save_inherited(place.state_dir, {str(new): found.digest(record)})
        own = replace(record, first_launch=time.time(), sessions=record.sessions[-1:], past=[])
        own.save(place.state_dir)
        return True

    @property
    def _maker(self) -> str:
        """Only the same program can load a conversation."""
        return self.setup.options.acp or self.setup.options.cli

    @property
    def _plain(self) -> PlainAgent:
        """An earlier release ran `opencode` and its like as plain commands, which may live on."""
        return PlainAgent(self.name, self.name)

    def _session(self, record: LaunchRecord, found: Transcripts, place: Workplace) -> str:
        current = found.current(record)
        if not current or (record.home, record.sandbox) != (self._maker, str(place.sandbox)):
            return ""
        file = session_file(Path(current))
        return file.read_text() if file.exists() else ""

    def _reading(self, state_dir: Path, record: LaunchRecord, *, is_running: bool) -> Reading:
        reported = signals(state_dir)
        host = reported.get("host", {}) if is_running else {}
        found = refresh(state_dir, Log(state_dir), record)
        digest, digests = found.digest(record), found.digests.values()
        if "dialog" in host:
            dialog = Dialog(str(host["dialog"]["id"]), str(host["dialog"]["text"]))
            doing = Reading(Activity.DIALOG, dialog.text, dialog=dialog)
        elif digest.state_offset > record.offsets.get(found.current(record), 0):
            doing = self._turn(digest)
        else:
            doing = Reading(Activity.THINKING, "starting")
        window = self.setup.options.context_window or digest.window
        is_of_this_launch = (digest.last_step_at or 0) >= record.launched
        return replace(
            doing,
            draft=bool(host.get("draft")),
            steps=sum(each.steps - each.circled_steps for each in digests),
            tool_calls=sum(each.tool_calls for each in digests),
            last_step_at=max((d.last_new_step_at or 0 for d in digests), default=0) or None,
            context_used=min(1.0, digest.context / window) if window else None,
            tokens=found.tokens if found.tokens.total else None,
            unread=tuple(reported.get("waiting", [])),
            circle=digest.repeats.circle(time.time()) if is_of_this_launch else None,
            streamed=host.get("streamed", 0) if doing.activity == Activity.THINKING else None,
            last_message=digest.last_message,
            question=digest.question,
            hears_mid_turn=False,
            owes_tokens=is_of_this_launch and digest.state == Activity.THINKING,
            untried_conversation=found.is_untried(record),
        )

    def _turn(self, digest: Digest) -> Reading:
        if digest.state == Activity.DIALOG:
            login = f"{cli_of(self.setup).login} {_AFTER_LOGIN}"
            return Reading(Activity.DIALOG, f"{digest.detail}\n{login}")
        if tools := [label for label in digest.running.values() if not label.startswith(SUBAGENT)]:
            return Reading(Activity.TOOL, "; ".join(tools))
        if digest.running:
            return Reading(Activity.THINKING, "a subagent waits for its model", subagent=True)
        return Reading(Activity(digest.state), digest.detail, limit_resets_at=digest.resets_at)


def _record(state_dir: Path) -> LaunchRecord | None:
    record = load_record(state_dir)
    return record if record and record.cli == PROTOCOL else None


def _host(state_dir: Path) -> dict[str, Any]:
    return dict(signals(state_dir).get("host", {}))


def _open_dialog(host: dict[str, Any]) -> str:
    return str(host.get("dialog", {}).get("id", ""))
