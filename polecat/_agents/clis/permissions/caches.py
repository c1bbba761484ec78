"""The folders outside a project that its toolchain writes to, such as `~/.cache/uv`."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from shutil import which

from polecat._agents.clis.base import home_folder

# For each program: the variable that moves a folder, where that is otherwise, and the parts of it
# that are caches. The rest of `~/.cargo` or `~/.gradle` holds programs, settings and logins.
_FOLDERS = (
    ("uv", "UV_CACHE_DIR", ".cache/uv", "."),
    ("pip3", "PIP_CACHE_DIR", "", "."),
    ("poetry", "POETRY_CACHE_DIR", "", "."),
    ("pdm", "PDM_CACHE_DIR", "", "."),
    ("pipenv", "WORKON_HOME", ".local/share/virtualenvs", "."),
    ("pixi", "PIXI_CACHE_DIR", "", "."),
    ("pre-commit", "PRE_COMMIT_HOME", ".cache/pre-commit", "."),
    ("npm", "npm_config_cache", ".npm", "."),
    ("yarn", "YARN_CACHE_FOLDER", ".yarn/berry", "."),
    (
        "pnpm",
        "PNPM_HOME",
        "Library/pnpm" if sys.platform == "darwin" else ".local/share/pnpm",
        "store",
    ),
    ("bun", "BUN_INSTALL", ".bun", "install/cache"),
    ("deno", "DENO_DIR", "", "."),
    ("cargo", "CARGO_HOME", ".cargo", "registry git"),
    ("cargo", "CARGO_TARGET_DIR", "", "."),
    ("go", "GOPATH", "go", "pkg"),
    ("go", "GOMODCACHE", "", "."),
    ("go", "GOCACHE", "", "."),
    ("java", "", ".m2", "repository wrapper"),
    ("java", "GRADLE_USER_HOME", ".gradle", "caches daemon native wrapper .tmp"),
    ("sbt", "", ".ivy2", "."),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", "."),
    ("bundle", "BUNDLE_USER_CACHE", ".bundle/cache", "."),
    ("composer", "COMPOSER_CACHE_DIR", ".composer/cache", "."),
    ("mix", "HEX_HOME", ".hex", "packages"),
    ("dart", "PUB_CACHE", ".pub-cache", "hosted git"),
    ("ccache", "CCACHE_DIR", "", "."),
)


def cache_folders(env: Mapping[str, str], work: Path) -> list[Path]:
    """Return the caches, having made those that are missing, which a confined tool cannot do.

    One that holds the home folder or `work` is left out, since it would open far more.
    """
    folders = []
    for folder in dict.fromkeys(_wanted(env)):
        if not (home_folder(env).is_relative_to(folder) or work.is_relative_to(folder)):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                folders.append(folder.resolve())
    return [each for each in folders if not any(above in folders for above in each.parents)]


def _wanted(env: Mapping[str, str]) -> Iterator[Path]:
    def place(variable: str, usual: str) -> Path | None:
        given = Path(env.get(variable, "").partition(":")[0])
        return given if given.is_absolute() else home_folder(env) / usual if usual else None

    places = [(place("XDG_CACHE_HOME", ".cache"), ".")]
    if sys.platform == "darwin":
        places.append((place("", "Library/Caches"), "."))
    for program, variable, usual, parts in _FOLDERS:
        if which(program, path=env.get("PATH", "")):
            places.append((place(variable, usual), parts))
    yield from (top / part for top, parts in places if top for part in parts.split())
