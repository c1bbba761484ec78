"""Splits a set-up command into the parts that have a recipe and the parts that always run."""

import re
from collections.abc import Callable, Sequence

from gastown._core.rigs.detection.python import MAKE_VENV
from polecat._warm.recipes.named import Named
from polecat._warm.recipes.node import Npm, Pnpm
from polecat._warm.recipes.python import Pip, Uv
from polecat._warm.recipes.recipe import Recipe

_PIP = r"\.venv/bin/pip install -q"
_WANTED = r"(?: -r [\w./-]+| -e \.| -e '\.\[[\w,]+\]'| --group \w+| pytest)+"
# Exactly the commands that gt detects. Nothing is known of what any other reads or does.
_DETECTED: tuple[tuple[str, Callable[[str], Recipe | str]], ...] = (
    (rf"{re.escape(MAKE_VENV)}(?: && {_PIP} 'pip>=[\d.]+')? && {_PIP}{_WANTED}", Pip),
    (r"uv sync --frozen(?: --extra \w+| --group \w+| --all-packages)*", Uv),
    (r"npm ci|npm install --no-package-lock", Npm),
    (r"pnpm install --(?:frozen|no)-lockfile", Pnpm),
    (
        r"(?:env -u [\w =-]+ poetry|PDM_\w+=1 pdm|pipenv|pixi|yarn|bun|bundle|composer|cargo|go mod"
        r"|mix|swift package|deno) (?:install|sync|fetch|download|deps\.get|resolve)[\w -]*?",
        str,
    ),
)


def steps_of(command: str, named_inputs: Sequence[str]) -> list[Recipe | str]:
    if named_inputs:
        return [Named(command, named_inputs)]
    steps, rest = [], command
    while rest:
        for pattern, make in _DETECTED:
            if found := re.match(rf"({pattern})(?: && |\Z)", rest):
                steps.append(make(found[1]))
                rest = rest[found.end() :]
                break
        else:
            return [command]
    return steps if any(isinstance(step, Recipe) for step in steps) else [command]
