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
from polecat._state.requests import requests_of, task_of

_LONGEST_TASK, _LONGEST_TEMPLATE = 20_000, 20_000
_FOLDERS = (".github/", ".gitea/", ".forgejo/", ".gitlab/merge_request_templates/", "docs/", ".")
_TEMPLATE = re.compile(
    r"(?i)(?:.*/)?pull[_-]request[_-]template(?:\.md|\.txt)?|\.gitlab/.*/default\.md"
)
_FRONT_MATTER = re.compile(r"(?s)\A---\n.*?\n---\n")
_HEADING = r"(?im)^#{{1,6}} .*\b(?:{})\b.*\n(?:\s*<!--(?s:.*?)-->)*"
_ABOUT = re.compile(_HEADING.format("summary|description|what|overview|changes"))
_TESTING = re.compile(_HEADING.format("tests?|tested|testing|verification|verified"))
_START, _END = "<!-- gt rewrites from here: {} -->", "<!-- gt rewrites up to here -->"
_OWN_PART = re.compile("(?ms)^" + _START.format(r"(\w+)") + f".*?^{_END}")
_CLOSING = re.compile(
    r"(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
    r"(?=:? +(?:issues? +)?(?:[\w./-]{0,200}[#!]\d|GH-\d|https?://))"
)
_MOST_REWORKS = 5


def describe(town: Town, request: MergeRequest, *, is_followed: bool = False) -> tuple[str, str]:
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
    if task and task.issue_number:  # Or the merge would close whatever the issue's author named.
        asked = _CLOSING.sub(r"\g<0> (quoted)", asked)
    about = f"{asked}\n\n{words}".rstrip()
    tested = _own_part(request, []) if is_followed else _results(request)
    if task and task.issue_number:
        about += f"\n\nCloses #{task.issue_number}"
    return title_of(text) or request.branch, fill_in(_template(repo, onto), about, tested)


def gated(request: MergeRequest) -> str:
    """Name what the gates' results are about."""
    return f"{request.commit[:12]}_{(request.onto or '')[:12]}"


def with_latest_results(town: Town, request: MergeRequest, body: str) -> str | None:
    """Return the description with gt's own part rewritten, or None if that is current or gone."""
    if not (part := _OWN_PART.search(body)) or part[1] == gated(request):
        return None
    with reading(town) as db:
        requests = requests_of(db, request.task_id) if request.task_id else []
    pushed = [each for each in requests if each.pull_request == request.pull_request]
    return body[: part.start()] + _own_part(request, pushed[1:]) + body[part.end() :]


def _own_part(request: MergeRequest, reworks: list[MergeRequest]) -> str:
    parts = [_START.format(gated(request)), _results(request)]
    for rework in reworks[-_MOST_REWORKS:]:
        words = indent(agents_words(rework.summary, most_rows=30), "    ")
        parts += filter(None, [f"Reworked in {rework.commit[:9]}.", words])
    return "\n\n".join([*parts, _END])


def _results(request: MergeRequest) -> str:
    gates = "\n".join(f"- {g['gate']}: {one_line(g['summary'], 300)}" for g in request.gates)
    onto = request.onto[:9] if request.onto else request.target
    return f"The gates ran on {request.commit[:9]}, on top of {onto}:\n\n{gates}"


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
