"""Reads how the person names an issue: by its number, or by the address of its page."""

import re
from typing import NamedTuple

from gastown._core.console.text import one_line
from gastown._core.errors import GtError
from refinery._forge.remotes import Location

_NUMBER = "([1-9][0-9]{0,8})"
_ADDRESS = re.compile(rf"(?:https?://)?(\S+?)(?:/-)?/(?:issues|work_items)/{_NUMBER}/?(?:[?#]\S*)?")


class Reference(NamedTuple):
    number: int
    repository: str | None
    """Its address without the scheme, if that was given."""


def read_reference(text: str) -> Reference:
    text = text.strip()[:2000]
    if found := re.fullmatch(f"#?{_NUMBER}", text):
        return Reference(int(found[1]), None)
    if found := _ADDRESS.fullmatch(text):
        return Reference(int(found[2]), found[1])
    raise GtError(
        f"cannot read '{one_line(text)}' as an issue", "Give its number, or its page's address."
    )


def check_belongs(reference: Reference, rig: str, place: Location) -> None:
    """An address is only compared and never fetched, so no token goes where it points."""
    own = f"{place.url.partition('://')[2]}/{place.repository}"
    if reference.repository and reference.repository.lower() != own.lower():
        raise GtError(
            f"cannot sling an issue of {one_line(reference.repository)}: {rig} is on {own}",
            "Name that repository's rig with --rig.",
        )
