"""What of an issue becomes a task's text."""

import re
from collections.abc import Collection
from functools import cache, partial

from gastown._core.console.text import checked, printable
from refinery._forge.connect import Connection
from refinery._forge.records import Issue
from refinery._forge.trust import is_obeyed

_CODE_OR_HIDDEN = re.compile(
    r"(?ms)(^ {0,3}(```|~~~).*?(?:^ {0,3}\2|\Z)|`[^`\n]+`)|<!--.*?(?:-->|\Z)"
)


def task_text(connection: Connection, issue: Issue, bots: Collection[str]) -> tuple[str, int]:
    """Return the title, the text and the trusted comments, and how many others were left out."""
    trusts = cache(partial(is_obeyed, connection, bots))
    comments = connection.forge.issue_comments(issue.number)
    trusted = [comment for comment in comments if trusts(comment.author, comment.is_bot)]
    said = [f"{c.author} commented:\n\n{text}" for c in trusted if (text := visible(c.text))]
    parts = filter(None, [issue.title.strip(), visible(issue.text), *said])
    text = checked(printable("\n\n".join(parts)), f"issue #{issue.number}")
    return text, len(comments) - len(trusted)


def visible(markdown: str) -> str:
    """Leave out HTML comments. The forge's page hides them, so nobody has vouched for them."""
    return _CODE_OR_HIDDEN.sub(lambda found: found[1] or "", markdown).strip()
