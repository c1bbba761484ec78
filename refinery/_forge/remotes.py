"""Tells from a rig's git remotes which forge it is on, and whether it pushes to a fork."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from gastown._core.rigs.remotes import (
    PUBLIC_FORGES,
    NoForge,
    Remote,
    Remotes,
    parse_remote,
    remotes_of,
)
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town

__all__ = ["Location", "NoForge", "host_of", "locate"]

_KIND_IN_A_NAME = {"github": "github", "gitlab": "gitlab", "gitea": "gitea", "forgejo": "gitea"}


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


def host_of(address: str) -> str:
    """Return the host and port of an address that may lack its scheme."""
    host = address.strip().rpartition("://")[2].partition("/")[0].lower()
    return host.removesuffix(":443")


def locate(town: Town, rig: Rig, settings: ForgeSettings, env: Mapping[str, str]) -> Location:
    """Find the rig's forge without asking it anything, or raise `NoForge`."""
    remotes = remotes_of(town, rig, settings, env)
    pushed, base = parse_remote(remotes.push, env), parse_remote(remotes.base, env)
    url, setting = settings.url or base.server, "`gt config set forge.{} --rig " + rig.name + "`"
    if not url:
        raise NoForge(
            f"cannot tell the forge of {rig.name}: its remote is a folder",
            f"If it is on one, run {setting.format('url ADDRESS')}.",
        )
    # A server may well take ssh under another name.
    is_certain = base.is_web or host_of(base.server) in PUBLIC_FORGES
    if is_certain and urlsplit(base.server).hostname != urlsplit(url).hostname:
        raise NoForge(
            f"forge.url is {url}, but the remote of {rig.name} is on {host_of(base.server)}",
            "Set forge.url only for the rigs that are on that server, with --rig.",
        )
    if not (kind := PUBLIC_FORGES.get(host_of(url)) or settings.kind or _kind_of(host_of(url))):
        raise NoForge(
            f"cannot tell what kind of forge {host_of(url)} is",
            f"Run {setting.format('kind KIND')} with github, gitlab or gitea.",
        )
    repository = settings.repository or _repository(base, kind, url)
    return Location(kind, url, repository, _repository(pushed, kind, url), remotes)


def _kind_of(host: str) -> str | None:
    if host.endswith(".ghe.com"):
        return "github"
    return _KIND_IN_A_NAME.get(re.split(r"[.-]", host)[0])


def _repository(remote: Remote, kind: str, url: str) -> str:
    if kind == "gitlab" and remote.server:  # Only there can groups be nested.
        folder = urlsplit(url).path.strip("/")
        return remote.path.removeprefix(f"{folder}/") if remote.is_web else remote.path
    return "/".join(remote.path.split("/")[-2:])
