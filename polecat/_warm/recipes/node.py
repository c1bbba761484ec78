"""`node_modules`, as npm and pnpm make it."""

import json
import os
import re
import shlex
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from gastown._core.system.removal import remove_tree
from polecat._warm.recipes.recipe import Kept, Recipe, Unfit
from polecat._warm.trees import stamps_of

MODULES = "node_modules"
_NATIVE = "binding.gyp"
_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}
# The first are copies of the project's own files. The others are built as they are fetched.
_NOT_FROM_A_REGISTRY = re.compile(
    rb"""(?:resolved"|version|tarball|directory): "?(?:file:|git\+|https://codeload)"""
    rb"|type: (?:directory|git)\b"
)

_Run = Callable[[str], None]


class _Node(Recipe):
    user_files = (".npmrc", ".config/pnpm/rc", "Library/Preferences/pnpm/rc")
    record: str
    """Where the tool notes what it has installed."""
    no_scripts = "--ignore-scripts"

    def fill(self, worktree: Path, run: _Run) -> Kept:
        present = {folder: stamps_of(folder) for folder in _module_folders(worktree)}
        run(f"{self.command} {self.no_scripts}")
        with suppress(FileNotFoundError):
            if _NOT_FROM_A_REGISTRY.search((worktree / self.record).read_bytes()):
                raise Unfit("a dependency comes from a file or from git")
        # One that the install left as it was is the project's own, such as a test's fixture.
        folders = [
            folder
            for folder in _module_folders(worktree)
            if folder not in present or stamps_of(folder) != present[folder]
        ]
        own_part = self.own_part(worktree, _with_install_scripts(folders), run)
        _unlink_own_commands(worktree, folders)
        return Kept([str(folder.relative_to(worktree)) for folder in folders], own_part)

    @abstractmethod
    def own_part(self, worktree: Path, scripted: dict[Path, str], run: _Run) -> str:
        """Return the command that completes a copy, which runs the packages' install scripts too.

        They may read the project or install hooks in it, as Prisma's and Lefthook's do.
        """


class Npm(_Node):
    kind = "npm"
    patterns = ("**/package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc")
    probe = "node -p 'process.version + process.arch'; ls -lL \"$(command -v npm)\""
    record = f"{MODULES}/.package-lock.json"
    # npm 10 runs a workspace's `prepare` in spite of the first flag.
    no_scripts = "--ignore-scripts --script-shell=true"

    def own_part(self, worktree: Path, scripted: dict[Path, str], run: _Run) -> str:
        compiled = {name for path, name in scripted.items() if (path / _NATIVE).exists()}
        if compiled:
            run(f"npm rebuild {shlex.join(sorted(compiled))}")
        others = sorted(set(scripted.values()) - compiled)
        # With nothing to install, this runs the project's scripts in the order of `npm ci`.
        flags = self.command.removeprefix("npm ci").removeprefix("npm install")
        install = f"npm install --no-save --no-audit --no-fund --prefer-offline{flags}"
        return f"npm rebuild {shlex.join(others)} && {install}" if others else install


class Pnpm(_Node):
    kind = "pnpm"
    patterns = ("**/package.json", "pnpm-*.yaml", ".npmrc", ".pnpmfile.*", "patches")
    probe = "node -p 'process.version + process.arch'; ls -lL \"$(command -v pnpm)\""
    record = f"{MODULES}/.pnpm/lock.yaml"

    def own_part(self, worktree: Path, scripted: dict[Path, str], run: _Run) -> str:
        """pnpm installs and builds a package that is missing, and keeps native code in its store.

        `pnpm rebuild` would link a package's commands in another way than an install does.
        """
        # With its note of the workspace's state, it may skip the install and the scripts with it.
        for path in (*scripted, *worktree.glob(f"{MODULES}/.pnpm-workspace-state*")):
            remove_tree(path)
        return self.command


def _module_folders(worktree: Path) -> Iterator[Path]:
    for parent, folders, _ in os.walk(worktree):
        if MODULES in folders:
            folders.remove(MODULES)
            yield Path(parent, MODULES)


def _unlink_own_commands(worktree: Path, folders: list[Path]) -> None:
    """A command of the project's is made executable only by the install that links it."""
    top = worktree.resolve()
    for command in (command for folder in folders for command in folder.glob(".bin/*")):
        file = Path(os.path.realpath(command))
        if file.is_relative_to(top) and MODULES not in file.relative_to(top).parts:
            command.unlink()


def _with_install_scripts(folders: list[Path]) -> dict[Path, str]:
    """Return the name that each such package is installed as, maybe an alias, by its folder."""
    found = {}
    for package in (package for folder in folders for package in _packages(folder)):
        with suppress(OSError, ValueError, TypeError, AttributeError):
            manifest = json.loads((package / "package.json").read_bytes())
            scripts = _INSTALL_SCRIPTS & set(manifest.get("scripts") or ())
            if scripts or (package / _NATIVE).exists():
                found[package] = package.as_posix().rpartition(f"/{MODULES}/")[2]
    return found


def _packages(folder: Path) -> Iterator[Path]:
    """Yield each installed package. A link leads to one of them, or to the project's own."""
    for store in folder.glob(f".pnpm/*/{MODULES}"):
        yield from _packages(store)
    for package in (*folder.glob("[!.@]*"), *folder.glob("@*/*")):
        if not package.is_symlink():
            yield package
            yield from _packages(package / MODULES)
