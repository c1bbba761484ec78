"""Who said what in a transcript of any of the CLIs."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gastown._core.errors import GtError
from polecat._agents.clis.hooks import signals
from polecat._agents.clis.transcripts.digest import parse_line, stamp
from polecat._agents.clis.transcripts.events import Answered, Heard, Said
from polecat._agents.clis.transcripts.index import Source, load_record, refresh
from polecat._agents.protocol.transcript import PROTOCOL, Log
from polecat._agents.registry import PACKAGES, load_cli

_Words = Heard | Answered | Said
_TAGS = ("[gt] ", "[gt from ")


@dataclass(frozen=True)
class Turn:
    text: str
    by_person: bool
    """Otherwise it is the agent's own visible text."""
    at: float | None = None
    """Epoch time."""


def read_turns(transcript: Path) -> list[Turn]:
    """Return the turns in order, without tool results, injected context or gt's messages."""
    for name, rows_of in [*((n, _lines) for n in (*PACKAGES, PROTOCOL)), ("gemini", _messages)]:
        if spoken := _spoken(_source(name, transcript.parent), rows_of(transcript)):
            return [
                Turn(event.text.strip(), not isinstance(event, Said), at)
                for event, at in spoken
                if event.text.strip() and not _is_ours(event)
            ]
    raise GtError(
        f"cannot read {transcript}: it has no conversation of Claude Code, Codex or Gemini CLI",
        "Give the CLI's own .jsonl file, or the words themselves with --turn.",
    )


def polecat_transcripts(state_dir: Path) -> list[Path]:
    """Return the transcripts of one polecat that still exist, oldest first."""
    if (record := load_record(state_dir)) is None:
        return []
    reported = signals(state_dir).get("transcript", "")
    found = refresh(state_dir, _source(record.cli, state_dir), record, reported)
    return [path for path in map(Path, found.mains()) if path.exists()]


def transcript_of_caller(env: Mapping[str, str]) -> Path | None:
    """Return the transcript of the agent CLI whose shell has this environment, if any."""
    paths = (load_cli(name).callers_transcript(env) for name in PACKAGES)
    return next((path for path in paths if path), None)


def _source(name: str, state_dir: Path) -> Source:
    return Log(state_dir) if name == PROTOCOL else load_cli(name)


def _is_ours(event: _Words) -> bool:
    return isinstance(event, Heard) and event.text.lstrip().startswith(_TAGS)


def _spoken(cli: Source, lines: Iterable[bytes]) -> list[tuple[_Words, float | None]]:
    by_id: dict[object, tuple[_Words, float | None]] = {}
    for line in lines:
        row, events = parse_line(line, cli.events)
        for event in () if row.get("isSidechain") else events:
            if isinstance(event, _Words):
                key = len(by_id) if isinstance(event, Heard) else event.id or len(by_id)
                by_id[key] = event, stamp(row)
    return list(by_id.values())


def _lines(transcript: Path) -> Iterator[bytes]:
    try:
        with transcript.open("rb") as file:
            yield from file
    except OSError as error:
        raise GtError(f"cannot read {transcript}: {error.strerror}", "Check the path.") from error


def _messages(transcript: Path) -> list[bytes]:
    """Read a transcript that is one JSON document, as earlier releases of Gemini CLI wrote it."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        document = json.loads(b"".join(_lines(transcript)))
        return [json.dumps(message).encode() for message in document["messages"]]
    return []
