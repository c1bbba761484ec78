"""Reads from git's remotes where a rig's pull requests come from, and where they belong."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from gastown._core.errors import GtError, NoAnswer
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import try_git
from gastown._core.system.run import run
from gastown._core.town import Town

PUBLIC_FORGES = {"github.com": "github", "gitlab.com": "gitlab", "codeberg.org": "gitea"}
_SAME_AS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_URL = re.compile(r"([a-z+]+)://(?:[^/]*@)?(\[[^\]]+\]|[^/:]+)(:\d+)?/(.*)", re.IGNORECASE)
_SCP = re.compile(r"(?:[^/@]+@)?(\w[\w.-]*):(?!//)(.*)")


class NoForge(GtError):
    """The rig is on no forge that gt can tell. Asking again will not help, but a setting may."""


@dataclass(frozen=True)
class Remotes:
    """Addresses for git. They may hold a password, so they are never shown."""

    push: str = field(repr=False)
    """Where branches go."""
    base: str = field(repr=False)
    """Where pull requests belong, and their target is fetched from."""
    chosen_for_gh: str = ""
    """Another repository than that, as `[HOST/]OWNER/NAME`, which `gh` was told to use."""


@dataclass(frozen=True)
class Remote:
    server: str
    """Its likely web address, or "" for a folder."""
    path: str
    is_web: bool = False


def remotes_of(town: Town, rig: Rig, settings: ForgeSettings, env: Mapping[str, str]) -> Remotes:
    """Return the rig's remotes. `upstream` counts only if it is on the same server as `origin`."""
    where = Path(rig.url) if rig.local else town.repo(rig.name)
    origin, push = _url(where, "origin", env), _url(where, "origin", env, "--push")
    if not origin:
        raise NoForge(
            f"{rig.name} is on no forge: {where} has no remote named origin",
            "Add it with `git remote add origin URL`.",
        )
    own = parse_remote(origin, env)
    if not rig.local and rig.checkout:
        # The rig's clone knows one remote. The person's clone of the same one may know more.
        theirs = parse_remote(_url(Path(rig.checkout), "origin", env), env)
        if (_name(theirs), theirs.path) == (_name(own), own.path):
            where = Path(rig.checkout)
    default, repository = ("", "") if settings.repository else _default_of_gh(where, env)
    upstream = _url(where, default or "upstream", env)
    other = parse_remote(upstream, env)
    is_wanted = f"/{other.path}".lower().endswith(f"/{settings.repository}".lower())
    if not (upstream and _name(other) == _name(own) and (is_wanted or not settings.repository)):
        upstream, other = origin, own
    is_same = f"/{repository}".lower().removesuffix(".git").endswith(f"/{other.path}".lower())
    may_be_github = settings.kind in ("", "github") and (
        PUBLIC_FORGES.get(_name(own) or "", "github") == "github"
    )
    return Remotes(push, upstream, repository if may_be_github and not is_same else "")


def _default_of_gh(where: Path, env: Mapping[str, str]) -> tuple[str, str]:
    """Return the remote that `gh repo set-default` chose, and the repository that gh would name."""
    listed = try_git(where, "config", "--get-regexp", r"^remote\..*\.gh-resolved$", env=env).text
    found = re.match(r"remote\.(\S+)\.gh-resolved (\S+)", listed)
    remote, value = found.groups() if found else ("", "base")
    return remote, env.get("GH_REPO") or ("" if value == "base" else value)


def _url(where: Path, remote: str, env: Mapping[str, str], *options: str) -> str:
    found = try_git(where, "remote", "get-url", *options, remote, env=env)
    url = found.text if found.ok else ""
    return str((where / url).resolve()) if url.startswith(".") else url


def parse_remote(url: str, env: Mapping[str, str]) -> Remote:
    def tidy(path: str) -> str:
        return path.strip("/").removesuffix(".git")

    if found := _URL.fullmatch(url):
        scheme, host, port, path = found.groups("")
        if scheme.lower() in ("http", "https"):
            return Remote(f"{scheme}://{host}{port}".lower(), tidy(path), is_web=True)
        return Remote(f"https://{_behind_alias(host, env)}", tidy(path))
    if found := _SCP.fullmatch(url):
        return Remote(f"https://{_behind_alias(found[1], env)}", tidy(found[2]))
    return Remote("", tidy(url))


def _behind_alias(host: str, env: Mapping[str, str]) -> str:
    """Look the host up in ssh's settings, where people with two accounts give it other names."""
    if host.lower() not in PUBLIC_FORGES:
        with suppress(NoAnswer):
            settings = run(["ssh", "-G", "--", host], env=env, timeout=10).text
            if found := re.search(r"(?m)^hostname ([\w.-]+)$", settings):
                host = found[1]
    return _SAME_AS.get(host.lower(), host.lower())


def _name(remote: Remote) -> str | None:
    return urlsplit(remote.server).hostname
