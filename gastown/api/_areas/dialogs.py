"""Answering an agent's permission dialog from outside its terminal."""

from typing import TypedDict

from gastown.api._operation import Operation
from gastown.api._records import DialogInfo


class AnswerResult(TypedDict):
    target: str
    answer: str
    """Either "allow" or "deny"."""
    dialog: DialogInfo


class AnswerDialog(Operation[AnswerResult], allowed="person", action="answer a dialog"):
    """Allow once, or deny, what a polecat asks. It fails if another dialog has taken its place."""

    polecat: str
    allow: bool
    message: str = ""
    dialog: str | None = None
    """Its id. Without one, it is the dialog that the person was last shown."""
    rig: str | None = None


class NoteDialogsShown(Operation[None]):
    """Note which dialogs the person has just been shown. For an agent it does nothing."""

    dialogs: dict[str, str]
    """Each one's id, by its polecat's spawn id."""
