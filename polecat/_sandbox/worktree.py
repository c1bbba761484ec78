"""Gives a worktree the files that git does not bring, and undoes its set-up."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gastown._core.console.durations import roughly
from gastown._core.console.text import last_lines
from gastown._core.environments.checkouts import is_tracked
from gastown._core.environments.pythons import repoint_copied_venv
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import try_git
from gastown._core.system.process_table import Marker
from gastown._core.system.processes import end_processes
from gastown._core.system.user_commands import JOB_MARKER, Outcome, run_command
from gastown._core.town import Town
from polecat._checkout.ignored import copy_included, hide, untracked_in
from polecat._checkout.submodules import add_submodules
from polecat._checkout.worktree import Likeness


def add_missing_files(
    town: Town, rig: Rig, path: Path, settings: Settings, like: Likeness
) -> list[str]:
    """Add the submodules and the files that git does not bring. Return warnings."""
    copied, warnings = _copy_files(town, rig, path, settings.polecat.copy_files)
    warnings += add_submodules(like, path)
    if like.checkout:
        included, unincluded = copy_included(like.checkout, path)
        copied, warnings = copied + included, warnings + unincluded
    # Otherwise they would count as the agent's uncommitted work, or end up in its commits.
    hide(path, untracked_in(path, copied))
    return warnings


@contextmanager
def hiding_products(path: Path, settings: Settings) -> Iterator[None]:
    """Wrap the set-up, and have git ignore what it builds."""
    products = settings.salvage.rebuildable
    earlier_work = untracked_in(path, [*products, *_package_metadata(path)])
    yield
    made = untracked_in(path, [*products, *_package_metadata(path)])
    hide(path, made - earlier_work, built=True)


def tear_down(path: Path, settings: Settings, env: Mapping[str, str]) -> None:
    """Run the teardown command, then end what the set-up left running."""
    try:
        if command := settings.polecat.teardown_command:
            outcome = run_command(
                command, cwd=path, env=env, timeout=settings.polecat.setup_timeout
            )
            if not outcome.ok:
                raise hook_failure("teardown", command, outcome, settings)
    finally:
        end_processes(services_of(path))


def services_of(path: Path) -> Marker:
    """Return the marker of what a worktree's set-up left running, such as a test database."""
    return JOB_MARKER, "setup-" + hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def hook_failure(what: str, command: str, outcome: Outcome, settings: Settings) -> GtError:
    """Return the error for a set-up or teardown command that failed, with its output."""
    timeout = roughly(settings.polecat.setup_timeout)
    how = f"ran over {timeout}" if outcome.timed_out else f"exited {outcome.code}"
    return GtError(
        f"the {what} command `{command}` {how}\n{last_lines(outcome.output, 30)}".rstrip(),
        f"Change it with `gt config set polecat.{what.replace('-', '')}_command COMMAND"
        " --rig RIG`.",
    )


def _package_metadata(path: Path) -> list[str]:
    """Return the folders that `pip install -e` leaves among the sources."""
    found = (*path.glob("*.egg-info"), *path.glob("*/*.egg-info"))
    return [str(folder.relative_to(path)) for folder in found]


def _copy_files(
    town: Town, rig: Rig, path: Path, patterns: tuple[str, ...]
) -> tuple[list[str], list[str]]:
    source = Path(rig.url) if rig.local else town.rig_dir(rig.name)
    copied, warnings = [], []
    for pattern in patterns:
        matches = _matches(rig, source, pattern)
        if not matches:
            warnings.append(f"polecat.copy_files: nothing in {source} matches '{pattern}'.")
        for match, name in matches:
            if _copy(match, source, path, name):
                copied.append(name)
                repoint_copied_venv(path / name, source, path)
    return copied, warnings


def _matches(rig: Rig, source: Path, pattern: str) -> list[tuple[Path, str]]:
    """Return each matching file with its name in the worktree.

    One outside `source` goes at the top.
    """
    given = Path(os.path.expanduser(pattern))
    if given.is_absolute():
        inside = given.is_relative_to(source) and ".." not in given.parts
        name = str(given.relative_to(source)) if inside else given.name
        return [(given, name)] if given.exists() else []
    if ".." in given.parts or not given.parts:
        raise GtError(
            f"cannot copy '{pattern}': it would leave the worktree",
            "In polecat.copy_files, give a path inside the project or an absolute one.",
        )
    if any("**" in part and part != "**" for part in given.parts):
        raise GtError(
            f"cannot copy '{pattern}': ** must stand alone between slashes",
            "In polecat.copy_files, write it like **/.env.",
        )
    in_rig = {".repo.git", ".warm", "repos", "polecats", "refinery", "tries", "witness", "rig.toml"}
    ours = {".git"} if rig.local else in_rig
    found = [(match, match.relative_to(source)) for match in sorted(source.glob(str(given)))]
    return [(match, str(name)) for match, name in found if name.parts[0] not in ours]


def _copy(source: Path, checkout: Path, worktree: Path, name: str) -> bool:
    """Copy a file or folder in and return True, unless git tracks it or a symlink is in the way."""
    target = worktree / name
    if target.resolve() != target or not source.exists():
        return False
    if source.is_dir():
        if try_git(worktree, "--literal-pathspecs", "ls-files", "--", name).text:
            return False
        _copy_folder(source, target, checkout, worktree)
    elif not try_git(worktree, "cat-file", "-e", f"HEAD:{name}").ok:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)
    else:
        return False
    return True


def _copy_folder(source: Path, target: Path, checkout: Path, worktree: Path) -> None:
    """Copy what a folder's symlinks lead to, unless the worktree has its own.

    In `node_modules` a workspace's packages are links, and a copy would be the person's version.
    """
    top, inside = checkout.resolve(), source.resolve()

    def relinked(folder: str, names: list[str]) -> list[str]:
        done = []
        for link in (Path(folder, name) for name in names if Path(folder, name).is_symlink()):
            real, ours = Path(os.path.realpath(link)), target / link.relative_to(source)
            if real.is_relative_to(inside):
                twin = target / real.relative_to(inside)
            elif real.is_relative_to(top) and is_tracked(top, real):
                twin = worktree / real.relative_to(top)
            else:
                continue
            ours.parent.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(ours):
                ours.symlink_to(os.path.relpath(twin, ours.parent))
            done.append(link.name)
        return done

    shutil.copytree(
        source, target, ignore=relinked, dirs_exist_ok=True, ignore_dangling_symlinks=True
    )
