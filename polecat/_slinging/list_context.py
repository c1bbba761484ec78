"""Keeps track of the headings and text that stand above each task of a list."""

from dataclasses import dataclass

from gastown._core.errors import GtError

LONGEST_CONTEXT = 20_000


@dataclass
class _Above:
    number: int
    text: str
    level: int
    """That of the heading which it is, or is under."""
    has_tasks: bool = False


class ListContext:
    def __init__(self) -> None:
        self._lines: list[_Above] = []
        self._level = self._size = 0
        self._full_at: int | None = None

    def heading(self, number: int, text: str, level: int) -> None:
        """Begin a section. One that ends with no task, such as "Rules", holds for what follows."""
        if self._full_at:
            return
        self._lines = [each for each in self._lines if each.level < level or not each.has_tasks]
        for each in self._lines:
            each.level = min(each.level, level - 1)
        self._level, self._size = level, sum(len(each.text) for each in self._lines)
        self.text(number, text)

    def text(self, number: int, text: str) -> None:
        if not self._full_at:
            self._lines.append(_Above(number, text, self._level))
            self._size += len(text)
            self._full_at = number if self._size > LONGEST_CONTEXT else None

    def for_task(self) -> str:
        """Return the context of a task at this place."""
        if self._full_at:
            raise GtError(
                f"cannot read the list of tasks: at line {self._full_at}, its headings and text"
                f" pass the limit of {LONGEST_CONTEXT:,} characters above one task",
                "Keep the bulk in a file of the project, and refer to it by its path.",
            )
        parts, last = [], None
        for each in self._lines:
            each.has_tasks = True
            parts += ["\n" if each.number - 1 == last else "\n\n", each.text]
            last = each.number
        return "".join(parts).strip()

    def unused(self) -> list[tuple[int, str]]:
        """Return the lines at the end, which have no task beneath them."""
        return [(each.number, each.text) for each in self._lines if not each.has_tasks]
