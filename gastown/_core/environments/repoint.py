"""Re-points an environment or a command from the project's checkouts to one worktree.

Otherwise a test run in that worktree could import the person's files, and pass for their sake.
"""

import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gastown._core.environments import pythons
from gastown._core.environments.checkouts import Checkouts, is_tracked
from gastown._core.environments.paths import replace_paths
from gastown._core.environments.pythons import Python, is_environment
from gastown._core.login import LOGIN_VARIABLES
from gastown._core.system.files import private_dir
from gastown._core.system.removal import remove_tree

# These hold logins and keys, not the project's code, and a worktree has no copy of them.
_KEPT = LOGIN_VARIABLES | {
    *("HOME", "GT_TOWN_ROOT", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "GNUPGHOME"),
    *("GIT_CONFIG_GLOBAL", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "SSH_ASKPASS"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CERT", "GIT_SSL_KEY"),
}
_IMPORT_PATHS = ("PYTHONPATH", "NODE_PATH")
_TEMPORARY = ("TMPDIR", "TMP", "TEMP")
# Wherever these lead, all worktrees would build in one place, and run each other's builds.
_SHARED_OUTPUT = ("UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
# With these, a shell's hook would put the old values back.
_SHELL_HOOK_STATE = re.compile(r"DIRENV_(DIR|FILE|DIFF|WATCHES)|__MISE_\w+|_OLD_VIRTUAL_\w+")
_CONDA_STATE = ("CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_SHLVL", "CONDA_PROMPT_MODIFIER")
_MAKES_VENV = re.compile(r"(?:-m venv|\bvirtualenv|\buv venv)(?: +-\S+)* +([A-Za-z._][\w./-]*)")
# Both tools would link files from their stores, so that one agent's edit reached every worktree.
_COPYING = {
    "uv": {"UV_LINK_MODE": "clone" if sys.platform == "darwin" else "copy"},
    "pnpm": {f"{tool}_config_package_import_method": "clone-or-copy" for tool in ("npm", "pnpm")},
}
# Following the thousands of links that a package manager keeps would slow each spawn.
_MANAGED = re.compile(r"^(/usr)?/s?bin(/|$)|/Cellar/|^/nix/|^/etc/alternatives/")


class Repointer:
    """Re-points for one worktree, which need not exist yet."""

    def __init__(
        self,
        env: Mapping[str, str],
        project: Path,
        worktree: Path,
        store: Path | None,
        *,
        setup: str = "",
        programs: Sequence[str] = (),
    ) -> None:
        """`project` is any repository of the project, and `setup` the worktree's set-up command.

        Stand-ins are made in `store`; with None, they are only named. `programs` must still be
        found, even if they are installed only in the checkout.
        """
        self._env, self._worktree = env, worktree
        self._checkouts = Checkouts(project, env.get("HOME", ""))
        self._store, self._programs = store, programs
        named = _MAKES_VENV.search(setup)
        own = named[1] if named else ".venv" if re.search(r"\buv (sync|venv)\b", setup) else None
        self._own_venv = worktree / own if own else None
        self._tools = _COPYING.keys() & setup.split()
        self._stand_ins: dict[Path, Path | None] = {}
        self.left: set[Path] = set()
        """The checkouts that something has been re-pointed from."""

    def environment(self) -> dict[str, str]:
        result = {}
        for name, value in self._env.items():
            if (moved := self._variable(name, value)) is not None:
                result[name] = moved
        if (conda := self._env.get("CONDA_PREFIX")) and (venv := self._venv_for(Path(conda))):
            result = {name: value for name, value in result.items() if name not in _CONDA_STATE}
            result.setdefault("VIRTUAL_ENV", str(venv))
        if self.left:
            result = {k: v for k, v in result.items() if not _SHELL_HOOK_STATE.fullmatch(k)}
        for tool in self._tools:
            result |= _COPYING[tool]
        return result

    def start_afresh(self) -> None:
        """Forget the stand-ins, with whatever was installed in them."""
        self._stand_ins.clear()
        if self._store:
            remove_tree(self._store)

    def command(self, line: str, *, may_copy: bool = False) -> str:
        """Re-point a command line.

        With `may_copy`, a path stays if the worktree has no such file, as in `cp ~/app/.env .`.
        """

        def move(path: Path) -> Path | None:
            if program := self._in_venv(path):
                return program
            twin = self._twin(path)
            return None if twin and may_copy and not os.path.lexists(twin) else twin

        return replace_paths(line, move, shell_home=self._env.get("HOME", ""))

    def _variable(self, name: str, value: str) -> str | None:
        """Return a variable's value for the worktree, or None to drop it."""
        if name in _KEPT or "/" not in value:
            return value
        if name == "PATH":
            return os.pathsep.join(self._search_path(value.split(os.pathsep)))
        if name == "VIRTUAL_ENV" and (venv := self._venv_for(Path(value))):
            return str(venv)
        if name in _SHARED_OUTPUT and os.path.isabs(value):
            twin = self._twin(Path(value))
            return str(twin) if twin else None
        if name in _IMPORT_PATHS:
            entries = (new for old in value.split(os.pathsep) for new in self._import_path(old))
            value = os.pathsep.join(entries)
        in_home = name.endswith("PATH")
        moved = replace_paths(value, lambda path: self._moved(path, in_home=in_home))
        return None if name in _TEMPORARY and moved != value else moved

    def _import_path(self, entry: str) -> list[str]:
        """Put the worktree before a folder that holds the checkout, or a link into it, by name."""
        if not os.path.isabs(entry) or self._twin(Path(entry)) or not os.path.isdir(entry):
            return [entry]
        held = (*Path(entry).glob("*"), *Path(entry).glob("@*/*"))  # npm's scopes are folders.
        twins = {
            path.relative_to(entry): twin
            for path in held
            if (path.is_symlink() or os.path.lexists(path / ".git"))
            and not _is_installed(Path(os.path.realpath(path)))
            and (twin := self._twin(path))
        }

        def write(folder: Path, _: Path) -> None:
            for name, twin in twins.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).symlink_to(twin)

        links = [str(self._made("imports", repr(sorted(twins.items())), write))] if twins else []
        return [*links, entry]

    def _search_path(self, entries: list[str]) -> list[str]:
        folders = [Path(entry) for entry in entries if os.path.isabs(entry)]
        first = next((each for each in folders if self._python_in(each)), None)
        ahead = self._ahead_of_python(first) if first else {}
        result: list[str] = []
        for entry in entries:
            result += ahead.get(Path(entry), [])
            result += self._entries_for(entry) if os.path.isabs(entry) else [entry]
        return entries if result == entries else list(dict.fromkeys(result))

    def _ahead_of_python(self, folder: Path) -> dict[Path, list[str]]:
        """Return what goes ahead of each folder that has commands of the Python in `folder`.

        Those folders stay, since one such as `~/.local/bin` has other programs too.
        """
        if not (python := self._python_in(folder)):
            return {}
        if is_environment(folder.parent):
            ahead = self._entries_for(str(folder)) if self._stand_in_for(folder.parent) else []
        else:
            ahead = [str(stand_in / "bin")] if (stand_in := self._stand_in(python)) else []
        return dict.fromkeys([folder, *map(Path, python.scripts)], ahead)

    def _entries_for(self, entry: str) -> list[str]:
        """Return what takes the place of one folder of PATH."""
        folder = Path(entry)
        if folder.name == "bin" and (stand_in := self._stand_in_for(folder.parent)):
            own = self._own_venv or self._twin_of_venv(folder.parent)
            return [str(venv / "bin") for venv in (own, stand_in) if venv]
        if not (twin := self._twin(folder)):
            return [*self._commands(self._linked_commands(folder)), entry]
        if self._checkouts.top_of(folder) == self._checkouts.home:  # It has other programs too.
            return [str(twin), entry]
        kept = {name: folder / name for name in self._programs if shutil.which(name, path=folder)}
        return [str(twin), *self._commands(kept)]

    def _linked_commands(self, folder: Path) -> dict[str, Path]:
        """Return the links that lead to a checkout, as `npm link` and `pipx install -e` make."""
        found = {}
        for name, target in _links_in(folder):
            # Asking the Python of every tool would be slow, so only those installed from a path.
            from_path = any(target.parent.parent.glob("lib/*/site-packages/*/direct_url.json"))
            moved = self._moved(target) if from_path else self._twin(target, in_home=False)
            if moved and name not in self._programs:
                found[name] = moved
        return found

    def _commands(self, targets: Mapping[str, Path]) -> list[str]:
        """Return a folder for PATH in which each name runs its target, or none for no names."""

        def write(folder: Path, _: Path) -> None:
            for name, target in targets.items():
                pythons.write_script(folder / name, target)

        return [str(self._made("bin", repr(sorted(targets.items())), write))] if targets else []

    def _moved(self, path: Path, *, in_home: bool = True) -> Path | None:
        """Return what takes the place of a path, or None if it can stay."""
        return self._in_venv(path) or self._twin(path, in_home=in_home)

    def _in_venv(self, path: Path) -> Path | None:
        """Return what takes the place of a Python environment's `bin`, or of a program in it."""
        for folder in (path, path.parent):
            if folder.name == "bin" and (venv := self._venv_for(folder.parent)):
                return venv / path.relative_to(folder.parent)
        return None

    def _twin(self, path: Path, *, in_home: bool = True) -> Path | None:
        """Return the worktree's own path for one that leads into a checkout.

        In a checkout that is the home folder, only tracked paths count, and only `in_home`.
        """
        real = Path(os.path.realpath(path))
        top = self._checkouts.top_of(real)
        if top is None:
            # It may still pass through a checkout, as a link to a shared store does.
            through = self._checkouts.top_of(Path(os.path.normpath(path)))
            is_theirs = through and through not in (self._worktree, self._checkouts.home)
            return real if is_theirs and real != path else None
        if top == self._worktree:
            return None
        if top == self._checkouts.home and not (in_home and is_tracked(top, real)):
            return None
        self.left.add(top)
        return self._worktree / real.relative_to(top)

    def _venv_for(self, prefix: Path) -> Path | None:
        """Return the Python environment to use in place of this one, or None if it can stay."""
        if not (stand_in := self._stand_in_for(prefix)):
            return None
        twin = self._twin_of_venv(prefix)
        return twin if twin and is_environment(twin) else self._own_venv or stand_in

    def _twin_of_venv(self, prefix: Path) -> Path | None:
        """Return where the worktree would have its own, unless that is a link to the person's."""
        twin = self._twin(prefix)
        return twin if twin and twin.resolve().is_relative_to(self._worktree) else None

    def _stand_in_for(self, prefix: Path) -> Path | None:
        if prefix not in self._stand_ins:
            is_ours = prefix.is_relative_to(self._worktree)
            python = is_environment(prefix) and not is_ours and self._python_in(prefix / "bin")
            self._stand_ins[prefix] = self._stand_in(python) if python else None
        return self._stand_ins[prefix]

    def _stand_in(self, python: Python) -> Path | None:
        """Make a stand-in for a Python that is in a checkout or imports from one."""

        def repoint(text: str) -> str:
            # The packages in an environment are borrowed, even if it is inside a checkout.
            return replace_paths(
                text, lambda path: None if _is_installed(path) else self._twin(path)
            )

        def write(folder: Path, final: Path) -> None:
            pythons.write_stand_in(python, folder, to_be_at=final, repoint=repoint, links=links)

        targets = {link.name: Path(os.path.realpath(link)) for link in pythons.links_of(python)}
        twins = {name: self._twin(to) for name, to in targets.items() if not _is_installed(to)}
        links = {name: twin for name, twin in twins.items() if twin}
        points_there = any(repoint(text) != text for _, text in pythons.pointers_of(python))
        if links or points_there or self._twin(Path(python.prefix)):
            return self._made("python", python.executable, write)
        return None

    def _python_in(self, folder: Path) -> Python | None:
        # A version manager's shims choose a Python by the folder that they are run in.
        cwd = self._worktree if folder.name == "shims" and self._worktree.is_dir() else Path("/")
        return pythons.python_in(folder, self._env, cwd)

    def _made(self, kind: str, key: str, write: Callable[[Path, Path], None]) -> Path:
        """Return a folder in the store. The first to ask has it written, whole or not at all."""
        name = f"{kind}-{zlib.crc32(os.fsencode(key)):08x}"
        if self._store is None:
            return Path("/", name)
        final = self._store / name
        if not final.exists():
            draft = Path(tempfile.mkdtemp(dir=private_dir(self._store)))
            try:
                write(draft, final)
                with suppress(OSError):  # Another process was quicker.
                    draft.rename(final)
            finally:
                remove_tree(draft)
        return final


def _links_in(folder: Path) -> list[tuple[str, Path]]:
    """Return the name and the final target of each symlink that the person may have made there."""
    if _MANAGED.search(os.path.realpath(folder)) or is_environment(folder.parent):
        return []
    with suppress(OSError), os.scandir(folder) as entries:
        links = [e for e in entries if e.is_symlink() and not _MANAGED.search(os.readlink(e))]
        return [(link.name, Path(os.path.realpath(link))) for link in links]
    return []


def _is_installed(path: Path) -> bool:
    return any(map(is_environment, path.parents))
