"""Finds what a removal could not delete, and has set aside."""

from collections.abc import Iterator
from pathlib import Path

from deacon._overview.attention import AttentionItem
from gastown._core.system.removal import command_to_delete, set_aside_in
from gastown._core.town import Town

WHY_LEFT = "It has immutable files or another user's, such as a container's. It holds nothing up."


def leftovers_in(town: Town) -> list[Path]:
    """They are looked for, not recorded, so each is gone from `gt status` once it is deleted."""
    parts = ("", "polecats", "repos", "refinery", "tries", ".warm")
    folders = [town.rig_dir(rig) / part for rig in town.rig_names() for part in parts]
    return [path for folder in (town.root, *folders) for path in set_aside_in(folder)]


def leftover_needs(town: Town) -> Iterator[AttentionItem]:
    for path in leftovers_in(town):
        subject, command = f"{path} could not be deleted", command_to_delete(path)
        yield AttentionItem(f"leftover:{path.name}", "state", "low", subject, WHY_LEFT, command)
