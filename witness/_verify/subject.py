"""Finds the subject of a verification: the person's turns, and the checkout to compare."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gastown._core.caller import Author, Caller
from gastown._core.console.text import checked
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.git import checkout_root, common_dir
from gastown._core.town import Town, find_town, locate_town
from witness._verify.intent.transcripts import persons_turns, require_not_echoed


@dataclass(frozen=True)
class Subject:
    checkout: Path
    turns: Sequence[str]
    verdicts: Path
    base: str = "HEAD"
    head: str | None = None
    label: str = ""
    settings: Settings | None = None
    """If None, the settings of the caller's folder apply."""
    rig: tuple[Town, str] | None = None
    """The town and the name of the rig that it belongs to."""
    task_id: str | None = None
    agent: str = ""
    """The agent that did the work, which compares unless another is named."""


def find_subject(
    caller: Caller, given: Sequence[str], transcript: str | None, polecat: str | None
) -> Subject:
    """Find what to verify. An agent that names no turns means its own task or conversation."""
    given = [checked(turn, "--turn") for turn in given]
    if not (given or transcript or polecat) and caller.spawn_id:
        polecat = f"{caller.env.get('GT_RIG')}/{caller.env.get('GT_POLECAT')}"
    if polecat:
        from witness._verify.polecat_subject import subject_of_polecat

        subject = subject_of_polecat(find_town(caller), polecat)
        return replace(subject, turns=[*subject.turns, *given])
    checkout = checkout_root(caller.folder)
    if not checkout:
        raise GtError(
            f"cannot verify: {caller.folder} is not in a git checkout",
            "Run it in one, or name a polecat with --polecat.",
        )
    rig = _rig_here(caller)
    verdicts = rig[0].state / "verdicts" if rig else common_dir(checkout) / "gt/verdicts"
    return Subject(checkout, _turns(caller, given, transcript), verdicts, rig=rig)


def verdict_folders(caller: Caller) -> list[Path]:
    """List the folders of verdicts: the repository's, and the town's.

    The town's is left out in a repository that is not one of its rigs.
    """
    checkout = checkout_root(caller.folder)
    rig = _rig_here(caller) if checkout else None
    town = rig and rig[0] if checkout else find_town(caller)
    folders = [common_dir(checkout) / "gt/verdicts"] if checkout else []
    return [*folders, town.state / "verdicts"] if town else folders


def _turns(caller: Caller, given: Sequence[str], transcript: str | None) -> Sequence[str]:
    if not transcript and caller.author is Author.PERSON:
        return given
    from polecat._agents.turns import read_turns, transcript_of_caller

    if transcript:
        return persons_turns(read_turns(caller.folder / os.path.expanduser(transcript)), given)
    conversation = []
    with suppress(GtError):
        own = transcript_of_caller(caller.env)
        conversation = read_turns(own) if own else []
    require_not_echoed(given, conversation)
    return given or persons_turns(conversation)


def _rig_here(caller: Caller) -> tuple[Town, str] | None:
    try:
        town = locate_town(caller)
    except GtError:
        return None
    if not town.exists():
        return None
    from gastown._core.rigs.lookup import rig_here

    rig = rig_here(town)
    return (town, rig.name) if rig else None
