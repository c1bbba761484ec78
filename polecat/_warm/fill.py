"""Makes an entry of the cache, in a worktree of the target that no agent has touched."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gastown._core.environments.repoint import Repointer
from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import Busy, GtError
from gastown._core.rigs.private_repo import make_private_repo
from gastown._core.rigs.repo import known_target
from gastown._core.system.files import take_lock
from gastown._core.system.locks.holders import is_stopped
from gastown._core.system.processes import identify, recorded_process
from polecat._checkout.worktree import make_worktree, setting_up
from polecat._sandbox.worktree import add_missing_files
from polecat._warm.entries import LIFETIME, Entry, Manifest, entries_in, lock_for, path_for, trim
from polecat._warm.key import key_of
from polecat._warm.recipes.recipe import Recipe, Unfit
from polecat._warm.scratch import scratch
from polecat._warm.site import Site
from polecat._warm.trees import read_through, refuse_links_into, seal_of, size_of

_RETRY_AFTER = 600.0
"""A failure may have been the network's. Until then, tasks do not each wait for the same one."""


class _Failed(Exception):
    pass


def entry_for(site: Site, recipe: Recipe, key: str) -> Entry:
    """Return the entry with this key, once this or another process has made it.

    Raise `Unfit` if the target's inputs are not those of the key.
    """
    if not (found := entries_in(site.cache, key)):
        with _turn_to_fill(site, key):
            found = entries_in(site.cache, key) or [_fill(site, recipe, key)]
    return found[0]


def place_of(worktree: Path) -> str:
    """The rest of the path is the same for all of a rig's worktrees, however a file quotes it."""
    return f"/{worktree.parent.name}/{worktree.name}"


@contextmanager
def _turn_to_fill(site: Site, key: str) -> Iterator[None]:
    path, told = lock_for(site.cache, key), False
    deadline = time.monotonic() + site.settings.polecat.setup_timeout
    while True:
        with suppress(Busy):
            lock = take_lock(path, wait=0.3, what="the cache of set-ups", note=False)
            break
        site.check()
        holder = recorded_process(path)
        if time.monotonic() > deadline or (holder and is_stopped(holder.pid)):
            raise Unfit("the process that fills the cache is not getting on")
        if not told:
            site.tell("Waiting for the dependencies, which another task is installing.")
            told = True
    try:
        os.ftruncate(lock, os.write(lock, str(identify(os.getpid())).encode()))
        yield
    finally:
        os.close(lock)


def _fill(site: Site, recipe: Recipe, key: str) -> Entry:
    commit = known_target(site.town, site.rig, site.target)
    with scratch(site.cache) as path:
        try:
            clean = _clean_site(site, path, commit)
        except GtError as error:
            raise Unfit(error.message) from error
        if key_of(recipe, path, clean.env, site.like.env) != key:
            raise Unfit(f"its inputs differ from those of {site.target}")
        folder, manifest = path.with_suffix(".entry"), Manifest(recipe.kind, commit, time.time())
        folder.mkdir()
        try:
            manifest = _install(clean, recipe, folder / "files", manifest)
        except Unfit as why:
            manifest.unfit, manifest.expires_at = str(why), time.time() + LIFETIME
        except _Failed:
            manifest.unfit = f"it failed on {site.target}"
            manifest.expires_at = time.time() + _RETRY_AFTER
        manifest.save(folder)
        entry = Entry(folder.rename(path_for(site.cache, key)), manifest, time.time())
    trim(site.cache)
    return entry


def _clean_site(site: Site, path: Path, commit: str) -> Site:
    repo, like = path.with_suffix(".git"), site.like
    make_private_repo(like.rig_repo, repo)
    make_worktree(like, repo, path, commit)
    add_missing_files(site.town, site.rig, path, site.settings, like)
    stand_ins, command = path.with_suffix(".stand-ins"), site.settings.polecat.setup_command
    env = without_tokens(like.env, site.settings)
    own = Repointer(env, like.rig_repo, path, stand_ins, setup=command)
    # With its markers, whatever ends the task or the test run that waits also ends the fill.
    identity = {name: value for name, value in site.env.items() if name.startswith("GT_")}
    if "GT_POLECAT_PATH" in identity:
        identity["GT_POLECAT_PATH"] = str(path)
    return replace(site, path=path, own=own, env=own.environment() | identity)


def _install(site: Site, recipe: Recipe, files: Path, manifest: Manifest) -> Manifest:
    def run(command: str) -> None:
        if not site.run(command, site.path.name, lasting=False).ok:
            site.check()
            raise _Failed

    with setting_up(site.like, site.path):
        kept = recipe.fill(site.path, run)
    if not kept.outputs or not all(os.path.lexists(site.path / name) for name in kept.outputs):
        raise Unfit("it installs nothing in the worktree")
    for name in kept.outputs:
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        (site.path / name).rename(files / name)
    refuse_links_into(site.cache, files, site.path)
    place = place_of(site.path)
    content, naming_place = read_through(files, place)
    return replace(
        manifest,
        **vars(kept),
        expires_at=time.time() + LIFETIME,
        place=place,
        naming_place=naming_place,
        size=size_of(files),
        content=content,
        seal=seal_of(files),
    )
