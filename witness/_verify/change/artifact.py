"""The artifact: the change under review, recorded as two git trees so that it cannot alter."""

import difflib
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from gastown._core.console.text import MAX_TEXT_BYTES, decode
from gastown._core.errors import GtError
from gastown._core.system.git import checkout_root, git, resolve_commit, snapshot_tree, try_git
from witness._verify.change.patches import Edits, edits_in

SYMLINK, SUBMODULE = "120000", "160000"


class Entry(NamedTuple):
    mode: str
    object: str
    size: int


@dataclass(frozen=True)
class Change:
    path: str
    old_path: str
    patch: str
    unread: str = ""
    """Why the patch does not show the content: "binary" or "too large"."""

    @cached_property
    def edits(self) -> Edits:
        return edits_in(self.patch)

    @property
    def is_deletion(self) -> bool:
        return "\ndeleted file mode " in self.patch.partition("\n@@")[0]


@dataclass(frozen=True)
class Artifact:
    repo: Path
    base: str
    tree: str
    commit: str | None
    """The commit that `tree` belongs to or sits on."""
    description: str
    _texts: dict[str, str | None] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return list_tree(self.repo, self.tree)

    @cached_property
    def changed(self) -> set[str]:
        return {path for change in self.changes for path in (change.path, change.old_path)}

    @cached_property
    def changes(self) -> list[Change]:
        names = iter(self._diff("--name-status", "-z").decode(errors="surrogateescape").split("\0"))
        pairs = []
        while status := next(names, ""):
            old = next(names)
            pairs.append((next(names) if status[0] == "R" else old, old))
        sections = re.split(r"(?m)^(?=diff --git )", self._diff("-p").decode(errors="replace"))[1:]
        # A file that became a symlink has two sections under the same heading.
        patches = ["".join(same) for _, same in groupby(sections, lambda s: s.partition("\n")[0])]
        return [self._change(*pair, patch) for pair, patch in zip(pairs, patches, strict=True)]

    @cached_property
    def paths(self) -> set[str]:
        """The files that there are, and those that the change removed."""
        return {*self.entries, *self.changed}

    def has(self, path: str) -> bool:
        """Whether there is such a file or folder."""
        return path in self.entries or any(each.startswith(f"{path}/") for each in self.entries)

    def touches(self, path: str) -> bool:
        return path in self.changed or any(each.startswith(f"{path}/") for each in self.changed)

    def text(self, path: str) -> str | None:
        """Read a regular text file, with lines as git counts them. Otherwise return None."""
        return self._text_of(self.entries.get(path))

    def base_text(self, path: str) -> str | None:
        return self._text_of(self.base_entries.get(path))

    @cached_property
    def base_entries(self) -> dict[str, Entry]:
        return list_tree(self.repo, self.base)

    def contents(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Read many files with one git process. Those that git lacks are left out."""
        names = "".join(f"{self.entries[path].object}\n" for path in paths)
        result = try_git(self.repo, "cat-file", "--batch", stdin=names)
        if not result.ok:
            raise GtError(result.stderr)
        output, start = result.stdout, 0
        for path in paths:
            end_of_heading = output.index(b"\n", start)
            is_missing = output[start:end_of_heading].endswith(b" missing")
            start = end_of_heading + 1
            if not is_missing:
                yield path, output[start : start + self.entries[path].size]
                start += self.entries[path].size + 1

    def preload(self, paths: Iterable[str]) -> None:
        """Spare `text` a git process for each of these files."""
        if wanted := [path for path in paths if _may_be_text(self.entries[path])]:
            for path, data in self.contents(wanted):
                self._texts[self.entries[path].object] = _as_text(data)

    def _text_of(self, entry: Entry | None) -> str | None:
        if not entry or not _may_be_text(entry):
            return None
        if entry.object not in self._texts:
            data = _output(self.repo, "cat-file", "blob", entry.object)
            self._texts[entry.object] = _as_text(data)
        return self._texts[entry.object]

    def _diff(self, *how: str) -> bytes:
        # Use `diff-tree`, since `git diff` obeys settings that hide changes or add to them.
        return _output(
            self.repo,
            *("-c", "core.quotePath=false", "-c", f"core.bigFileThreshold={MAX_TEXT_BYTES}"),
            *("diff-tree", "-r", "-M", "--ignore-submodules=none", *how, self.base, self.tree),
        )

    def _change(self, path: str, old_path: str, patch: str) -> Change:
        if not re.search(r"(?m)^Binary files .* differ$", patch):
            return Change(path, old_path, patch)
        # Git calls UTF-16 binary, and also any file that the change's .gitattributes marks so.
        sides = (self.base_entries.get(old_path), self.entries.get(path))
        old, new = (self._text_of(side) if side else "" for side in sides)
        if new is None or (old is None and not new):
            entry = sides[1]
            is_text = entry and b"\0" not in self._start_of(entry)
            return Change(path, old_path, patch, "too large" if is_text else "binary")
        lines = difflib.unified_diff(
            (old or "").splitlines(), new.splitlines(), f"a/{old_path}", f"b/{path}", lineterm=""
        )
        return Change(path, old_path, patch.partition("Binary files ")[0] + "\n".join(lines) + "\n")

    def _start_of(self, entry: Entry) -> bytes:
        if entry.size > 16 * MAX_TEXT_BYTES:
            return b""
        return _output(self.repo, "cat-file", "blob", entry.object)[:8000]


def capture(
    where: Path, base: str, head: str | None, *, staged: bool, index_file: str | None = None
) -> Artifact:
    """Record the change from `base` to the commit `head`, the index or the working tree.

    The working tree includes its new files. `index_file` is the caller's GIT_INDEX_FILE.
    """
    root = checkout_root(where)
    repo = root or where
    if not (root or try_git(repo, "rev-parse", "--git-dir").ok):
        raise GtError(f"cannot verify: {where} is not in a git repository", "Run it in a checkout.")
    commit = resolve_commit(repo, head or "HEAD")
    if head:
        tree, what = _tree_of(repo, head, "--head"), _short(head)
    elif staged:
        tree, what = _staged_tree(repo, index_file), "the staged changes"
    else:
        tree, what = snapshot_tree(repo), "the working tree"
    start = commit if base == (head or "HEAD") else resolve_commit(repo, base)
    if base == "HEAD" and not start:
        empty = git(repo, "hash-object", "-t", "tree", "--stdin", stdin="")
        return Artifact(repo, empty, tree, commit, f"{what}, in a repository with no commit")
    against = _short(base)
    if start and commit and start != commit:
        # Compare with the fork, or this change would seem to undo the base's newer commits.
        fork = try_git(repo, "merge-base", start, commit).text
        if fork and fork not in (start, commit):
            start, against = fork, f"{fork[:10]}, where it left {against}"
    start = start or _tree_of(repo, base, "--base")
    return Artifact(repo, start, tree, commit, f"{what} against {against}")


def list_tree(repo: Path, tree: str) -> dict[str, Entry]:
    entries = {}
    for row in filter(None, git(repo, "ls-tree", "-rlz", "--full-tree", tree).split("\0")):
        facts, _, path = row.partition("\t")
        mode, _, name, size = facts.split()
        entries[path] = Entry(mode, name, int(size) if size.isdigit() else 0)
    return entries


def _may_be_text(entry: Entry) -> bool:
    return entry.mode not in (SYMLINK, SUBMODULE) and entry.size <= MAX_TEXT_BYTES


def _as_text(data: bytes) -> str | None:
    try:
        text = decode(data, "")
    except GtError:
        if b"\0" in data:
            return None
        text = data.decode(errors="replace")
    return text.replace("\r\n", "\n").replace("\r", " ")


def _output(repo: Path, *args: str) -> bytes:
    result = try_git(repo, *args)
    if not result.ok:
        raise GtError(f"cannot read the change in {repo}: {result.stderr}")
    return result.stdout


def _tree_of(repo: Path, revision: str, flag: str) -> str:
    found = try_git(repo, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{tree}}")
    if not found.ok:
        raise GtError(
            f"cannot verify: there is no revision '{revision}' in {repo}",
            f"Give {flag} a branch, a tag or a commit.",
        )
    return found.text


def _staged_tree(repo: Path, index_file: str | None) -> str:
    index = Path(git(repo, "rev-parse", "--path-format=absolute", "--git-path", "index"))
    # In a pre-commit hook, `git commit -a` has staged its files in a temporary index.
    hooks_index = repo / (index_file or index)
    if hooks_index.resolve().parent == index.resolve().parent:
        index = hooks_index
    with tempfile.TemporaryDirectory() as folder:
        if index.exists():
            shutil.copy2(index, f"{folder}/index")
        return git(repo, "write-tree", extra_env={"GIT_INDEX_FILE": f"{folder}/index"})


def _short(revision: str) -> str:
    return revision[:10] if re.fullmatch(r"[0-9a-f]{40,}", revision) else revision
