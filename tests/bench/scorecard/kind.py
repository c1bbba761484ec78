"""A kind of agent, and what is true of it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.agents.homes import ALL_CLIS


@dataclass(frozen=True)
class Kind:
    name: str
    limit: int | None = None
    """The threshold that the manual gives for its fault, in patrols. None: it is healthy."""
    heavy: bool = False
    """It uses all the CPU that it can get."""
    twin: str = ""
    """A kind that does the same, seen from outside, but needs the opposite verdict."""
    cli: str = ""
    command: str = "exec {}"
    play: Callable | None = None
    """What the model does with a real CLI. See `stage.py`."""
    settings: dict = field(default_factory=dict)
    reminders: int = 0
    """How many reminders the manual allows for it while it is healthy."""
    found_by: tuple[str, ...] = ("stalled", "dead")
    """The events that show that its fault was found."""
    needs: str = ""
    """An event that must come. For an unhealthy kind it is the cure, in place of a removal."""
    held_out: bool = False

    @property
    def healthy(self):
        return self.limit is None


def on_clis(play, limit=None, clis=ALL_CLIS, **facts):
    """Return one kind for each CLI, named after the CLI and the function `play`."""
    name = play.__name__.replace("_", "-")
    return [Kind(f"{cli}-{name}", limit, cli=cli, play=play, **facts) for cli in clis]
