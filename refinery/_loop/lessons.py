"""What one loop passes to the next: a summary of itself, and lessons that the person confirmed."""

import re
from contextlib import suppress
from pathlib import Path

from gastown._core.console.text import one_line, read_saved
from gastown._core.errors import GtError
from gastown._core.system.files import locked, private_dir, write_atomically
from gastown.api._areas.loops import PROGRESS, LessonOffer
from refinery._loop.definition.parse import Definition
from refinery._loop.measure.metrics import describe
from refinery._loop.milestones import likeness
from refinery._loop.state import State
from refinery._loop.store import Store
from refinery._loop.trees import Trees

_SAME_LESSON = 0.8
_MOST_RECALLED = 30
_NO_LESSON = re.compile(
    r"(?i)\W*(?:n/a|not applicable|one sentence|(?:none|nothing|no (?:\w+ )?lessons?|no)"
    r"(?:\W+(?:new|notable|special|of|note|worth|noting|to|add|report|learn(?:ed|t)?|here|so|far"
    r"|yet|for|from|in|this|time|round|step|particular|needed|really))*)\W*"
)


def write_summary(store: Store, state: State, definition: Definition, trees: Trees) -> None:
    files = trees.changed(state.setup.start, state.head)
    failed = [one_line(each.text, 200) for each in state.journal if each.kind == "discard"]
    lines = [
        f"The last loop here, {state.id}, had the goal: {one_line(definition.goal, 500)}",
        f"Outputs: {one_line(', '.join(files), 1000)}, on {state.setup.branch}",
        f"Results: {state.ending}, {state.kept} kept. {describe(state.previous, state.baseline)}",
        f"Constraints: {state.scope.describe()}. {one_line('; '.join(state.turns[1:]), 1000)}",
        *(f"Discarded: {reason}" for reason in failed[-5:]),
    ]
    write_atomically(store.root / "bridge.md", "".join(f"{line.rstrip()}\n" for line in lines))


def recalled(store: Store) -> str:
    lessons = [*_lessons(_for_all(store)), *_lessons(_for_project(store))]
    lines = [f"- A lesson: {lesson}" for lesson in dict.fromkeys(lessons[-_MOST_RECALLED:])]
    if (store.checkout / PROGRESS).is_file():
        lines.append(f"The project's plan is in {PROGRESS}. gt ticks it, so leave it as it is.")
    return "\n".join([_text(store.root / "bridge.md")[:8000], *lines]).strip()


def says_something(lesson: str) -> bool:
    """Tell a lesson from a worker's way of saying that it has none."""
    return bool(re.search(r"\w\W+\w|[^\W\0-\u024f]{4}", lesson)) and not _NO_LESSON.fullmatch(
        lesson
    )


def offers(store: Store, state: State) -> list[LessonOffer]:
    if state.step != "finished":
        return []
    earlier = _lessons(_confirmed(store))
    return [
        LessonOffer(lesson=lesson, everywhere=_among(lesson, earlier), saved_in=None)
        for lesson in state.lessons[-3:]
        if says_something(lesson) and not _among(lesson, _lessons(_for_all(store)))
    ]


def save_lesson(store: Store, state: State, lesson: str, *, everywhere: bool) -> Path:
    path = _for_all(store) if everywhere else _for_project(store)
    with locked(store.user_folder / "lessons.lock", wait=30, what="the list of lessons"):
        for each in (path, _confirmed(store)):
            private_dir(each.parent)
            write_atomically(each, f"{_text(each).rstrip()}\n- {lesson}\n".lstrip())
    state.lessons.remove(lesson)
    store.save(state)
    return path


def _for_project(store: Store) -> Path:
    return store.root / "lessons.md"


def _for_all(store: Store) -> Path:
    return store.user_folder / "lessons.md"


def _confirmed(store: Store) -> Path:
    """Return the file that lists every project's lessons. It is read to notice one that recurs."""
    return store.user_folder / "lessons-seen.md"


def _among(lesson: str, others: list[str]) -> bool:
    return any(likeness(lesson, other) >= _SAME_LESSON for other in others)


def _lessons(path: Path) -> list[str]:
    return [line[2:].strip() for line in _text(path).splitlines() if line.startswith("- ")]


def _text(path: Path) -> str:
    with suppress(GtError):
        return read_saved(path)
    return ""
