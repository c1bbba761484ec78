"""Where a polecat starts to read the transcripts that it took over from an earlier one.

What is in them before that point is the earlier polecat's: its tokens, its steps and its calls.
Unlike the cache of digests, this cannot be worked out again, so it has a file of its own.
"""

from collections.abc import Mapping
from pathlib import Path

from polecat._agents.clis import state_files
from polecat._agents.clis.transcripts.digest import Digest

_FILE = "inherited.json"


def save_inherited(state_dir: Path, digests: Mapping[str, Digest]) -> None:
    starts = {path: _without_its_past(digest).as_json() for path, digest in digests.items()}
    state_files.save(state_dir, _FILE, {"digests": starts}, durable=True)


def load_inherited(state_dir: Path) -> dict[str, Digest]:
    stored = state_files.load(state_dir, _FILE).get("digests", {})
    return {path: Digest.from_json(digest) for path, digest in stored.items()}


def _without_its_past(digest: Digest) -> Digest:
    return Digest(
        side=digest.side,
        offset=digest.offset,
        in_long_row=digest.in_long_row,
        model=digest.model,
        context=digest.context,
        window=digest.window,
        # A CLI may write its last reply, or the cost of that, once more as it resumes.
        recent_uses=digest.recent_uses,
        recent_steps=digest.recent_steps,
    )
