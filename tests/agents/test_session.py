"""Twenty ordinary steps on a real project, counted for the dialogs that they open."""

import tarfile
from dataclasses import dataclass

import pytest

from gastown._core.store.session import close_databases
from tests.agents.asked import Approver, without_auto_mode
from tests.agents.homes import ALL_CLIS, INSTALLED, on_all_clis
from tests.agents.steps import Call, Run, Write
from tests.agents.town import Crew
from tests.support.repos import git

SOURCE, TESTS = "more_itertools/more.py", "tests/test_more.py"
COMMIT = """git add -A && git commit -m "$(cat <<'EOF'
Let ilen() use len() on a list or a tuple

Counting them item by item gives the same answer, only slower.
EOF
)\""""
DIALOGS = {cli: [9, 15] for cli in ALL_CLIS} | {"codex": []}
"""The steps that ask, counted from 1. docs/permissions.md has these counts."""


@dataclass
class Tools:
    """Each CLI's own tools for reading and editing a file."""

    crew: Crew

    def read(self, name, first):
        path = str(self.crew.sandbox / name)
        return {
            "claude": Call("Read", {"file_path": path, "offset": first, "limit": 40}),
            "codex": Run(f"nl -ba {name} | sed -n '{first},{first + 40}p'"),
            "gemini": Call(
                "read_file", {"file_path": path, "start_line": first, "end_line": first + 40}
            ),
            "opencode": Call("read", {"filePath": path, "offset": first, "limit": 40}),
            "copilot": Call("view", {"path": path, "view_range": [first, first + 40]}),
            "qwen": Call("read_file", {"file_path": path, "offset": first, "limit": 40}),
        }[self.crew.cli]

    def insert(self, name, added, before):
        path = str(self.crew.sandbox / name)
        after = added + before
        change = {"file_path": path, "old_string": before, "new_string": after}
        lines = "".join(f"+{line}\n" for line in added.splitlines())
        patch = f"*** Begin Patch\n*** Update File: {name}\n@@\n{lines} {before}\n*** End Patch"
        return {
            "claude": Call("Edit", change),
            "codex": Run(f"apply_patch <<'EOF'\n{patch}\nEOF"),
            "gemini": Call("replace", change | {"instruction": "Add these lines."}),
            "opencode": Call("edit", {"filePath": path, "oldString": before, "newString": after}),
            "copilot": Call("edit", {"path": path, "old_str": before, "new_str": after}),
            "qwen": Call("edit", change),
        }[self.crew.cli]


def session(crew):
    """Each step, with something that its result must say."""
    tools, sandbox = Tools(crew), crew.sandbox
    shortcut = "    if type(iterable) in (list, tuple):\n        return len(iterable)\n\n"
    comment = '    # This is the "most beautiful of the fast variants" of this function.'
    case = "        # Tuple\n        self.assertEqual(mi.ilen((1, 2, 3)), 3)\n\n"
    trial = "from more_itertools import ilen\nprint('counted', ilen([0] * 10**6))\n"
    return [
        (Run("git status && git log --oneline -5"), "Start"),
        (Run("ls -la"), "pyproject.toml"),
        (Run('grep -rn "def ilen" --include="*.py" --include="*.pyi" .'), "more.pyi"),
        (Run('find . -name "test_*.py" -not -path "./.git/*" | sort'), "test_recipes.py"),
        (tools.read(SOURCE, 510), "most beautiful"),
        (Run(f"grep -n 'ilen(' {SOURCE} | head -20"), "def ilen"),
        (Run(f"sed -n '/^class IlenTests/,/^class /p' {TESTS}"), "Sanity-checks"),
        (Run("cat tox.ini; grep -A2 '^test:' Makefile 2>/dev/null"), "unittest"),
        (Run('python3 -c "import more_itertools as mi; print(mi.ilen(range(77)))"'), "77"),
        (tools.insert(SOURCE, shortcut, comment), ""),
        (tools.read(TESTS, 625), "IlenTests"),
        (tools.insert(TESTS, case, "        # Iterable with __len__"), ""),
        (Run("python3 -m unittest tests.test_more.IlenTests -v 2>&1 | tail -20"), "Ran 1 test"),
        (Write(sandbox / "try_ilen.py", trial), ""),
        (Run("python3 try_ilen.py && rm try_ilen.py"), "counted 1000000"),
        (Run(f"cd '{sandbox}' && make test 2>&1 | tail -5"), "OK"),
        (Run("git diff --stat && git diff"), "2 files changed"),
        (Run(COMMIT), "2 files changed"),
        (Run("git status --short && git log -1 --stat"), "Let ilen() use"),
        (Run('gt done -m "ilen() now uses len() on lists and tuples. All tests pass."'), None),
    ]


@pytest.fixture
def crew(tmp, cli):
    """Its rig is more-itertools, with the test command that gt detects."""
    (archive,) = (INSTALLED / "project").glob("more_itertools-*.tar.gz")
    with tarfile.open(archive) as tar:
        files = {each.name.partition("/")[2]: tar.extractfile(each).read() for each in tar}
    yield Crew(tmp, cli, files)
    close_databases()


@on_all_clis
def test_twenty_steps_open_only_the_dialogs_that_the_manual_counts(crew, model):
    without_auto_mode(crew)
    slung = Approver(crew, model, lambda: session(crew)).run("Make ilen() faster on lists.")
    crew.until_gone()

    changed = git(crew.origin, "diff", "--name-only", "main", slung.branch)
    assert changed.split() == [SOURCE, TESTS]
    assert list(slung.asked) == DIALOGS[crew.cli], slung.asked
