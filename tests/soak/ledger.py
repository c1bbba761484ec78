"""What the agents say that they did, in files that gt knows nothing of."""

from typing import NamedTuple


class Entry(NamedTuple):
    spawn_id: str
    at: int
    pid: int
    """Of the agent, so it tells one launch from the next."""
    kind: str
    text: str


def read_ledger(home):
    entries = []
    for path in (home / "ledger").iterdir():
        for row in path.read_text().split("\n")[:-1]:
            # The time is missing if a signal ended `date`. The entry before it then stands in.
            at, pid, kind, text = [*row.split(" "), ""][:4]
            earlier = entries[-1].at if entries else 0
            entries.append(Entry(path.name, int(at or earlier), int(pid), kind, text))
    return entries
