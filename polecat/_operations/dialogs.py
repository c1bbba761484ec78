"""Answering an agent's permission dialog from outside its terminal."""

from gastown._core.caller import Caller
from gastown._core.console.text import checked
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Polecat
from gastown._core.town import find_town
from gastown.api._areas.dialogs import AnswerDialog, AnswerResult, NoteDialogsShown
from gastown.api._records import DialogInfo
from polecat._lifecycle.dialogs import note_shown, settle_dialog
from polecat._state.polecats import find_polecat


def answer_dialog(caller: Caller, request: AnswerDialog) -> AnswerResult:
    town, message = find_town(caller), checked(request.message, "the message")
    polecat = find_polecat(town, request.polecat, request.rig)
    settings, _ = last_good_settings(town, polecat.rig)
    dialog = settle_dialog(town, polecat, settings, request.dialog, message, allow=request.allow)
    return AnswerResult(
        target=polecat.address,
        answer="allow" if request.allow else "deny",
        dialog=DialogInfo(id=dialog.id, text=dialog.text),
    )


def note_dialogs_shown(caller: Caller, request: NoteDialogsShown) -> None:
    if not caller.is_person:
        return
    town = find_town(caller)
    with reading(town) as db:
        for spawn_id, dialog_id in request.dialogs.items():
            if polecat := db.get(Polecat, spawn_id):
                note_shown(town, polecat, dialog_id)
