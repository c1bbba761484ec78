"""The files that were attached to a task. Each of its sandboxes gets a copy that git ignores.

They are kept apart from the task's other files, which go as soon as it fails or is cancelled,
because a retry needs them and the originals may be gone by then.
"""

import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from gastown._core.console.text import printable
from gastown._core.errors import GtError
from gastown._core.rigs.repo import exclude
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import ENDED, Task
from gastown._core.system.files import private_dir, write_atomically
from gastown._core.system.git_folders import git_folders
from gastown._core.system.removal import remove_tree
from gastown._core.town import ATTACHMENTS_FOLDER, Town
from polecat._checkout.ignored import untracked_in

MOST_FILES, MOST_BYTES = 20, 50 << 20
_LONGEST_STEM, _LONGEST_SUFFIX = 50, 10

Attachments = Mapping[str, bytes]
"""The content of each file, by the name that the agent knows it by."""


def attachments_of(town: Town, task_id: str) -> Path:
    return town.state / "attachments" / task_id


def read_attachments(folder: Path, given: Sequence[str]) -> Attachments:
    """Read the files that the caller named from `folder`, or refuse them all."""
    paths = list(dict.fromkeys(folder / path for path in given))
    _check_limits(len(paths), 0, "these files")
    found: dict[str, bytes] = {}
    for path in paths:
        used = sum(map(len, found.values()))
        found[_free_name(path, found)] = _read(path, used)
    return found


def _read(path: Path, used: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise GtError(
                f"cannot attach {path}: it is not a file", "Attach files, or an archive of them."
            )
        _check_limits(1, used + status.st_size, str(path))
        with path.open("rb") as file:
            return file.read(MOST_BYTES - used)  # A log may still be growing.
    except OSError as error:
        raise GtError(f"cannot attach {path}: {error.strerror}", "Check the path.") from error


def _check_limits(files: int, size: int, what: str) -> None:
    if files > MOST_FILES:
        raise GtError(
            f"cannot attach {what}: the limit is {MOST_FILES} files for a task",
            "Attach an archive of them.",
        )
    if size > MOST_BYTES:
        raise GtError(
            f"cannot attach {what}: the limit is {MOST_BYTES >> 20} MB for a task's files together",
            "Attach the part that matters, or give the file's path in the task.",
        )


def _free_name(path: Path, taken: Attachments) -> str:
    """Keep the file's name, unless a prompt could not show it, git would obey it or it is taken."""
    plain = "".join(c if c.isprintable() and printable(c) == c else "_" for c in path.name)
    stem, suffix = os.path.splitext(f"_{plain}" if plain.lower().startswith(".git") else plain)
    stem, suffix = stem[:_LONGEST_STEM], suffix[:_LONGEST_SUFFIX]
    names = (f"{stem}-{n}{suffix}" if n > 1 else stem + suffix for n in count(1))
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def keep_attachments(town: Town, task: Task, new: Attachments) -> None:
    """Add files to a task. One replaces an earlier one of the same name."""
    if not new:
        return
    folder = attachments_of(town, task.id)
    kept = [name for name in task.attachments if name not in new and (folder / name).exists()]
    size = sum((folder / name).stat().st_size for name in kept) + sum(map(len, new.values()))
    _check_limits(len(kept) + len(new), size, f"more to {task.id}")
    private_dir(folder.parent)
    for name, content in new.items():
        write_atomically(private_dir(folder) / name, content)
    task.attachments = list(dict.fromkeys([*task.attachments, *new]))


def missing_attachments(town: Town, task: Task) -> list[str]:
    folder = attachments_of(town, task.id)
    return [name for name in task.attachments if not (folder / name).exists()]


def place_attachments(town: Town, task: Task, sandbox: Path) -> None:
    """Copy them into the sandbox, since that is where every agent may read without asking."""
    missing, folder = missing_attachments(town, task), sandbox / ATTACHMENTS_FOLDER
    if not (names := [name for name in task.attachments if name not in missing]):
        return
    exclude(git_folders(sandbox).common, [ATTACHMENTS_FOLDER])
    remove_tree(folder)
    folder.mkdir()
    for name in names:
        shutil.copyfile(attachments_of(town, task.id) / name, folder / name)
    # A project's `!*/` outranks that rule. This one always holds, but Gemini CLI obeys it too.
    if untracked_in(sandbox, [ATTACHMENTS_FOLDER]):
        (folder / ".gitignore").write_text("*\n")


def expire_attachments(db: Db, before: float) -> None:
    """Delete those of tasks that ended before then, or were never stored. Hold the write lock."""
    for folder in attachments_of(db.town, "").glob("*"):
        task = db.get(Task, folder.name)
        since = task.updated_at if task else folder.stat().st_mtime
        if since < before and (task is None or task.status in ENDED):
            remove_tree(folder)
