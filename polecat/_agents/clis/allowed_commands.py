"""The commands that an agent may run without being asked, by their first words."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from polecat._agents.clis.shell_line import as_written, simple_commands

if TYPE_CHECKING:  # A hook imports this before each of Claude's commands.
    from gastown._core.settings.schema import Settings
    from gastown._core.settings.schema.agents import AgentSettings

# Not all of `gt`: an agent has no business with `gt config set` or `gt polecat nuke`.
GT_COMMANDS = (
    "gt done",
    "gt handoff",
    "gt escalate",
    "gt prime",
    "gt hook",
    "gt mail",
)
# Not `push`, which `gt done` does.
_GIT_VERBS = "add commit diff log merge mv rebase restore rm show stash status"
GIT_COMMANDS = tuple(f"git {verb}" for verb in _GIT_VERBS.split())
# Behind `make test` or a script there is one of these, with which an agent runs a single test.
_PYTHONS = ("python", "python3", ".venv/bin/python")
TEST_RUNNERS = (
    "pytest",
    ".venv/bin/pytest",
    *(f"{python} -m {runner}" for python in _PYTHONS for runner in ("pytest", "unittest")),
    *(f"{tool} test" for tool in ("cargo", "go", "npm")),
)

_READERS = "basename cat cd cmp cut diff dirname du echo grep head ls nl pwd realpath stat tail tr"
_GIT_READERS = "blame describe diff log ls-files ls-tree merge-base rev-list rev-parse show status"
READING_COMMANDS = (
    *_READERS.split(),
    "true",
    "wc",
    "which",
    "git branch --show-current",
    *(f"git {verb}" for verb in _GIT_READERS.split()),
)
"""These only read, whatever follows, apart from git's `--output`."""
READING_UNLESS = {
    "find": r"-(?:exec|ok|delete|fprint|fls)",
    "git grep": r"-[a-zA-Z]*O|--op",
    "rg": r"--(?:pre|hostname-bin)",
    "sort": r"-[a-zA-Z]*o|--(?:o|co)",
    "tree": r"-[a-zA-Z]*[oR]",
}
"""These only read, unless an argument starts like this."""
_ADDRESS = r"(?:\+?[0-9]+|\$|/[^/\\[\n]*/)"
PRINTING_LINES = rf"{_ADDRESS}(?:,{_ADDRESS})?p"
"""The one script with which `sed -n` counts as reading. Others can write files and run programs."""

_MOST_FOLDERS = 64
_TEST_RUNNER = re.compile(r"(?:[^=]*/)?(?:(?:py|unit|vi|c)?test|jest|mocha|rspec|phpunit|tox|nox)")
# After these, such a word names a package or an environment, and what follows could be anything.
_TAKES_A_NAME = re.compile(
    r"-[enpw]|--(?:with|from|package|extra|env|name|[\w-]*group)|install|add"
)


def project_commands(settings: Settings) -> tuple[str, ...]:
    """The rig's set-up and test commands in parts. gt runs them on the agent's work anyway."""
    lines = (settings.polecat.setup_command, settings.refinery.test_command)
    parts = [" ".join(_up_to_runner(words)) for line in lines for words in as_written(line)]
    # A CLI may not be able to take such a line apart.
    whole = [line for line in lines if simple_commands(line) is None]
    return tuple(dict.fromkeys([*parts, *whole]))


def allowed_commands(settings: Settings, options: AgentSettings) -> tuple[str, ...]:
    """All that a polecat's agent may run, besides the commands that only read."""
    return (*GT_COMMANDS, *GIT_COMMANDS, *TEST_RUNNERS, *project_commands(settings), *options.allow)


def is_allowed(line: str, commands: Iterable[str], sandbox: Path) -> bool:
    """Whether each command of a shell line, run in `sandbox`, only reads or is in `commands`."""
    plain = {command: plain_words(command) for command in (*commands, *READING_COMMANDS)}
    starts = [words or [command] for command, words in plain.items()]
    parts = simple_commands(line, [command for command, words in plain.items() if not words])
    # A `cd` may fail or be skipped, so a later command may run in any folder met so far.
    top = Path(os.path.realpath(sandbox))
    folders = {top}
    for words in parts or ():
        match words:
            case ["cd", folder] if inside := _inside(folder, folders, top):
                folders |= inside
                continue
            case ["git", "-C", folder, *rest] if _inside(folder, folders, top):
                words = ["git", *rest]
        if words[0] == "cd" or not _is_allowed(words, starts):
            return False
    return bool(parts)


def plain_words(command: str) -> list[str]:
    """The words of a command, or none if it has a variable, a redirection or the like."""
    parts = simple_commands(command) or []
    return parts[0] if len(parts) == 1 else []


def _is_allowed(words: list[str], starts: Sequence[list[str]]) -> bool:
    if words[:2] == ["git", "--no-pager"]:
        words = ["git", *words[2:]]
    added = (words[len(start) :] for start in starts if words[: len(start)] == start)
    return any(not _git_does_more(words, more) for more in added) or _only_reads(words)


def _git_does_more(words: list[str], arguments: list[str]) -> bool:
    """Whether these arguments make git write to any file, or run any command."""
    acting = r"-[a-zA-Z]*x|--ex" if words[1:2] == ["rebase"] else r"--output(?:=|$)"
    return words[0] == "git" and any(re.match(acting, word) for word in arguments)


def _only_reads(words: list[str]) -> bool:
    match words:
        case ["sed", "-n", script, *files] if re.fullmatch(PRINTING_LINES, script):
            return not any(file.startswith("-") for file in files)
        case ["uniq", *flags]:  # It would write to a second file.
            return all(re.fullmatch("-[a-z]+", flag) for flag in flags)
    acting = READING_UNLESS.get(words[0]) or READING_UNLESS.get(" ".join(words[:2]))
    return acting is not None and not any(re.match(acting, word) for word in words)


def _inside(folder: str, starts: set[Path], top: Path) -> set[Path]:
    """Where `folder` leads from each of `starts`, or nothing if it may lead out of `top`."""
    if not folder.isprintable() or re.match(r"[-~]|.*[*?[]", folder) or len(starts) > _MOST_FOLDERS:
        return set()
    ends = {Path(os.path.realpath(start / folder)) for start in starts}
    return ends if all(end.is_relative_to(top) for end in ends) else set()


def _up_to_runner(words: list[str]) -> list[str]:
    """Drop a test runner's arguments, so that the agent may also run one test."""
    for n, (before, word) in enumerate(pairwise(["", *words]), 1):
        is_a_name = _TAKES_A_NAME.fullmatch(before) or (word == "test" and before.startswith("-"))
        if _TEST_RUNNER.fullmatch(word) and not is_a_name:
            return words[:n]
    return words
