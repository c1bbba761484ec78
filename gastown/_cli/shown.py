"""Tells the town which dialogs a command has printed, since `gt answer` answers only those."""

from collections.abc import Mapping

from gastown._cli.calling import call
from gastown.api._records import DialogInfo


def note_dialogs(by_spawn_id: Mapping[str, DialogInfo | None]) -> None:
    if dialogs := {spawn_id: dialog["id"] for spawn_id, dialog in by_spawn_id.items() if dialog}:
        # Imported here, since most reports have none.
        from gastown.api._areas.dialogs import NoteDialogsShown

        call(NoteDialogsShown(dialogs))
