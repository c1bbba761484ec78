"""Tells which comments ask for something, and which are gt's own. No model is asked."""

import re

from refinery._forge.records import Comment, CommentKind

_OWN = re.compile(r"\s*<!-- gt reply (\w+) -->")
_NOT_THEIR_WORDS = re.compile(r"(?m)^ *>.*|<!--[^<>]*-->|^/[a-z][\w-]*(?:\s.*)?$|:[\w+-]+:|@[\w-]+")
"""Quotations, hidden notes, commands for other bots, emoji and mentions."""
_ASKING = re.compile(
    r"\?|```|\b(?:please|pls|nits?|but|though|however|except|should|shall|could|would|must|needs?"
    r"|maybe|perhaps|consider|suggest\w*|instead|rather|missing|typo|todo|wrong|broken|breaks"
    r"|fails?|not|\w+n['’]t|once|after|if|unless|let['’]?s|one (?:more|small|last)|minor)\b"
    r"|(?:^|[.,;:!(\n-]|\b(?:just|also|and|now))[ \t]*(?:add|remove|drop|delete|rename|move|use|fix"
    r"|change|update|make|keep|avoid|revert|split|extract|replace|handle|document|test|rebase)\b"
)
_PRAISE = re.compile(
    r"\b(?:lgtm|sgtm|looks? (?:\w+ )?(?:good|great|fine|right)|thanks?|thx|ty|cheers|nice|great"
    r"|good|neat|love|awesome|perfect|excellent|beautiful|brilliant|cool|well done|ship it"
    r"|approv(?:ed?|ing)|merging|ok|okay|makes sense|agreed|fair enough|got it)\b|\+1"
)
_LONGEST_PRAISE = 600


def with_marker(key: str, text: str) -> str:
    """Mark a reply as gt's, since it is posted under the person's own login."""
    return f"<!-- gt reply {key} -->\n\n{text}"


def marker_of(comment: Comment) -> str | None:
    """Only the very start counts, so that a comment which quotes a reply is not taken for one."""
    found = _OWN.match(comment.text)
    return found[1] if found else None


def asks_for_something(comment: Comment) -> bool:
    """When in doubt it does, since an agent can still answer that nothing needs changing."""
    if comment.is_resolved or marker_of(comment):
        return False
    if comment.kind == CommentKind.CHANGE_REQUEST or len(comment.text) > 100 * _LONGEST_PRAISE:
        return bool(comment.text.strip())
    words = _NOT_THEIR_WORDS.sub("", comment.text).lower()
    if len(words) > _LONGEST_PRAISE or _ASKING.search(words):
        return True
    sentences = [each for each in re.split(r"[.!;\n]", words) if re.search(r"\w", each)]
    return comment.kind != CommentKind.APPROVAL and not all(map(_PRAISE.search, sentences))
