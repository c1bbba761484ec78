"""A private HOME and environment, and the end of every process that was started in it."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil

_GIT_CONFIG = """\
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""
_SETSID = "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"
_AGENT_CLIS = ("claude", "codex", "gemini", "opencode", "copilot", "qwen", "gh")


def private_environment(folder):
    """Nothing of the machine's: no key, login, git settings, tmux server or agent CLI."""
    home = folder / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(_GIT_CONFIG)
    tools = folder / "tools"
    tools.mkdir()
    for name in ("git", "tmux"):
        (tools / name).symlink_to(shutil.which(name))
    if not shutil.which("setsid"):  # macOS has none.
        (tools / "setsid").write_text(f"#!{sys.executable} -S\n{_SETSID}")
        (tools / "setsid").chmod(0o755)
    path = [tools, Path(sys.executable).parent]
    path += [_without_agents(Path(system), folder) for system in ("/usr/bin", "/bin")]
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join(map(str, path)),
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TERM": "xterm",
        "TMUX_TMPDIR": str(home),
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def _without_agents(system, folder):
    if not any((system / name).exists() for name in _AGENT_CLIS):
        return system
    mirror = folder / "-".join(system.parts[1:])
    mirror.mkdir()
    for program in system.iterdir():
        if program.name not in _AGENT_CLIS:
            (mirror / program.name).symlink_to(program)
    return mirror


def processes_of(home):
    """Every process that was started with this HOME, which only its own test has.

    One whose environment is empty, or hidden by macOS, counts if it works in the test's folder.
    """
    found = []
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if env := process.environ():
                if env.get("HOME") == str(home):
                    found.append(process)
            elif Path(process.cwd()).is_relative_to(home.parent):
                found.append(process)
    return found


def end_processes_of(home):
    while found := processes_of(home):
        # Stop them all first, or a daemon would replace each one that is killed.
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for process in found:
                with suppress(psutil.Error):
                    end(process)
