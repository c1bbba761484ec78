"""Virtual environments, as pip and uv make them."""

import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from gastown._core.system.removal import remove_tree
from polecat._warm.recipes.recipe import Kept, Recipe, Unfit
from polecat._warm.recipes.requirements import names_a_path, requirements_files, wheel_folders

VENV = ".venv"
_SITE = f"{VENV}/lib/*/site-packages"


class Pip(Recipe):
    kind = "pip"
    patterns = ("pyproject.toml", "setup.py", "setup.cfg")
    user_files = (".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip")
    probe = "python3 -IS -c 'import sys; print(sys.version, sys.base_prefix)'"

    def inputs(self, worktree: Path) -> Iterator[Path]:
        yield from super().inputs(worktree)
        files = requirements_files(self.command, worktree)
        yield from (*files, *wheel_folders(files, worktree))

    def fill(self, worktree: Path, run: Callable[[str], None]) -> Kept:
        # pip cannot install a project's dependencies without it, so it is taken out afterwards.
        run(self.command.replace(" install -q", " install"))
        is_unrecorded = any(worktree.glob(f"{_SITE}/*.egg-info"))  # Nothing says where it is from.
        if is_unrecorded and names_a_path(requirements_files(self.command, worktree)):
            raise Unfit("it installs with `setup.py install`; pip 23.1 would change that")
        facts = self.facts(worktree)
        install = self.command.rpartition(" && ")[2] + " --no-deps --disable-pip-version-check"
        return Kept([VENV], install if _uninstall_project(worktree) else "", facts)

    def facts(self, worktree: Path) -> list[str]:
        """A setup.py or a build's plug-in can read the dependencies from any file.

        The names count too, since the own part leaves out a dependency that comes from a path.
        """
        return sorted(
            line
            for info in _own_distributions(worktree)
            for line in (info / "METADATA").read_text(errors="replace").splitlines()
            if line.startswith(("Name:", "Requires-Dist:"))
        )


class Uv(Recipe):
    kind = "uv"
    patterns = ("uv.lock", "pyproject.toml", "uv.toml", ".python-version")
    user_files = (".config/uv/uv.toml",)
    probe = "uv --version; uv python find --system"

    def fill(self, worktree: Path, run: Callable[[str], None]) -> Kept:
        run(f"{self.command} --no-install-workspace")
        _uninstall_project(worktree)  # What the workspace takes from other folders of the project.
        return Kept([VENV], self.command)


def _own_distributions(worktree: Path) -> Iterator[Path]:
    """Yield the `.dist-info` folder of each package that was installed from a path."""
    for origin in sorted(worktree.glob(f"{_SITE}/*.dist-info/direct_url.json")):
        if json.loads(origin.read_bytes())["url"].startswith("file:"):
            yield origin.parent


def _uninstall_project(worktree: Path) -> bool:
    """Return whether there was anything to take out."""
    venv, found = (worktree / VENV).resolve(), list(_own_distributions(worktree))
    if any(worktree.glob(f"{_SITE}/*.egg-link")):
        raise Unfit("it installs with `setup.py develop`; a pyproject.toml would change that")
    for info in found:
        rows = csv.reader((info / "RECORD").read_text(errors="replace").splitlines())
        for file in (info.parent / row[0] for row in rows if row):
            if file.parent.resolve().is_relative_to(venv):
                _delete(file, info.parent)
        remove_tree(info)
    return bool(found)


def _delete(file: Path, site: Path) -> None:
    """Delete an installed file. A folder that was left empty could still be imported."""
    for each in (file, *file.parent.glob(f"__pycache__/{file.stem}.*.pyc")):
        each.unlink(missing_ok=True)
    for folder in (file.parent / "__pycache__", *file.parents):
        if folder == site or ".." in folder.parts:
            return
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
