"""The tables. Times are seconds since the epoch, and states are stored as their words."""

import secrets

# No pairs that look alike, and no vowels to spell words with.
_ID_LETTERS = "bcdfghjkmnpqrstvwxz23456789"


def new_id(prefix: str) -> str:
    return f"{prefix}-" + "".join(secrets.choice(_ID_LETTERS) for _ in range(7))
