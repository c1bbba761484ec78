"""Checks that an installed agent CLI is one that gt can start."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.run import run
from polecat._agents.clis import state_files
from polecat._agents.registry import KNOWN, cli_options


class Release(NamedTuple):
    tested: str
    needs: str
    """What an older one must list under `--help`, since gt starts it with these."""


RELEASES = {
    "claude": Release("2.1.358", "--settings --session-id --permission-mode"),
    "codex": Release("0.177.3", "--no-daemon --add-dir"),
    "gemini": Release("0.72.0", "--policy --skip-trust --session-id --approval-mode"),
    "opencode": Release("1.19.5", "acp"),
    "copilot": Release("1.0.102", "--acp"),
    "qwen": Release("0.24.4", "--acp"),
}
_MEMORY = "agent-versions.json"
_TIMEOUT = 30


class Installed(NamedTuple):
    cli: str
    version: str
    """Empty if the program does not say."""

    @property
    def is_older(self) -> bool:
        return bool(self.version) and _numbers(self.version) < _numbers(RELEASES[self.cli].tested)

    @property
    def upgrade(self) -> str:
        return f"Upgrade it with `npm install -g {KNOWN[self.cli]}@latest`."


def check_version(agent: str, settings: Settings, env: Mapping[str, str]) -> Installed | None:
    """Ask an agent's CLI for its version, and raise an error if it is too old to be started."""
    if not (found := _program(agent, settings, env)):
        return None
    cli, program = found
    number = re.search(r"\d+\.\d+\.\d+", _ask(program, "--version", env))
    installed, release = Installed(cli, number[0] if number else ""), RELEASES[cli]
    if installed.is_older and (listed := re.findall(r"[\w-]+", _ask(program, "--help", env))):
        lacking = ", ".join(word for word in release.needs.split() if word not in listed)
        # All six list `--model`. Help without it is a wrapper's own, and so was the version.
        if "--model" not in listed:
            return Installed(cli, "")
        if lacking:
            raise GtError(
                f"cannot use the agent {agent}: {cli} {installed.version} is too old, "
                f"and has no {lacking}",
                f"{installed.upgrade} gt is tested with {release.tested}.",
            )
    return installed


def check_version_once(
    agent: str, settings: Settings, env: Mapping[str, str], folder: Path
) -> None:
    """Like `check_version`, but a program that has passed is not run again until it changes."""
    if not (found := _program(agent, settings, env)):
        return
    cli, program = found
    file = os.stat(program)
    stamp = [os.path.realpath(program), file.st_mtime_ns, file.st_size, *RELEASES[cli]]
    passed = state_files.load(folder, _MEMORY)
    if passed.get(program) != stamp:
        check_version(agent, settings, env)
        with suppress(OSError):
            state_files.save(folder, _MEMORY, passed | {program: stamp})


def _program(agent: str, settings: Settings, env: Mapping[str, str]) -> tuple[str, str] | None:
    options = cli_options(agent, settings)
    if options is None or options.acp or options.cli not in RELEASES:
        return None
    program = shutil.which(options.program, path=env.get("PATH", ""))
    return (options.cli, os.path.abspath(program)) if program else None


def _ask(program: str, flag: str, env: Mapping[str, str]) -> str:
    """A wrapper may not know the flag. That is no reason to refuse it."""
    with suppress(GtError, OSError):
        answer = run([program, flag], cwd=Path("/"), env=env, timeout=_TIMEOUT)
        return f"{answer.text}\n{answer.stderr}".strip() if answer.ok else ""
    return ""


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
