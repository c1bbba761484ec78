"""The log that the host keeps of a conversation, and what its rows mean to a digest."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from polecat._agents.clis.transcripts import events as ev
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts
from polecat._agents.interface import Activity, Tokens

PROTOCOL = "protocol"
"""Stands in a launch record for the name of a CLI."""


def transcript_file(state_dir: Path, conversation: str) -> Path:
    return state_dir / f"conversation-{conversation}.jsonl"


def session_file(transcript: Path) -> Path:
    """Return the file with the agent's own id of that conversation."""
    return transcript.with_suffix(".session")


def append(transcript: Path, row: ev.Row) -> None:
    line = json.dumps({"timestamp": datetime.now(UTC).isoformat(), **row})
    with transcript.open("a") as file:
        file.write(f"{line}\n")


class Log:
    """Finds and reads the transcripts of one polecat."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    def discover(self, record: LaunchRecord, found: Transcripts) -> None:
        found.add(transcript_file(self._state_dir, each) for each in record.sessions)

    def events(self, row: ev.Row) -> Iterator[ev.Event]:
        return events(row)


def events(row: ev.Row) -> Iterator[ev.Event]:
    match row:
        case {"acp": "heard", "text": str(text)}:
            yield ev.Heard(text)
        case {"acp": "said", "text": str(text)}:
            yield ev.Said(text)
        case {"acp": "called", "id": str(call), "name": str(name)}:
            yield ev.Called(call, name, row["arguments"])
        case {"acp": "returned", "id": str(call), "output": str(output)}:
            yield ev.Returned(call, output, bool(row["failed"]), media=int(row["media"]))
        case {"acp": "used", "id": str(use), "tokens": [int(), int(), int(), int()] as counts}:
            yield ev.Model(str(row["model"]))
            yield ev.Used(use, Tokens.of(counts, {}))
            yield ev.Filled(int(row["context"]), int(row["window"]))
        case {"acp": "filled", "context": int(context), "window": int(window)}:
            yield ev.Filled(context, window)
        case {"acp": "ended", "reason": reason}:
            yield ev.Ended(interrupted=reason == "cancelled")
        case {"acp": "failed", "text": str(text), "outcome": outcome}:
            resets_at = row.get("resets_at")
            yield ev.Failed(text, Activity(outcome), float(resets_at) if resets_at else None)
