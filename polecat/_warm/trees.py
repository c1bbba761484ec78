"""Copies the files of a set-up, tells whether they are intact, and moves them to a new path."""

import hashlib
import os
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from gastown._core.system.clock import boot_id
from gastown._core.system.git import error_summary
from gastown._core.system.run import run
from polecat._warm.recipes.recipe import Unfit

# Both share blocks where the file system can, and never a file: an edit of a copy stays in it.
_COPY = ("/bin/cp", "-Rpc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
_COPY_TIMEOUT = 1800
_ONE_WALK = threading.Lock()
"""Threads that walk at once would hand over the interpreter's lock at every file."""


def copy_tree(source: Path, target: Path, *, idly: bool = False) -> None:
    copied = run([*["nice"] * idly, *_COPY, source, target], cwd=Path("/"), timeout=_COPY_TIMEOUT)
    if not copied.ok:
        raise OSError(f"cannot copy {source}: {error_summary(copied)}")


def seal_of(tree: Path) -> str:
    """Hash the state of each file without reading it.

    Any write changes a file's ctime. A power cut can lose what a file held and leave that as it
    was, so a seal lasts only until the machine boots again.
    """
    seal = hashlib.sha256(boot_id().encode())
    with _ONE_WALK:
        for name, entry in _walk(str(tree)):
            status = entry.stat(follow_symlinks=False)
            seal.update(os.fsencode(f"{name}\0{status.st_size} {status.st_ctime_ns}\0"))
    return seal.hexdigest()


def read_through(tree: Path, place: str) -> tuple[str, list[str]]:
    """Return a hash of all that the tree holds, and its links and text files that name `place`."""
    whole, naming, wanted = hashlib.sha256(), [], os.fsencode(place)
    for name, entry in _walk(str(tree)):
        mode, content = entry.stat(follow_symlinks=False).st_mode, b""
        if stat.S_ISLNK(mode):
            content = os.fsencode(os.readlink(entry))
        elif stat.S_ISREG(mode):
            with open(entry, "rb") as file:
                content = file.read(1 << 22)
                # No script or setting is that long.
                if rest := file.read(1):
                    content += b"\0" + rest + hashlib.file_digest(file, "sha256").digest()
        whole.update(os.fsencode(f"{name}\0{mode} {len(content)}\0") + content)
        if wanted in content and b"\0" not in content:
            naming.append(name)
    return whole.hexdigest(), naming


def refuse_links_into(cache: Path, tree: Path, worktree: Path) -> None:
    """Raise `Unfit` for a link that would lead into the cache from a copy in another worktree."""
    for name, entry in _walk(str(tree)):
        if entry.is_symlink():
            target = Path(os.path.normpath((worktree / name).parent / os.readlink(entry)))
            if target.is_relative_to(cache) and not target.is_relative_to(worktree):
                raise Unfit(f"its link {name} leads out of the worktree")


def relocate(tree: Path, names: Iterable[str], old: str, new: str) -> None:
    for path in (tree / name for name in names):
        if path.is_symlink():
            target = os.readlink(path).replace(old, new)
            path.unlink()
            path.symlink_to(target)
            continue
        mode, content = path.stat().st_mode, path.read_bytes()
        path.unlink()  # It may be read-only.
        path.write_bytes(content.replace(os.fsencode(old), os.fsencode(new)))
        path.chmod(mode)


def stamps_of(tree: Path) -> dict[str, int]:
    """Return when each file last changed. A folder has 0, whatever was put in it."""
    return {
        name: 0
        if entry.is_dir(follow_symlinks=False)
        else entry.stat(follow_symlinks=False).st_ctime_ns
        for name, entry in _walk(str(tree))
    }


def size_of(tree: Path) -> int:
    return sum(entry.stat(follow_symlinks=False).st_size for _, entry in _walk(str(tree)))


def _walk(top: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield all that is in a folder, with its path from there, always in the same order."""
    pending = [top]
    while pending:
        with os.scandir(pending.pop()) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            yield entry.path[len(top) + 1 :], entry
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
