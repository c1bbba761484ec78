"""Names the state of everything that a set-up's result depends on."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gastown._core.system.run import run
from polecat._warm.recipes.recipe import Recipe

_FORMAT = "1"
_MATTERS = re.compile(r"(?i)(PIP|UV|NPM_CONFIG|PNPM_CONFIG)_\w+|NODE_ENV|CC|CXX|(C|CXX|LD)FLAGS")
_PROBE_TIMEOUT = 120


def key_of(recipe: Recipe, worktree: Path, env: Mapping[str, str], slung: Mapping[str, str]) -> str:
    """`env` is the worktree's environment, and `slung` the person's that it was made from."""
    probed = run(["/bin/sh", "-c", recipe.probe], cwd=worktree, env=env, timeout=_PROBE_TIMEOUT)
    variables = sorted(f"{name}={slung[name]}" for name in slung if _MATTERS.fullmatch(name))
    # Only the last two names of a path are changed in a copy, so a town that has moved starts anew.
    facts = [_FORMAT, recipe.command, str(worktree.parents[1]), probed.text, *variables]
    home = Path(slung.get("HOME", "/"))
    for file in _files([*recipe.inputs(worktree), *(home / name for name in recipe.user_files)]):
        with file.open("rb") as content:
            facts += [
                os.path.relpath(file, worktree),
                str(os.access(file, os.X_OK)),
                hashlib.file_digest(content, "sha256").hexdigest(),
            ]
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()[:16]


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    found = {each for path in paths for each in (path, *path.glob("**/*"))}
    # A worktree's or a submodule's `.git` says where its repository is, so no two are alike.
    return (file for file in sorted(found) if file.is_file() and file.name != ".git")
