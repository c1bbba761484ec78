"""Finds the token that the person already has for one host, and never one for another host."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from gastown._core.environments.tokens import OF_KIND, PUBLIC_GITHUB, USUAL
from gastown._core.system.user_commands import run_command
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.remotes import Location, host_of

HOST_VARIABLE = "GT_FORGE_HOST"
_HOSTS = {
    "github": ("GH_HOST",),
    "gitlab": ("GITLAB_HOST", "GITLAB_URI", "GL_HOST"),
    "gitea": ("GITEA_SERVER_URL", "GITEA_HOST"),
}
_LOG_IN = {"github": "gh auth login", "gitlab": "glab auth login", "gitea": "tea login add"}
_ALL = USUAL | {"OAUTH_TOKEN"}
_TOKEN = re.compile(r"[!-~]{1,4096}")
_TIMEOUT = 30.0


def token_by_command(command: str, place: Location, env: Mapping[str, str], folder: Path) -> str:
    env = {**env, HOST_VARIABLE: place.host}
    outcome = run_command(command, cwd=folder, env=env, timeout=_TIMEOUT, separate_errors=True)
    # Password managers print the secret first, and notes below it.
    token = outcome.output.lstrip("\ufeff").strip().partition("\n")[0].strip()
    if outcome.ok and _TOKEN.fullmatch(token):
        return token
    # What it printed is left out, since the token may be in it.
    failure = "gave no answer" if outcome.timed_out else f"ended with status {outcome.code}"
    raise ForgeError(
        Trouble.LOGIN,
        f"no token for {place.host}: forge.token_command "
        + ("printed none" if outcome.ok else failure),
        "Run it by hand. It must print the token without asking anything.",
    )


def usual_token(place: Location, env: Mapping[str, str], folder: Path, *, is_named: bool) -> str:
    """Take it from a variable or the forge's CLI. `is_named` says that forge.url is set."""
    values = (env.get(name, "").strip() for name in _variables(place, env, is_named))
    token = next(filter(None, values), "") or _from_cli(place, env, folder)
    if _TOKEN.fullmatch(token):
        return token
    variables = f"{OF_KIND[place.kind][0]} with {_HOSTS[place.kind][0]}={place.host}"
    raise ForgeError(
        Trouble.LOGIN,
        f"no token for {place.host}",
        f"Run `{_LOG_IN[place.kind]}`, set forge.token_command, or export"
        f" {next(iter(_variables(place, env, is_named)), variables)}.",
    )


def _variables(place: Location, env: Mapping[str, str], is_named: bool) -> tuple[str, ...]:
    """Return the variables whose token is meant for this host."""
    meant = next((host_of(env[name]) for name in _HOSTS[place.kind] if env.get(name)), None)
    if place.host == "github.com" or (place.host == meant and meant.endswith(".ghe.com")):
        return PUBLIC_GITHUB
    if meant is None and place.kind == "gitlab":
        meant = "gitlab.com"
    return OF_KIND[place.kind] if meant == place.host or (meant is None and is_named) else ()


def _from_cli(place: Location, env: Mapping[str, str], folder: Path) -> str:
    command = {
        "github": ["gh", "auth", "token", f"--hostname={place.host}"],
        "gitlab": ["glab", "auth", "git-credential", "get"],
        "gitea": ["tea", "login", "helper", "get"],
    }[place.kind]
    if not shutil.which(command[0], path=env.get("PATH")):
        return ""
    outcome = run_command(
        command,
        cwd=folder,
        # Each of them would answer with a variable's token, whatever host it is asked about.
        env={name: value for name, value in env.items() if name not in _ALL},
        stdin=f"protocol={place.url.partition(':')[0]}\nhost={place.host}\n\n",
        timeout=_TIMEOUT,
        separate_errors=True,
    )
    pattern = r"(\S+)" if place.kind == "github" else r"(?m)^password=(\S+)"
    found = re.search(pattern, outcome.output)
    return found[1] if outcome.ok and found else ""
