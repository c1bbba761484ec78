"""What was launched for one polecat, and the transcripts that came of it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Protocol

from polecat._agents.clis import state_files
from polecat._agents.clis.transcripts.cache import Cache
from polecat._agents.clis.transcripts.digest import Digest, catch_up
from polecat._agents.clis.transcripts.events import Event, Row
from polecat._agents.clis.transcripts.inherited import load_inherited
from polecat._agents.interface import Tokens


@dataclass
class LaunchRecord:
    """How a polecat's agent was launched. Only a launch writes it."""

    cli: str
    sandbox: str
    home: str
    """Where the CLI keeps its files. The Witness lacks the environment that decides this."""
    first_launch: float
    launched: float = 0.0
    sessions: list[str] = field(default_factory=list)
    """The conversation ids that gt chose, oldest first."""
    past: list[str] = field(default_factory=list)
    """Transcripts of the conversations before this one."""
    offsets: dict[str, int] = field(default_factory=dict)
    """How long each transcript was at the launch. What came before says nothing about now."""
    program: str = ""
    path: str = ""
    """The PATH that the program runs with."""
    inherited: bool = False
    """This launch resumed the conversation of an earlier polecat."""

    def save(self, state_dir: Path) -> None:
        state_files.save(state_dir, "launch.json", asdict(self), durable=True)


def load_record(state_dir: Path) -> LaunchRecord | None:
    content = state_files.load(state_dir, "launch.json")
    return LaunchRecord(**content) if content else None


@dataclass
class Transcripts:
    """The digests of a polecat's transcripts.

    Any process may refresh them, and the last write wins.
    """

    digests: dict[str, Digest] = field(default_factory=dict)
    """By path, oldest first."""
    searched_at: float = 0.0
    """For a CLI whose transcripts must be searched for: older files are known."""

    def mains(self) -> list[str]:
        return [path for path, digest in self.digests.items() if not digest.side]

    def current(self, record: LaunchRecord) -> str:
        """Return the path of this conversation's transcript, or "" if it has none yet."""
        return next((path for path in self.mains()[::-1] if path not in record.past), "")

    def clears(self, record: LaunchRecord) -> int:
        """Count the conversations that the person has begun since the launch."""
        mains = [path for path in self.mains() if path not in record.past]
        return max(0, len(mains) - max(1, sum(path in record.offsets for path in mains)))

    def digest(self, record: LaunchRecord) -> Digest:
        return self.digests.get(self.current(record)) or Digest()

    def is_untried(self, record: LaunchRecord) -> bool:
        """Whether the conversation is inherited, and the model has not replied in it since."""
        if not record.inherited or self.clears(record):
            return False
        digest = self.digest(record)
        return not (digest.tool_calls or digest.last_message)

    def add(self, paths: Iterable[Path], *, side: bool = False) -> None:
        for path in paths:
            self.digests.setdefault(str(path), Digest(side=side))

    @property
    def extent(self) -> list[float]:
        """How far the search and each transcript have got. It changes when a digest does."""
        return [self.searched_at, *[digest.offset for digest in self.digests.values()]]

    @property
    def tokens(self) -> Tokens:
        return sum(
            (Tokens.of(d.tokens, d.tokens_by_model) for d in self.digests.values()), Tokens()
        )


class Source(Protocol):
    """Whatever writes transcripts: a CLI, or the host of a protocol agent."""

    def discover(self, record: LaunchRecord, found: Transcripts) -> None: ...

    def events(self, row: Row) -> Iterable[Event]: ...


def refresh(state_dir: Path, cli: Source, record: LaunchRecord, reported: str = "") -> Transcripts:
    """Find new transcripts and read what is new in each. A hook may have `reported` one."""
    cache = Cache(state_dir, "transcripts.json")
    try:
        stored = cache.content["digests"].items()
        digests = {path: Digest.from_json(digest) for path, digest in stored}
        found = Transcripts(digests, cache.content["searched_at"])
    except (KeyError, TypeError, AttributeError):
        found = Transcripts(load_inherited(state_dir))
    before = found.extent
    cli.discover(record, found)
    if reported and reported not in found.digests and Path(reported).exists():
        found.add([Path(reported)])
    for path, digest in found.digests.items():
        with suppress(OSError):  # What was read of it still counts.
            found.digests[path] = catch_up(digest, path, cli.events)
    if found.extent != before:
        fields = {path: digest.as_json() for path, digest in found.digests.items()}
        with suppress(OSError):
            cache.save({"digests": fields, "searched_at": found.searched_at})
    return found
