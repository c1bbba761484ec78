"""What people say in GitLab's discussions, and how our own words are kept from being commands."""

import re
from collections.abc import Callable, Sequence

from refinery._forge.gitlab.replies import Discussion, Note, Position, User
from refinery._forge.records import Comment, CommentKind

_QUICK_ACTION = re.compile(r"(?m)^(?=/\w+(?:\s|$))")
_VERDICTS = {
    "approved this merge request": CommentKind.APPROVAL,
    "requested changes": CommentKind.CHANGE_REQUEST,
}
_SAME_REVIEW = 5.0


def as_plain_text(text: str) -> str:
    """Keep GitLab from running a line such as `/merge` in the name of the token's owner."""
    # GitLab drops each carriage return before it looks. A space before the slash is not shown,
    # but might be stripped from the very start.
    text = text.replace("\r", "")
    return _QUICK_ACTION.sub(lambda found: " " if found.start() else "\\", text)


def comments_in(discussions: Sequence[Discussion], is_bot: Callable[[User], bool]) -> list[Comment]:
    """Leave out GitLab's own notes, and internal ones, which an answer would make public."""
    notes = sorted(
        ((note, discussion) for discussion in discussions for note in discussion.notes),
        key=lambda pair: (pair[0].created_at, pair[0].id),
    )
    comments = []
    for place, (note, discussion) in enumerate(notes):
        if note.system or note.confidential:
            continue
        position = discussion.notes[0].position or Position()
        path = position.new_path or position.old_path
        following = notes[place + 1][0] if place + 1 < len(notes) else None
        comments.append(
            Comment(
                id=str(note.id),
                kind=CommentKind.INLINE if path else _kind(note, following),
                author=note.author.username,
                is_bot=is_bot(note.author),
                text=note.body,
                created_at=note.created_at.timestamp(),
                thread=None if discussion.individual_note else discussion.id,
                path=path,
                line=position.new_line or position.old_line,
                is_resolved=bool(note.resolved),
            )
        )
    return comments


def _kind(note: Note, following: Note | None) -> CommentKind:
    """A review's summary is a plain note, and GitLab's note of the verdict comes right after it."""
    if (
        following
        and following.system
        and following.author.id == note.author.id
        and (following.created_at - note.created_at).total_seconds() < _SAME_REVIEW
    ):
        return _VERDICTS.get(following.body, CommentKind.GENERAL)
    return CommentKind.GENERAL


def edited_since(notes: Sequence[Note], moment: float) -> tuple[bool, bool]:
    """Return whether the title, and whether the description, was changed after a moment."""
    since = [note.body for note in notes if note.system and note.created_at.timestamp() >= moment]
    return (
        any(body.removeprefix("<p>").startswith("changed title") for body in since),
        any(body.startswith("changed the description") for body in since),
    )
