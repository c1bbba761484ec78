"""Keeps a forge's token from agents, and from the commands that run what they wrote.

Only git and the forge's client get it, so that it turns up in no log or record either.
"""

import re
from collections.abc import Mapping

from gastown._core.settings.schema import Settings

PUBLIC_GITHUB = ("GH_TOKEN", "GITHUB_TOKEN")
OF_KIND = {
    "github": ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    "gitlab": ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"),
    "gitea": ("GITEA_TOKEN", "GITEA_SERVER_TOKEN", "FORGEJO_TOKEN"),
}
USUAL = frozenset(PUBLIC_GITHUB).union(*OF_KIND.values())
_SECRET = re.compile(r"(?i)token|secret|passw|(^|_)(pat|key)($|_)")


def withheld_tokens(env: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """Return the variables to withhold. Where gt has no use for a forge, there are none."""
    forge, refinery = settings.forge, settings.refinery
    opens_pulls = refinery.effective_mode == "pr" and not refinery.pr_command
    if not (opens_pulls or forge.label or forge.kind or forge.url or forge.token_command):
        return {}
    named = filter(_SECRET.search, re.findall(r"\w+", forge.token_command))
    names = USUAL.union(named).difference(forge.share_tokens)
    return {name: value for name, value in env.items() if name in names}


def without_tokens(env: Mapping[str, str], settings: Settings) -> dict[str, str]:
    withheld = withheld_tokens(env, settings)
    return {name: value for name, value in env.items() if name not in withheld}
