"""Where a repository's loops are kept: `<git-common-dir>/gt/loops/<id>/`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from pydantic import TypeAdapter

from gastown._core.caller import Caller
from gastown._core.console.text import did_you_mean
from gastown._core.errors import Busy, GtError, NotFound
from gastown._core.system.files import is_locked, private_dir, take_lock, write_atomically
from gastown._core.system.git import checkout_root, common_dir, git
from refinery._loop.state import VERSION, State


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


def user_folder_of(caller: Caller) -> Path:
    data = Path(caller.env.get("XDG_DATA_HOME", ""))
    if not data.is_absolute():
        data = Path(caller.env.get("HOME") or Path.home()) / ".local" / "share"
    return data / "gt"


@dataclass(frozen=True)
class Store:
    checkout: Path
    git_dir: Path
    user_folder: Path
    """Holds what belongs to no one project: worktrees, and lessons for all projects."""

    @classmethod
    def of(cls, caller: Caller) -> "Store":
        """Find the store of the repository that the caller is in."""
        checkout = checkout_root(caller.folder)
        if checkout is None:
            raise GtError(
                "cannot use a loop here: this is not a git checkout",
                "Change to one, or run `git init` and commit.",
            )
        return cls(checkout, common_dir(checkout), user_folder_of(caller))

    @property
    def root(self) -> Path:
        return self.git_dir / "gt" / "loops"

    @property
    def verdicts(self) -> Path:
        return self.git_dir / "gt" / "verdicts"

    def folder(self, loop_id: str) -> Path:
        return self.root / loop_id

    def worktree_path(self, job_id: str) -> Path:
        # Under .git, Jest would find no tests and agents would refuse to write.
        return self.user_folder.resolve() / "worktrees" / f"loop-{job_id}"

    def lock_file(self, loop_id: str) -> Path:
        return self.folder(loop_id) / "lock"

    def is_running(self, loop_id: str) -> bool:
        return is_locked(self.lock_file(loop_id))

    @contextmanager
    def holding(self, loop_id: str, wait: float = 2) -> Iterator[None]:
        """Hold a loop's lock, so that only one process runs it."""
        try:
            lock = take_lock(self.lock_file(loop_id), wait=wait, what=f"loop {loop_id}")
        except Busy:
            raise Busy(f"loop {loop_id} is running", "`gt loop status` shows it.") from None
        try:
            yield
        finally:
            with suppress(OSError):
                os.close(lock)

    def claim(self, name: str) -> tuple[str, str]:
        """Choose a free id and branch for a new loop, and make its folder."""
        slug = re.sub(r"[\W_]+", "-", name.lower())[:40].strip("-") or "loop"
        branches = git(self.checkout, "for-each-ref", "--format=%(refname)", "refs/heads").split()
        private_dir(self.root.parent)
        private_dir(self.root)
        for number in count(1):
            loop_id = slug if number == 1 else f"{slug}-{number}"
            # Git cannot have both a branch `loop` and branches under `loop/`.
            branch = f"loop{'-' if 'refs/heads/loop' in branches else '/'}{loop_id}"
            if any(f"{ref}/".startswith(f"refs/heads/{branch}/") for ref in branches):
                continue
            try:
                self.folder(loop_id).mkdir(mode=0o700)
            except FileExistsError:
                continue
            break
        return loop_id, branch

    def save(self, state: State) -> None:
        # Pydantic's own JSON writer refuses a file name that is not UTF-8.
        text = json.dumps(_adapter().dump_python(state))
        write_atomically(self.folder(state.id) / "state.json", text)

    def load(self, loop_id: str) -> State:
        path = self.folder(loop_id) / "state.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] > VERSION:
                raise GtError(f"cannot read {path}: a newer gt wrote it", "Upgrade gt.")
            return _adapter().validate_python(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise GtError(
                f"cannot read {path}: it is damaged",
                "What the loop kept is still on its branch. Remove that folder to forget the loop.",
            ) from error

    def ids(self) -> list[str]:
        """List the loops' ids, ending with the one that ran last."""
        files = sorted(self.root.glob("*/state.json"), key=lambda path: path.stat().st_mtime_ns)
        return [path.parent.name for path in files]

    def find(self, name: str | None, *, unfinished_first: bool = False) -> State:
        ids = self.ids()
        if not ids:
            raise NotFound("there is no loop in this repository", "Start one with `gt loop init`.")
        if name is None:
            latest = map(self.load, reversed(ids))
            open_ones = (each for each in latest if each.step != "finished")
            return (next(open_ones, None) if unfinished_first else None) or self.load(ids[-1])
        wanted = name if name in ids else re.sub("^loop[/-]", "", name)
        if wanted not in ids:
            raise NotFound(
                f"there is no loop '{name}' in this repository",
                f"{did_you_mean(name, ids)}`gt loop status --all` lists them.",
            )
        return self.load(wanted)
