"""How the person's task and an agent's own words are quoted."""

import re
import textwrap

from gastown._core.console.columns import chopped, columns_of, wrapped
from gastown._core.console.text import printable

_PREAMBLE = re.compile(r"(?s)\A(?:---\n.*?\n---\n)?(?:\s*<!--.*?-->)*")
_MARKUP = re.compile(r"^(?:(?:#{1,6}|[-*+>]|\[[ xX]\]) +)+| +#+$")
_SENTENCE_END = re.compile(r"(?<=\w{3})[.?!] +(?=[A-Z])|。")
_BAR = "  | "
# The second form is the one line that the feed shows.
_QUOTED = re.compile(
    r"(?m)^[ >]*The agent's (?:summary|answer):(?:\r?\n[ >]*\|.*)*|^[ >]*The agent: .*"
)


def title_of(text: str, width: int = 72) -> str:
    """Return a task's first line without its Markdown. Of a long one, the first sentence."""
    lines = _PREAMBLE.sub("", text.lstrip()[:8000].replace("\r\n", "\n")).split("\n")
    worded = (line for line in lines if re.search(r"\w", line) and not line.startswith("```"))
    line = _MARKUP.sub("", " ".join(printable(next(worded, text[:8000])).split()))
    line = re.sub(r"^\*\*([^*]+)\*\*", r"\1", line)
    width = len(chopped(line, width)[0]) if columns_of(line) > width else width
    if len(line) > width and (end := _SENTENCE_END.search(line, 0, width + 2)):
        line = line[: end.start() + 1]
    line = re.sub(r"(?<!\.)[.:]$", "", line) or line
    if len(line) <= width:
        return line
    whole_words = line[:width].rpartition(" ")[0].rstrip(" ,;:")
    return (whole_words if len(whole_words) > width // 2 else line[: width - 1]) + "…"


def agents_words(
    text: str,
    *,
    is_answer: bool = False,
    width: int = 80,
    most_rows: int | None = None,
    rest: str = "",
) -> str:
    """Quote a summary or an answer under a heading, or return "" if there is none.

    Each row starts with a bar, so that nothing in it can pass for what gt itself says. `rest` is
    the command that shows the rows beyond `most_rows`.
    """
    room = max(20, width - len(_BAR))
    rows = [row for line in printable(text).strip().splitlines() for row in _rows_of(line, room)]
    if not rows:
        return ""
    if most_rows is not None and len(rows) > most_rows + 1:
        rows[most_rows:] = [f"… and {len(rows) - most_rows} more lines" + (rest and f": `{rest}`")]
    heading = "The agent's answer:" if is_answer else "The agent's summary:"
    return "\n".join([heading, *(f"{_BAR}{row}".rstrip() for row in rows)])


def _rows_of(line: str, room: int) -> list[str]:
    if line.isascii() or all(columns_of(each) <= 1 for each in set(line)):
        # textwrap keeps the spacing, but counts characters.
        return textwrap.wrap(line, room, break_on_hyphens=False) or [""]
    if columns_of(spaced := line.expandtabs().rstrip()) <= room:
        return [spaced]
    # Even a command is broken, since a row that the terminal wraps would have no bar.
    return [part for row in wrapped(line, room) for part in chopped(row, room)]


def without_agents_words(text: str) -> str:
    """Remove what `agents_words` printed from a text that it was pasted into."""
    return _QUOTED.sub("", text)
