"""Makes the client for a rig's forge, with the login that the person already has."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pkgutil import resolve_name

from gastown._core.rigs.lookup import all_rigs
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from refinery._forge.interface import Address, Forge, ForgeError, Trouble
from refinery._forge.records import Head
from refinery._forge.remotes import Location, NoForge, locate
from refinery._forge.tokens import HOST_VARIABLE, token_by_command, usual_token

# By name, so that only the library of the forge in use is imported.
CLIENTS = {
    "github": "refinery._forge.github:GitHub",
    "gitlab": "refinery._forge.gitlab:GitLab",
    "gitea": "refinery._forge.gitea:Gitea",
}


@dataclass(frozen=True)
class Connection:
    forge: Forge
    location: Location

    def head(self, branch: str) -> Head:
        return Head(self.location.head_repository, branch)


def connect(town: Town, rig: Rig, settings: ForgeSettings, env: Mapping[str, str]) -> Connection:
    """Raise `NoForge` if the rig is on none, or a `ForgeError` of `Trouble.LOGIN` with no token.

    It runs a few programs and asks the forge nothing. Keep the result, since a client remembers
    what makes polling cheap, and connect again after `Trouble.LOGIN` or a change of settings.
    """
    place = locate(town, rig, settings, env)
    if settings.token_command:
        _check_one_host(town, rig, settings.token_command, place, env)
        token = token_by_command(settings.token_command, place, env, town.root)
    else:
        token = usual_token(place, env, town.root, is_named=bool(settings.url))
    client: type[Forge] = resolve_name(CLIENTS[place.kind])
    return Connection(client(Address(place.url, place.repository, token)), place)


def _check_one_host(
    town: Town, rig: Rig, command: str, place: Location, env: Mapping[str, str]
) -> None:
    """Refuse a command for the whole town if it cannot be told which host its token is for."""
    shared = last_good_settings(town)[0].forge
    if command != shared.token_command or HOST_VARIABLE in command or shared.url == place.url:
        return
    servers = {place.url, shared.url} - {""}
    for other in all_rigs(town):
        settings = last_good_settings(town, other.name)[0].forge
        if other.name != rig.name and settings.token_command == command:
            with suppress(NoForge):
                servers.add(locate(town, other, settings, env).url)
    if len(servers) > 1:
        raise ForgeError(
            Trouble.LOGIN,
            f"no token for {place.host}: the town's forge.token_command would serve"
            f" {' and '.join(sorted(servers))} alike",
            f"Set it for each rig with --rig, or let it choose by ${HOST_VARIABLE}.",
        )
