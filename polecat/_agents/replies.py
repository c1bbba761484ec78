"""Finds the JSON in a model's reply, which may have words or a fence around it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from polecat._agents.interface import Tokens

_DECODER = json.JSONDecoder(parse_constant=str)
_OBJECT_START = re.compile(r"""(?im)(?:^[ \t]*|```(?:json)?[ \t]*|: |[.!] (?=\{"))(?=\{)""")
_MOST_TRIES = 50


@dataclass(frozen=True)
class Answer:
    value: object
    tokens: Tokens | None


def json_in(reply: str) -> object:
    """Return the reply as JSON, or else the last object in it. Raise ValueError if it has none."""
    reply = reply.lstrip("\ufeff").strip()
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(reply)
    found, position = [], 0
    for _ in range(_MOST_TRIES):
        if not (start := _OBJECT_START.search(reply, position)):
            break
        try:
            value, position = _DECODER.raw_decode(reply, start.end())
            found.append(value)
        except json.JSONDecodeError as error:
            # An answer that is cut short must not be replaced by an earlier draft or its own parts.
            found, position = [], max(error.pos, start.end() + 1)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
    if not found:
        raise ValueError("it has no JSON")
    return found[-1]
