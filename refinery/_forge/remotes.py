"""Tells from a rig's git remotes which forge it is on, and whether it pushes to a fork."""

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

_PUBLIC = {"github.com": "github", "gitlab.com": "gitlab", "codeberg.org": "gitea"}
_KIND_IN_A_NAME = {"github": "github", "gitlab": "gitlab", "gitea": "gitea", "forgejo": "gitea"}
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


@dataclass(frozen=True)
class Location:
    kind: str
    url: str
    repository: str
    """Where pull requests and issues are."""
    head_repository: str
    """Where branches are pushed: the same, or a fork of it."""
    remotes: Remotes

    @property
    def host(self) -> str:
        return host_of(self.url)


@dataclass(frozen=True)
class _Remote:
    server: str
    """Its likely web address, or "" for a folder."""
    path: str
    is_web: bool = False


def host_of(address: str) -> str:
    """Return the host and port of an address that may lack its scheme."""
    host = address.strip().rpartition("://")[2].partition("/")[0].lower()
    return host.removesuffix(":443")


def locate(town: Town, rig: Rig, settings: ForgeSettings, env: Mapping[str, str]) -> Location:
    """Find the rig's forge without asking it anything, or raise `NoForge`."""
    remotes = remotes_of(town, rig, settings, env)
    pushed, base = _parse(remotes.push, env), _parse(remotes.base, env)
    url, setting = settings.url or base.server, "`gt config set forge.{} --rig " + rig.name + "`"
    if not url:
        raise NoForge(
            f"cannot tell the forge of {rig.name}: its remote is a folder",
            f"If it is on one, run {setting.format('url ADDRESS')}.",
        )
    # A server may well take ssh under another name.
    is_certain = base.is_web or host_of(base.server) in _PUBLIC
    if is_certain and urlsplit(base.server).hostname != urlsplit(url).hostname:
        raise NoForge(
            f"forge.url is {url}, but the remote of {rig.name} is on {host_of(base.server)}",
            "Set forge.url only for the rigs that are on that server, with --rig.",
        )
    if not (kind := _PUBLIC.get(host_of(url)) or settings.kind or _kind_of(host_of(url))):
        raise NoForge(
            f"cannot tell what kind of forge {host_of(url)} is",
            f"Run {setting.format('kind KIND')} with github, gitlab or gitea.",
        )
    repository = settings.repository or _repository(base, kind, url)
    return Location(kind, url, repository, _repository(pushed, kind, url), remotes)


def remotes_of(town: Town, rig: Rig, settings: ForgeSettings, env: Mapping[str, str]) -> Remotes:
    """Return the rig's remotes. `upstream` counts only if it is on the same server as `origin`."""
    where = Path(rig.url) if rig.local else town.repo(rig.name)
    origin, push = _url(where, "origin", env), _url(where, "origin", env, "--push")
    if not origin:
        raise NoForge(
            f"{rig.name} is on no forge: {where} has no remote named origin",
            "Add it with `git remote add origin URL`.",
        )
    own = _parse(origin, env)
    if not rig.local and rig.checkout:
        # The rig's clone knows one remote. The person's clone of the same one may know more.
        theirs = _parse(_url(Path(rig.checkout), "origin", env), env)
        if (_name(theirs), theirs.path) == (_name(own), own.path):
            where = Path(rig.checkout)
    upstream = _url(where, "upstream", env)
    other = _parse(upstream, env)
    is_wanted = f"/{other.path}".lower().endswith(f"/{settings.repository}".lower())
    if upstream and _name(other) == _name(own) and (is_wanted or not settings.repository):
        return Remotes(push, upstream)
    return Remotes(push, origin)


def _url(where: Path, remote: str, env: Mapping[str, str], *options: str) -> str:
    found = try_git(where, "remote", "get-url", *options, remote, env=env)
    url = found.text if found.ok else ""
    return str((where / url).resolve()) if url.startswith(".") else url


def _parse(url: str, env: Mapping[str, str]) -> _Remote:
    def tidy(path: str) -> str:
        return path.strip("/").removesuffix(".git")

    if found := _URL.fullmatch(url):
        scheme, host, port, path = found.groups("")
        if scheme.lower() in ("http", "https"):
            return _Remote(f"{scheme}://{host}{port}".lower(), tidy(path), is_web=True)
        return _Remote(f"https://{_behind_alias(host, env)}", tidy(path))
    if found := _SCP.fullmatch(url):
        return _Remote(f"https://{_behind_alias(found[1], env)}", tidy(found[2]))
    return _Remote("", tidy(url))


def _behind_alias(host: str, env: Mapping[str, str]) -> str:
    """Look the host up in ssh's settings, where people with two accounts give it other names."""
    if host.lower() not in _PUBLIC:
        with suppress(NoAnswer):
            settings = run(["ssh", "-G", "--", host], env=env, timeout=10).text
            if found := re.search(r"(?m)^hostname ([\w.-]+)$", settings):
                host = found[1]
    return _SAME_AS.get(host.lower(), host.lower())


def _name(remote: _Remote) -> str | None:
    return urlsplit(remote.server).hostname


def _kind_of(host: str) -> str | None:
    if host.endswith(".ghe.com"):
        return "github"
    return _KIND_IN_A_NAME.get(re.split(r"[.-]", host)[0])


def _repository(remote: _Remote, kind: str, url: str) -> str:
    if kind == "gitlab" and remote.server:  # Only there can groups be nested.
        folder = urlsplit(url).path.strip("/")
        return remote.path.removeprefix(f"{folder}/") if remote.is_web else remote.path
    return "/".join(remote.path.split("/")[-2:])
