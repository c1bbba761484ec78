"""Adds a rig. If any step fails, nothing of it is left."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from gastown._core.errors import Conflict, GtError
from gastown._core.ledger.events import record
from gastown._core.rigs.detect_commands import detect_commands
from gastown._core.rigs.lookup import all_rigs, rig_of_checkout
from gastown._core.rigs.partial import is_partial, take_present_objects
from gastown._core.rigs.repo import fetch, target_ref
from gastown._core.rigs.slots import free_slot
from gastown._core.settings.load import load_settings
from gastown._core.store.session import writing
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import locked, shipped, write_atomically
from gastown._core.system.git import (
    NETWORK_TIMEOUT,
    checkout_root,
    error_summary,
    git,
    resolve_commit,
    try_git,
)
from gastown._core.system.removal import remove_tree
from gastown._core.town import Town, check_name, is_reserved

_UNFINISHED = ".adding"


@dataclass(frozen=True)
class Added:
    rig: Rig
    notes: list[str]
    """Sentences that tell the person what was detected and chosen."""


def add_rig(town: Town, name: str, source: str, branch: str | None = None) -> Added:
    with locked(town.lock_file("rigs"), wait=NETWORK_TIMEOUT, what="the list of rigs"):
        added = _add(town, name, source, branch)
    return Added(added.rig, [*added.notes, where_work_lands(town, added.rig, added.rig.branch)])


def adopt_checkout(town: Town, checkout: Path) -> Added:
    """Return the checkout's rig. If it has none, add one under a free name."""
    with locked(town.lock_file("rigs"), wait=NETWORK_TIMEOUT, what="the list of rigs"):
        rigs = all_rigs(town)
        if rig := rig_of_checkout(rigs, checkout):
            return Added(rig, [])
        name = stem = re.sub(r"[^A-Za-z0-9_-]+", "-", checkout.name)[:40].strip("-_") or "project"
        taken, number = {rig.name.lower() for rig in rigs}, 1
        while is_reserved(name) or name.lower() in taken or _in_the_way(town.rig_dir(name)):
            number += 1
            name = f"{stem}-{number}"
        return _add(town, name, str(checkout), None)


def is_being_added(town: Town, name: str) -> bool:
    return (town.rig_dir(name) / _UNFINISHED).exists()


def check_has_commits(checkout: Path) -> None:
    if not resolve_commit(checkout, "HEAD"):
        raise _no_commits(str(checkout))


def where_work_lands(town: Town, rig: Rig, branch: str, *, no_merge: bool = False) -> str:
    place = f"{branch} in {'your checkout ' if rig.local else ''}{rig.url}"
    base = f"the remote's {branch}" if rig.local or rig.checkout else place
    refinery = load_settings(town, rig.name).refinery
    return {
        "merge": f"Finished work lands on {place}"
        + (" once it passes the tests." if refinery.test_command else ", untested."),
        "review": f"Finished work waits for `gt mq approve`, then lands on {place}.",
        "pr": f"Finished work becomes a pull request against {base}.",
    }["review" if no_merge and refinery.effective_mode == "merge" else refinery.effective_mode]


def _add(town: Town, name: str, source: str, branch: str | None) -> Added:
    check_name(name, "rig")
    load_settings(town)
    folder = town.rig_dir(name)
    if any(rig.name.lower() == name.lower() for rig in all_rigs(town)):
        raise Conflict(f"cannot add the rig {name}: it exists", "Choose another name.")
    if _in_the_way(folder):
        raise Conflict(f"cannot add the rig {name}: {folder} is in the way", "Choose another name.")
    url, local = locate_source(source, town.caller.folder, "add a rig from")
    remove_tree(folder)
    folder.mkdir()
    try:
        (folder / _UNFINISHED).touch()
        rig = _clone(town, name, url, local, branch)
        notes = [f"Added the rig {name} from {url}, on branch {rig.branch}."]
        notes += _write_settings(town, rig)
        for part in ("polecats", "witness", "refinery"):
            (folder / part).mkdir()
        with writing(town) as db:
            rig.slot = free_slot(db)
            db.add(rig)
            record(db, "rig_added", notes[0], rig=name)
    except BaseException:
        remove_tree(folder)
        raise
    (folder / _UNFINISHED).unlink()
    return Added(rig, notes)


