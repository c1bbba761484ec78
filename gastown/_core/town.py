"""Where a town is, and where everything in it lives. Cheap to import: agents pay for it often."""

import os
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from gastown._core.caller import Author, Caller
from gastown._core.errors import Conflict, GtError, NotFound
from gastown._core.place import former_place

_RESERVED = ("mayor", "overseer", "deacon", "witness", "witnesses", "refinery", "polecats", "town")
_LONGEST_SOCKET_PATH = 100

ATTACHMENTS_FOLDER = ".gt-attachments"
"""Where a sandbox has the files that were attached to its task."""


@dataclass(frozen=True)
class Town:
    """A town as one caller has opened it. What is done through it is done in their name."""

    root: Path
    caller: Caller = field(default_factory=Caller, compare=False)

    def acting_as(self, daemon_address: str) -> "Town":
        """Return the same town with a daemon as its caller, to do that daemon's work."""
        return Town(self.root, self.caller._replace(author=Author.GT, address=daemon_address))

    @property
    def settings_file(self) -> Path:
        return self.root / "town.toml"

    @property
    def state(self) -> Path:
        """Everything private: the database, logs, locks, salvage and saved environments."""
        return self.root / ".gt"

    @property
    def database(self) -> Path:
        return self.state / "town.db"

    @property
    def logs(self) -> Path:
        return self.state / "logs"

    @property
    def tmux_socket(self) -> Path:
        return self._socket("tmux.sock", ".sock")

    @property
    def deacon_socket(self) -> Path:
        """Where the Deacon answers reads."""
        return self._socket("read.sock", ".read.sock")

    def _socket(self, name: str, suffix_outside: str) -> Path:
        """Return a socket's path. Its length is limited, so a deep town's are under /tmp."""
        if len(os.fsencode(self.state / name)) <= _LONGEST_SOCKET_PATH:
            return self.state / name
        # Not TMPDIR: every process must arrive at the same path, whatever its environment.
        root = os.fsencode(self.root)
        checksum = f"{zlib.crc32(root):08x}{zlib.adler32(root):08x}"
        return Path(f"/tmp/gt-{os.getuid()}/{checksum}{suffix_outside}")

    def exists(self) -> bool:
        return self.settings_file.is_file() or self.database.is_file()

    def lock_file(self, name: str) -> Path:
        return self.state / "locks" / name.replace("/", ".")

    def rig_names(self) -> list[str]:
        """Return the rigs as their folders show them, for when the database cannot be asked."""
        inside = [*self.root.glob("[!.]*/.repo.git"), *self.root.glob("[!.]*/polecats")]
        return sorted({path.parent.name for path in inside})

    def rig_dir(self, rig: str) -> Path:
        return self.root / rig

    def rig_settings_file(self, rig: str) -> Path:
        return self.root / rig / "rig.toml"

    def frozen_file(self, rig: str) -> Path:
        """There from `gt estop` to `gt thaw`. It is a file, so that neither needs the database."""
        return self.root / rig / ".frozen"

    def thawed_file(self, rig: str) -> Path:
        """Takes the place of `frozen_file`, and has the time of the thaw."""
        return self.root / rig / ".thawed"

    def is_frozen(self, rig: str) -> bool:
        return os.path.exists(f"{self.root}/{rig}/.frozen")

    @property
    def down_file(self) -> Path:
        """There while the database has yet to record a `gt down`, and overrules it meanwhile."""
        return self.state / "down"

    @property
    def restored_file(self) -> Path:
        """There from a restore of the database until the person confirms it."""
        return self.state / "restored"

    @property
    def woke_file(self) -> Path:
        """Has the time at which a daemon last saw the machine wake, or its clock being set."""
        return self.state / "woke"

    def repo(self, rig: str) -> Path:
        return self.root / rig / ".repo.git"

    def polecat_repos(self, rig: str) -> Path:
        return self.root / rig / "repos"

    def polecat_repo(self, rig: str, polecat: str) -> Path:
        return self.polecat_repos(rig) / f"{polecat}.git"

    def sandbox(self, rig: str, polecat: str) -> Path:
        return self.root / rig / "polecats" / polecat

    def tries(self, rig: str) -> Path:
        """Holds the worktrees of `gt mq try`, each with its repository and its slot beside it."""
        return self.root / rig / "tries"

    def spawn_dir(self, spawn_id: str) -> Path:
        """A polecat's own files: its launcher, prompt and adapter state."""
        return self.state / "spawns" / spawn_id


def locate_town(caller: Caller) -> Town:
    """Return the caller's town, which may not exist yet."""
    root = Path(os.path.realpath(os.path.expanduser(_root_for(caller))))
    if (root / "mayor" / "town.json").exists():
        raise GtError(
            f"cannot use {root}: it is a Go Gas Town, whose layout is not ours",
            "Choose another folder with GT_TOWN_ROOT or `gt install PATH`.",
        )
    return Town(root, caller)


def find_town(caller: Caller, *, even_if_moved: bool = False) -> Town:
    """Return the caller's town. Raise NotFound if it does not exist."""
    town = locate_town(caller)
    if not town.exists():
        raise NotFound(
            f"there is no town at {town.root}",
            'Run `gt install`, or `gt sling "a task"` in a git checkout.',
        )
    if not even_if_moved:
        refuse_moved(town)
    return town


def refuse_moved(town: Town) -> None:
    """Raise Conflict if the town's worktrees and recorded processes belong to another place."""
    if former := former_place(town.root):
        raise Conflict(
            f"cannot use the town at {town.root}: it was moved or copied from {former.root}",
            "Run `gt up`, which mends a move and says what to do with a copy.",
        )


def _root_for(caller: Caller) -> Path:
    """Return the town that they chose, else GT_TOWN_ROOT, else the nearest upward, else ~/gt."""
    if named := caller.town_root or caller.env.get("GT_TOWN_ROOT"):
        return Path(named)
    for folder in (caller.folder, *caller.folder.parents):
        if (folder / "town.toml").is_file() or (folder / "mayor" / "town.json").is_file():
            return folder
    return Path(caller.env.get("HOME") or Path.home()) / "gt"


def check_name(name: str, kind: str) -> str:
    """Return the name, or raise unless it suits a folder, a branch, a session and an address."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,47}", name):
        raise GtError(
            f"cannot use '{name}' as a {kind} name",
            "Use up to 48 letters, digits, '-' and '_', and start with a letter or digit.",
        )
    if is_reserved(name):
        raise GtError(f"cannot use '{name}' as a {kind} name: it is reserved", "Choose another.")
    return name


def is_reserved(name: str) -> bool:
    return name.lower() in _RESERVED
