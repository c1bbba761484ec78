"""Changes the town's old path to its new one, in the files that git, gt and Python wrote.

No file of anybody's work is touched, and each step is safe to repeat. `git worktree repair` is not
used: it would follow a link into another town that has since been made at the old path.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from gastown._core.system.files import write_atomically
from gastown._core.system.git import git, try_git
from gastown._core.town import Town

_LINKS = ("gitdir", "commondir", "alternates")
_BULK = ("refs", "logs", "lfs", "rr-cache")
_IN_VIRTUAL_ENVIRONMENT = (
    *("pyvenv.cfg", "bin/*"),
    *(f"lib/*/site-packages/{name}" for name in ("*.pth", "*.egg-link", "__editable__*.py")),
)
_LARGEST_SCRIPT = 1 << 20


class PathChange:
    def __init__(self, old: Path, new: Path) -> None:
        self._new = str(new)
        # The new path is matched too, and left as it is, since it may begin with the old.
        either = "|".join(map(re.escape, sorted((str(old), str(new)), key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w.-])(?:{either})(?=/|$|[\"':;\n])")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda _: self._new, text)

    def script(self, text: str) -> str:
        """Like `text`, but quote the new path where a shell script had the old one bare."""

        def changed(found: re.Match[str]) -> str:
            line = text[: found.start()].rpartition("\n")[2]
            is_bare = not (line.count("'") % 2 or line.count('"') % 2 or line.startswith("#"))
            return shlex.quote(self._new) if is_bare else self._new

        is_shell = re.match(r"#!.*sh\b", text)
        return self._pattern.sub(changed, text) if is_shell else self.text(text)


def change_paths(town: Town, old: Path) -> None:
    change = PathChange(old, town.root)
    for repo in _repositories(town):
        _change_repository(repo, change)
    stand_ins = [*town.state.glob("spawns/*/stand-ins"), *town.root.glob("*/.stand-ins")]
    stand_ins += town.root.glob("*/tries/*.stand-ins")
    holders = [*town.root.glob("*/polecats/*"), *town.root.glob("*/tries/*"), *stand_ins]
    for marker in (found for each in holders for found in _near_top(each, "pyvenv.cfg")):
        for pattern in _IN_VIRTUAL_ENVIRONMENT:
            for file in marker.parent.glob(pattern):
                _change_file(file, change.script)
    for link in (link for folder in stand_ins for link in folder.glob("*/*")):
        _change_file(link, change.script)


def _repositories(town: Town) -> Iterator[Path]:
    for rig in town.rig_names():
        for pattern in ("*.git", "repos/*.git", "refinery/*.git", "tries/*.git"):
            yield from town.rig_dir(rig).glob(pattern)


def _near_top(folder: Path, name: str) -> Iterator[Path]:
    """Find a file of the folder's own, up to two folders down, and not through a symlink."""
    for found in (*folder.glob(f"*/{name}"), *folder.glob(f"*/*/{name}")):
        if found.resolve().is_relative_to(folder.resolve()):
            yield found


def _change_repository(repo: Path, change: PathChange) -> None:
    """Mend a repository with its submodules and hooks, and the links of all their worktrees."""
    for parent, folders, files in os.walk(repo):
        here = Path(parent)
        if "HEAD" in files:
            folders[:] = [name for name in folders if name not in _BULK]
        elif here.name == "objects" and (here.parent / "HEAD").is_file():
            folders[:] = ["info"]
        is_hook = any(part.endswith("hooks") for part in here.relative_to(repo).parts)
        for file in (here / name for name in files):
            if is_hook:
                _change_file(file, change.script)
            elif file.name in ("config", "config.worktree") and "HEAD" in files:
                _change_config(file, change)
            elif file.name in _LINKS:
                _change_file(file, change.text)
                if file.name == "gitdir":
                    link = here / os.fsdecode(file.read_bytes()).rstrip("\n")
                    _change_file(link, change.text)


def _change_config(file: Path, change: PathChange) -> None:
    """Have git do the writing, since the new path may need quoting where the old did not."""
    config, nowhere = ("config", "--file", str(file)), Path("/")
    for entry in dict.fromkeys(try_git(nowhere, *config, "--list", "-z").text.split("\0")):
        key, _, value = entry.partition("\n")
        if (new := change.text(value)) != value:
            git(nowhere, *config, "--fixed-value", "--replace-all", key, new, value)
        if key == "core.worktree":  # A submodule's files are there.
            _change_file(file.parent / new / ".git", change.text)


def _change_file(file: Path, change: Callable[[str], str]) -> None:
    """Change a symlink or a small text file. Leave anything else alone."""
    with suppress(FileNotFoundError):
        if file.is_symlink():
            if (target := change(os.readlink(file))) != os.readlink(file):
                scratch = file.with_name(f".{file.name}.{os.urandom(4).hex()}")
                scratch.symlink_to(target)
                scratch.replace(file)
        elif file.is_file() and (status := file.stat()).st_size <= _LARGEST_SCRIPT:
            text = os.fsdecode(file.read_bytes())
            if "\0" not in text and (changed := change(text)) != text:
                write_atomically(file, changed, mode=status.st_mode & 0o777)
