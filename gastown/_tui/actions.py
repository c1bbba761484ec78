"""What the keys do. Each calls the same operation as its command, and says how it went.

A polecat is named by its spawn id, so a key never reaches a later polecat of the same name.
A request is approved or sent back only if it is still as it was shown, and so is a dialog
answered.
"""

from gastown._views.removal import nuke_outcome
from gastown._views.request import approval_outcome
from gastown.api._areas.dialogs import AnswerDialog
from gastown.api._areas.mailbox import MarkMailRead, ReplyToMail
from gastown.api._areas.nudges import NudgePolecat
from gastown.api._areas.queue import ApproveRequest, RejectRequest, RetryRequest, version_of
from gastown.api._areas.removal import NukePolecats
from gastown.api._areas.tasks import CancelTask, RetryTask, Sling, SlingResult
from gastown.api._client import Client
from gastown.api._records import RequestInfo, error_from


def sling(client: Client, rig: str, text: str) -> str:
    return _slung(client.call(Sling(text, rig)))


def retry_task(client: Client, task_id: str, note: str) -> str:
    return _slung(client.call(RetryTask(task_id, note)))


def cancel(client: Client, task_id: str) -> str:
    salvage = client.call(CancelTask(task_id))["salvage"]
    return f"Cancelled {task_id}." + (f" Its unsaved work is in {salvage}." if salvage else "")


def _slung(result: SlingResult) -> str:
    slung = result["slung"]
    if slung["name"]:
        done = f"Slung {slung['issue']} to {slung['rig']}/{slung['name']}."
    else:
        done = f"Queued {slung['issue']}."
    return "\n".join([done, result["landing"], *result["warnings"]])


def nudge(client: Client, spawn_id: str, text: str) -> str:
    nudged = client.call(NudgePolecat(spawn_id, text))
    return f"Nudge to {nudged['target']}: {nudged['result']}."


def answer(client: Client, spawn_id: str, dialog_id: str, message: str, *, allow: bool) -> str:
    done = client.call(AnswerDialog(spawn_id, allow, message, dialog_id))
    return f"{'Allowed' if allow else 'Denied'} for {done['target']}."


def reply(client: Client, mail_id: str, text: str) -> str:
    sent = client.call(ReplyToMail(mail_id, text))
    return f"Replied to {', '.join(sent['to'])}."


def mark_read(client: Client, mail_id: str) -> str:
    client.call(MarkMailRead([mail_id]))
    return f"Marked {mail_id} read."


def approve(client: Client, request: RequestInfo) -> str:
    return approval_outcome(client.call(ApproveRequest(request["id"], version=version_of(request))))


def send_back(client: Client, request: RequestInfo, note: str) -> str:
    client.call(
        RejectRequest(request["id"], message=note, rework=True, version=version_of(request))
    )
    return f"Sent {request['id']} back."


def retry_request(client: Client, request_id: str) -> str:
    client.call(RetryRequest(request_id))
    return f"Queued {request_id} again."


def nuke(client: Client, spawn_id: str) -> str:
    result = client.call(NukePolecats([spawn_id], force=True))
    if result["failures"]:
        raise error_from(*result["failures"])
    return nuke_outcome(result["polecats"][0])
