"""Whose words on a forge are instructions. Anyone else's are only text."""

from collections.abc import Collection

from refinery._forge.connect import Connection
from refinery._forge.interface import ForgeError, Trouble

BOT_SUFFIX = "[bot]"


def is_obeyed(connection: Connection, bots: Collection[str], login: str, is_bot: bool) -> bool:
    """The person is obeyed even where they may not write, as when they work from a fork."""
    named = {name.lower().removesuffix(BOT_SUFFIX) for name in bots}
    if is_bot:
        return login.lower().removesuffix(BOT_SUFFIX) in named
    # Gitea's bots are ordinary accounts. On GitHub anyone may register an app's name.
    if connection.location.kind != "github" and login.lower() in named:
        return True
    return _is_the_person(connection, login) or connection.forge.may_write(login)


def _is_the_person(connection: Connection, login: str) -> bool:
    try:
        return login == connection.forge.login()
    except ForgeError as error:
        if error.trouble == Trouble.RIGHTS:  # An app's token is nobody's.
            return False
        raise