def _in_the_way(folder: Path) -> bool:
    """Say whether something occupies a rig's folder.

    What a killed `rig add` left does not count.
    """
    if folder.is_symlink() or folder.is_file():
        return True
    return folder.exists() and any(folder.iterdir()) and not (folder / _UNFINISHED).exists()


def locate_source(source: str, here: Path, action: str) -> tuple[str, bool]:
    """Return the address to fetch from, and whether it is a checkout."""
    path = here / os.path.expanduser(source.removeprefix("file://"))
    if source and path.is_dir():
        bare = try_git(path, "rev-parse", "--is-bare-repository").text == "true"
        inside = path.resolve().parent if path.name == ".git" else path
        if not bare and (checkout := checkout_root(inside)):
            return str(checkout), True
        return str(path.resolve()), False
    if source and path.is_file():
        return str(path.resolve()), False
    if not re.match(r"[A-Za-z][\w+.-]*://.|[\w.@][\w.@-]*:[^:]", source):
        raise GtError(
            f"cannot {action} '{source}': it is no folder and no git URL",
            "Give the path of a checkout, or the URL that you would clone.",
        )
    # A token is often given in the user's place, and no user's name is that long.
    if re.match(r"https?://(?:[^/@]*:[^/@]*|\w{36,})@", source):
        raise GtError(
            f"cannot {action} a URL with a password in it: it would be shown and stored",
            "Leave the password to a git credential helper.",
        )
    return source, False


def _clone(town: Town, name: str, url: str, local: bool, branch: str | None) -> Rig:
    listing = try_git(town.root, "ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*")
    if not listing.ok:
        raise GtError(
            f"cannot read the repository {url}: {error_summary(listing)}",
            "Check the address, and that `git ls-remote` can reach it without a prompt.",
        )
    branches = {n: c for c, n in re.findall(r"(?m)^(\w+)\trefs/heads/(.+)$", listing.text)}
    rig = Rig(name=name, url=url, local=local, branch=_target(url, listing.text, branches, branch))
    repo = town.repo(name)
    hashing = "sha1" if len(branches[rig.branch]) == 40 else "sha256"
    # Salvage reads reflogs and half-done operations as files, which a reftable would not have.
    as_files = {"GIT_DEFAULT_REF_FORMAT": "files"}
    git(
        town.root,
        "init",
        "--quiet",
        "--bare",
        f"--object-format={hashing}",
        repo,
        extra_env=as_files,
    )
    git(repo, "remote", "add", "--", "origin", url)
    git(repo, "config", "core.logAllRefUpdates", "true")
    if os.path.isabs(url) and is_partial(Path(url)):
        take_present_objects(repo, Path(url), [])
    fetch(repo, "origin")
    return rig


def _target(url: str, listing: str, branches: dict[str, str], wanted: str | None) -> str:
    if not branches:
        raise _no_commits(url)
    head = re.search(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listing)
    usual = [*(head.groups() if head else ()), "main", "master"]
    candidates = [wanted] if wanted else [*usual, *(branches if len(branches) == 1 else ())]
    for name in candidates:
        if name in branches:
            return name
    cause = f"it has no branch '{wanted}'" if wanted else "it has no default branch"
    raise GtError(
        f"cannot add a rig from {url}: {cause}",
        f"Name one with `gt rig add --branch`: {', '.join(list(branches)[:8])}.",
    )


def _write_settings(town: Town, rig: Rig) -> list[str]:
    """Write rig.toml with the detected commands that the town does not set. Return notes."""
    detected = detect_commands(town.repo(rig.name), target_ref(rig.branch))
    given = load_settings(town)
    document = tomlkit.parse(shipped("rig.toml").read_text())
    notes = []
    for label, section, key, chosen, found in (
        ("Set-up", "polecat", "setup_command", given.polecat.setup_command, detected.setup),
        ("Test", "refinery", "test_command", given.refinery.test_command, detected.test),
    ):
        if found and not chosen:
            document[section] = {key: found}
        notes.append(f"{label} command: {chosen or found or 'none found'} ({section}.{key})")
    write_atomically(town.rig_settings_file(rig.name), tomlkit.dumps(document))
    return notes


def _no_commits(url: str) -> GtError:
    return GtError(f"cannot add a rig from {url}: it has no commits", "Make a first commit there.")
