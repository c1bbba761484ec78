"""Makes a worktree able to run the project, from the cache where that comes to the same."""

import os
from pathlib import Path

from gastown._core.errors import NoAnswer
from gastown._core.system.git import git
from gastown._core.system.removal import remove_tree
from polecat._checkout.worktree import setting_up
from polecat._sandbox.worktree import add_missing_files, hiding_products, hook_failure, services_of
from polecat._warm.entries import Entry, Manifest
from polecat._warm.fill import entry_for, place_of
from polecat._warm.key import key_of
from polecat._warm.recipes.recipe import Recipe, Unfit
from polecat._warm.recipes.steps import steps_of
from polecat._warm.scratch import scratch
from polecat._warm.site import Site
from polecat._warm.spares import copy_of, take_spare
from polecat._warm.trees import relocate


def prepare_worktree(site: Site) -> list[str]:
    """Add the submodules and the files that git does not bring, then set up. Return warnings."""
    settings, path = site.settings, site.path
    warnings = add_missing_files(site.town, site.rig, path, settings, site.like)
    if command := settings.polecat.setup_command:
        with hiding_products(path, settings), setting_up(site.like, path):
            for step in steps_of(command, settings.polecat.setup_inputs):
                if isinstance(step, str):
                    _run_in_full(site, step)
                elif not _try_cache(site, step):
                    _run_in_full(site, step.command)
    return warnings


def _run_in_full(site: Site, command: str) -> None:
    outcome = site.run(command, services_of(site.path)[1], lasting=True)
    if not outcome.ok:
        raise hook_failure(
            "set-up", site.own.command(command, may_copy=True), outcome, site.settings
        )


def _try_cache(site: Site, recipe: Recipe) -> bool:
    """Return False if the whole command must be run. Nothing of the cache is left then."""
    placed: list[Path] = []
    try:
        manifest = _place(site, recipe, placed).manifest
        if manifest.own_part:
            _run_own_part(site, recipe, manifest)
    except (Unfit, NoAnswer, OSError) as why:
        site.check()
        site.tell(f"The set-up cannot come from the cache: {why}.")
        for path in placed:
            remove_tree(path)
        return False
    return True


def _run_own_part(site: Site, recipe: Recipe, manifest: Manifest) -> None:
    before = _untracked(site.path)
    if not site.run(manifest.own_part, services_of(site.path)[1], lasting=True, shown=False).ok:
        # Only the whole command can tell whether the commit or the cache is at fault.
        why = "the project's own part failed"
    elif recipe.facts(site.path) != manifest.facts:
        why = f"its dependencies differ from those of {site.target}"
    else:
        return
    # A build that fails in a clean worktree may pass on what its first try left.
    for name in _untracked(site.path) - before:
        remove_tree(site.path / name)
    raise Unfit(why)


def _untracked(worktree: Path) -> set[str]:
    """Ignored files too. A folder that holds nothing of git's is one entry."""
    return set(git(worktree, "ls-files", "-z", "--others", "--directory").split("\0")) - {""}


def _place(site: Site, recipe: Recipe, placed: list[Path]) -> Entry:
    """Put the cached files in the worktree, and list each in `placed`."""
    key = key_of(recipe, site.path, site.env, site.like.env)
    for _ in range(2):  # A damaged entry is deleted, and the second turn makes it again.
        entry = entry_for(site, recipe, key)
        manifest = entry.manifest
        if manifest.unfit:
            raise Unfit(manifest.unfit)
        for name in manifest.outputs:
            _check_is_free(site.path, name)
        with scratch(site.cache) as folder:
            files = take_spare(entry, folder) or copy_of(entry, folder.with_suffix(".copy"))
            if not files:
                continue
            relocate(files, manifest.naming_place, manifest.place, place_of(site.path))
            for name in manifest.outputs:
                placed.append((files / name).rename(site.path / name))
        entry.note_use()
        return entry
    raise Unfit("its files keep changing")


def _check_is_free(worktree: Path, name: str) -> None:
    path = worktree.resolve() / name
    if os.path.lexists(path) or path.resolve() != path or not path.parent.is_dir():
        raise Unfit(f"this worktree has no free place for {name}")
