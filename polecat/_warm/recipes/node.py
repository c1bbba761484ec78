"""`node_modules`, as npm and pnpm make it."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from gastown._core.system.removal import remove_tree
from polecat._warm.recipes.recipe import Kept, Recipe, Unfit

_MODULES = "node_modules"
_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}
# The first are copies of the project's own files. The others are built as they are fetched.
_NOT_FROM_A_REGISTRY = re.compile(
    rb"""(?:resolved"|version|tarball|directory): "?(?:file:|git\+|https://codeload)"""
    rb"|type: (?:directory|git)\b"
)


class _Node(Recipe):
    user_files = (".npmrc", ".config/pnpm/rc")
    rebuild: str
    """Runs the install scripts of the packages that are named after it."""
    record: str
    """Where the tool notes what it has installed."""

    @property
    def own_part(self) -> str:
        return self.command

    def fill(self, worktree: Path, run: Callable[[str], None]) -> Kept:
        run(f"{self.command} --ignore-scripts")
        with suppress(FileNotFoundError):
            if _NOT_FROM_A_REGISTRY.search((worktree / self.record).read_bytes()):
                raise Unfit("a dependency comes from a file or from git")
        folders = list(_module_folders(worktree))
        compiled, scripted = _with_install_scripts(folders)
        if compiled:
            run(f"{self.rebuild} {shlex.join(compiled)}")
        for folder in folders:
            remove_tree(folder / ".cache")  # npm 10 runs a workspace's `prepare` regardless.
        # Any other script may read the project or install hooks in it, as Prisma's and Lefthook's.
        steps = [f"{self.rebuild} {shlex.join(scripted)}"] if scripted else []
        outputs = [str(folder.relative_to(worktree)) for folder in folders]
        return Kept(outputs, " && ".join([*steps, self.own_part]))


class Npm(_Node):
    kind = "npm"
    patterns = ("**/package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc")
    probe = "node -p 'process.version + process.arch'; ls -lL \"$(command -v npm)\""
    rebuild = "npm rebuild"
    record = f"{_MODULES}/.package-lock.json"

    @property
    def own_part(self) -> str:
        """With nothing to install, this runs the project's scripts in the order of `npm ci`."""
        flags = self.command.removeprefix("npm ci").removeprefix("npm install")
        return f"npm install --no-save --no-audit --no-fund --prefer-offline{flags}"


class Pnpm(_Node):
    kind = "pnpm"
    patterns = ("**/package.json", "pnpm-*.yaml", ".npmrc", ".pnpmfile.*", "patches")
    probe = "node -p 'process.version + process.arch'; ls -lL \"$(command -v pnpm)\""
    rebuild = "pnpm rebuild --recursive"
    record = f"{_MODULES}/.pnpm/lock.yaml"


def _module_folders(worktree: Path) -> Iterator[Path]:
    for parent, folders, _ in os.walk(worktree):
        if _MODULES in folders:
            folders.remove(_MODULES)
            yield Path(parent, _MODULES)


def _with_install_scripts(folders: list[Path]) -> tuple[list[str], list[str]]:
    """Name the packages that compile native code, and those with other install scripts."""
    compiled, scripted = set(), set()
    for package in (package for folder in folders for package in _packages(folder)):
        with suppress(OSError, ValueError, TypeError, KeyError):
            manifest = json.loads((package / "package.json").read_bytes())
            if (package / "binding.gyp").exists():
                compiled.add(manifest["name"])
            elif _INSTALL_SCRIPTS & set(manifest.get("scripts") or ()):
                scripted.add(manifest["name"])
    return sorted(compiled), sorted(scripted)


def _packages(folder: Path) -> Iterator[Path]:
    """Yield each installed package. A link leads to one of them, or to the project's own."""
    for store in folder.glob(f".pnpm/*/{_MODULES}"):
        yield from _packages(store)
    for package in (*folder.glob("[!.@]*"), *folder.glob("@*/*")):
        if not package.is_symlink():
            yield package
            yield from _packages(package / _MODULES)
