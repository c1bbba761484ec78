"""The messages of merge and squash commits.

The agent's summary is no part of them: nothing has checked it, and history cannot be corrected.
"""

import re

from gastown._core.console.quoting import title_of
from gastown._core.store.session import reading
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.town import Town
from polecat._guard.rules import judge_content
from polecat._guard.scan import MESSAGE
from polecat._state.requests import task_of

_START_OF_TASK = 8000


def title_for(town: Town, request: MergeRequest) -> str:
    """Return the title of the request's task, or "" if it has none that is safe to publish."""
    with reading(town) as db:
        task = task_of(db, request)
    return public_title(task.text) if task else ""


def public_title(text: str, width: int = 72) -> str:
    """Return "" for a text with a key, which the guard would miss once the title has cut it."""
    start = text.lstrip()[:_START_OF_TASK]
    has_key = any(found.kind == "key" for found in judge_content(MESSAGE, start.encode()))
    return "" if has_key else title_of(start, width)


def commit_message(request: MergeRequest, title: str, body: str) -> str:
    message = body if body.partition("\n")[0] == title else f"{title}\n\n{body}".strip()
    # Git knows trailers, such as a sign-off, only in the last paragraph.
    gap = "\n" if re.search(r"(?i)\n[\w-]+-(?:by|id): .*\Z", message) else "\n\n"
    return f"{message}{gap}Task: {request.task_id}" if request.task_id else message
