"""Writes a pull request's title and description, within the repository's template if it has one."""

import json
import re
from pathlib import Path
from textwrap import indent

from gastown._core.console.quoting import agents_words, title_of
from gastown._core.console.text import one_line, printable, storable
from gastown._core.rigs.repo import target_ref
from gastown._core.store.session import reading
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.git import git, try_git
from gastown._core.town import Town
from polecat._state.requests import task_of

_LONGEST_TASK, _LONGEST_TEMPLATE = 20_000, 20_000
_FOLDERS = (".github/", ".gitea/", ".forgejo/", ".gitlab/merge_request_templates/", "docs/", ".")
_TEMPLATE = re.compile(
    r"(?i)(?:.*/)?pull[_-]request[_-]template(?:\.md|\.txt)?|\.gitlab/.*/default\.md"
)
_FRONT_MATTER = re.compile(r"(?s)\A---\n.*?\n---\n")
_HEADING = r"(?im)^#{{1,6}} .*\b(?:{})\b.*\n(?:\s*<!--(?s:.*?)-->)*"
_ABOUT = re.compile(_HEADING.format("summary|description|what|overview|changes"))
_TESTING = re.compile(_HEADING.format("tests?|tested|testing|verification|verified"))


def describe(town: Town, request: MergeRequest) -> tuple[str, str]:
    repo, onto = town.repo(request.rig), request.onto or target_ref(request.target)
    with reading(town) as db:
        task = task_of(db, request)
    log = ("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%s")
    text = task.text if task else git(repo, *log, f"{onto}..{request.commit}")
    text = printable(storable(text.strip()[:_LONGEST_TASK]))
    # On GitLab a line that starts with a slash is a command, unless it is quoted.
    asked = indent(text, "> ", lambda line: True)
    # As a block of code, so that it mentions nobody and closes no issue.
    words = indent(agents_words(request.summary, most_rows=200), "    ")
    gates = "\n".join(f"- {g['gate']}: {one_line(g['summary'], 300)}" for g in request.gates)
    about, tested = f"{asked}\n\n{words}".rstrip(), f"On top of {onto[:9]}:\n\n{gates}"
    if task and task.issue_number:
        about += f"\n\nCloses #{task.issue_number}"
    return title_of(text) or request.branch, fill_in(_template(repo, onto), about, tested)


def fill_in(template: str, about: str, tested: str) -> str:
    """Put each part under the heading that is meant for it, or else on top. No box is ticked."""
    template = _FRONT_MATTER.sub("", template).strip() + "\n"
    about_at = found.end() if (found := _ABOUT.search(template)) else 0
    tested_at = found.end() if (found := _TESTING.search(template)) else about_at
    # The later one goes in first, which leaves the other's place as it is.
    for at, _, part in sorted([(about_at, 0, about), (tested_at, 1, tested)], reverse=True):
        before, after = template[:at], template[at:].lstrip("\n")
        template = before + "\n" * (2 - before.endswith("\n")) + f"{part}\n\n{after}"
    return template.strip("\n") + "\n"


def _template(repo: Path, commit: str) -> str:
    """Read it from the target, so that a request cannot bring its own."""
    names = try_git(repo, "ls-tree", "-z", "--name-only", commit, "--", *_FOLDERS).text.split("\0")
    if not (name := next(filter(_TEMPLATE.fullmatch, names), None)):
        return ""
    saved = try_git(repo, "cat-file", "blob", f"{commit}:{name}").stdout[:_LONGEST_TEMPLATE]
    return printable(saved.decode(json.detect_encoding(saved), "replace").lstrip("\ufeff"))
