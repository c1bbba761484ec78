"""Reads a list of tasks as people write one: a task a line, or a Markdown list."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from polecat._slinging.list_context import ListContext

_SPACES = " \t\r\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
_BOX = r"\[(?P<box>[ xX]?)\](?=\s|$)|(?P<glyph>[☐☑☒])"
_BULLET = r"(?:[-*+–—]|\(?\d{1,3}[.)])(?=\s|$)|[•◦▪‣·]|(?=\[[ xX]?\]\s|[☐☑☒])"
_ITEM = re.compile(rf"(?:{_BULLET})\s*(?:{_BOX})?\s*(?P<text>.*)")
_RULE = re.compile(r"([-=*_])( ?\1){2,}")
_HEADING = re.compile(r"#+(\s.*)?|\*\*[^*]+\*\*:?|<!--.*-->")
_LABEL = re.compile(r"(\S+ ){0,2}\S+(:|\*\*)")
_BOLD_LEVEL, _LABEL_LEVEL = 7, 8
_FENCE = re.compile("```|~~~")
_FENCE_OF_DASHES = re.compile(r"(?i)[`~]+ ?(?:ya?ml|diff|patch)")  # Its dashes are no bullets.
_TITLE = re.compile(r"(?i)(my |the )?(tasks?|to-? ?dos?|backlog)( list)?( for .*)?|.*:")


class Listed(NamedTuple):
    text: str
    context: str = ""
    """The headings and text above it."""


@dataclass
class TaskList:
    tasks: list[Listed] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Lines that might have been meant as tasks, each with its number and the reason."""


@dataclass(frozen=True)
class _Line:
    number: int
    indent: int
    text: str


def parse_tasks(text: str) -> TaskList:
    lines = _without_front_matter([_line(n, raw) for n, raw in enumerate(text.split("\n"), 1)])
    first = next((line for line in lines if line.text), None)
    pairs = zip(lines, [*lines[1:], None], strict=False)
    lines = [_with_hashes(line, after, line is first) for line, after in pairs]
    context = ListContext()
    found = (_from_list if any(map(_item, lines)) else _from_lines)(lines, context)
    found.left_out += [f"line {n} has no task beneath it: {rest}" for n, rest in context.unused()]
    return found


def _line(number: int, raw: str) -> _Line:
    # No-break spaces and colours come with text that was pasted from a page or a terminal.
    raw = re.sub(r"\x1b\[[\d;]*m", "", raw).replace("\u00a0", " ")
    lead = raw.removesuffix(raw.lstrip(_SPACES))
    return _Line(number, len(lead.expandtabs(4)), raw.strip(_SPACES))


def _without_front_matter(lines: list[_Line]) -> list[_Line]:
    texts = [line.text for line in lines]
    if texts[0] == "---" and "---" in texts[1:] and re.match(r"\w+:", texts[1]):
        return lines[texts.index("---", 1) + 1 :]
    return lines


def _with_hashes(line: _Line, after: _Line | None, is_first: bool) -> _Line:
    """Rewrite an underlined heading as `# Heading`. Dashes make one only of the first line."""
    if not (after and line.text) or line.indent or _item(line) or _is_layout(line):
        return line
    is_underlined = re.fullmatch("={3,}|-{3,}" if is_first else "={3,}", after.text)
    return replace(line, text=f"# {line.text}") if is_underlined else line


def _item(line: _Line) -> re.Match[str] | None:
    return None if _RULE.fullmatch(line.text) else _ITEM.fullmatch(line.text)


def _is_layout(line: _Line) -> bool:
    return bool(_RULE.fullmatch(line.text) or _HEADING.fullmatch(line.text))


def _add_to_context(context: ListContext, line: _Line) -> None:
    text = line.text
    if not text.strip("#") or _RULE.fullmatch(text) or re.fullmatch("<!--.*-->", text):
        return
    if hashes := re.match(r"#+(?=\s)", text):
        context.heading(line.number, text, len(hashes[0]))
    elif _LABEL.fullmatch(text):  # Such as "Backend:", which "Frontend:" then takes the place of.
        context.heading(line.number, text, _BOLD_LEVEL if text[0] == "*" else _LABEL_LEVEL)
    else:
        context.text(line.number, " " * line.indent + text)


def _from_lines(lines: list[_Line], context: ListContext) -> TaskList:
    found = TaskList()
    filled = [line for line in lines if line.text and not _is_layout(line)]
    title = filled[0] if len(filled) > 1 and _TITLE.fullmatch(filled[0].text) else None
    for line in lines:
        if not line.text or (_FENCE.match(line.text) and not _FENCE.search(line.text[3:])):
            continue
        if line is title or _is_layout(line):
            _add_to_context(context, line)
        else:
            found.tasks.append(Listed(line.text, context.for_task()))
    return found


def _from_list(lines: list[_Line], context: ListContext) -> TaskList:
    found = TaskList()
    position = 0
    while position < len(lines):
        line = lines[position]
        position += 1
        if item := _item(line):
            more = _continuation(line, lines[position:])
            position += len(more)
            task = Listed(_joined(item["text"], more), context.for_task())
            if (item["box"] or item["glyph"] or "") in ("x", "X", "☑", "☒"):
                found.left_out.append(f"line {line.number} is ticked off: {item['text']}")
            elif task.text:
                found.tasks.append(task)
        elif code := _code_block(lines, position - 1):
            position += len(code) - 1
            for each in code:
                context.text(each.number, " " * each.indent + each.text)
        elif not _FENCE.match(line.text):
            _add_to_context(context, line)
    return found


def _code_block(lines: list[_Line], start: int) -> list[_Line]:
    """Return the fenced block that starts here, unless the fences are around the list itself."""
    if not _FENCE.match(lines[start].text):
        return []
    ends = (end for end in range(start + 1, len(lines)) if _FENCE.match(lines[end].text))
    block = lines[start : next(ends, start - 1) + 1]
    has_items = any(map(_item, block))
    return [] if has_items and not _FENCE_OF_DASHES.fullmatch(lines[start].text) else block


def _continuation(first: _Line, rest: list[_Line]) -> list[_Line]:
    """Return the lines that belong to a list item: those indented under it or wrapped from it."""
    taken, in_code, after_blank = 0, False, False
    for position, line in enumerate(rest, 1):
        if not line.text:
            after_blank = True
            continue
        # One space is more often a slip, or the way that " 9." lines up with "10.".
        nested = line.indent >= first.indent + 2
        stands_alone = after_blank or _item(line) or _is_layout(line) or line.text.endswith(":")
        if not (in_code or nested) and stands_alone:
            break
        if len(_FENCE.findall(line.text)) == 1 and _FENCE.match(line.text):
            # A fence at the margin with no fellow below is the end of one around the whole list.
            if not in_code and not any(_FENCE.match(later.text) for later in rest[position:]):
                break
            in_code = not in_code
        taken, after_blank = position, False
    return rest[:taken]


def _joined(start: str, more: list[_Line]) -> str:
    """Join an item's wrapped lines.

    From its first blank line, sub-item or fence on, keep the breaks.
    """
    while more and more[0].text and not (_item(more[0]) or _FENCE.match(more[0].text)):
        start, more = f"{start} {more[0].text}", more[1:]
    margin = min((line.indent for line in more if line.text), default=0)
    kept = [" " * (line.indent - margin) + line.text if line.text else "" for line in more]
    return "\n".join([start, *kept]).strip()
