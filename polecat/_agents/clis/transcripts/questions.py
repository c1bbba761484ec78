"""Whether the words with which an agent ends its turn ask the person something."""

import re

_ENDING = 1200
_NOT_PROSE = re.compile(r"(?s)```.*?```|`[^`\n]*`|https?://\S+|\"[^\"\n]*\"|“[^”\n]*”")
_ASKS = re.compile(
    # The mark ends a line, or a sentence that options or a closing remark follow.
    r"\?(?=[\s*_)]|\Z)|[？؟]"
    r"|\b(?:let me know|please (?:advise|choose|clarify|confirm|decide|pick|provide|share|specify)"
    r"|tell me (?:wh|how|if)\w*|i need (?:you|your|to know)|need a decision"
    r"|(?:awaiting|wait(?:ing)? (?:for|on)) (?:your|an? (?:answer|decision|reply)))\b",
    re.IGNORECASE,
)


def asks_something(message: str) -> bool:
    """It errs towards yes: a wrong yes costs the person a glance, and a wrong no an attempt."""
    return bool(_ASKS.search(_NOT_PROSE.sub("", message[-8 * _ENDING :])[-_ENDING:]))
