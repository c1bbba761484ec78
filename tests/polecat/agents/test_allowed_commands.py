import pytest
from pydantic import ValidationError

from gastown._core.rigs.detection.python import IN_VENV, MAKE_VENV
from gastown._core.settings.schema import Settings
from gastown._core.settings.schema.agents import AgentSettings
from polecat._agents.clis.allowed_commands import allowed_commands, is_allowed, project_commands


def settings(test="uv run pytest -q", setup=""):
    return Settings(refinery={"test_command": test}, polecat={"setup_command": setup})


def allows(line, sandbox):
    commands = allowed_commands(settings(), AgentSettings(allow="npm run lint, make docs"))
    return is_allowed(line.replace("SANDBOX", str(sandbox)), commands, sandbox)


@pytest.mark.parametrize(
    "line",
    [
        "gt done",
        "cd src && cd app && ls &>/dev/null; git -C lib diff --output-indicator-new=x",
        "git rebase -X theirs main",
        "npm run lint -- --fix",
        "uv run pytest tests/test_a.py::test_b -x 2>&1 | tail -20",
        "cd SANDBOX && git add -A && git commit -m 'Mend a; b > c & $d'",
        "git commit -m \"$(cat <<'EOF'\nAdd `x`\n\nIt's $5 (or so).\nEOF\n)\"",
        "git -C SANDBOX --no-pager log --oneline -5",
        'grep -rn "^def .*:$" src 2>/dev/null | sort | uniq -c',
        "find . -name '*.py' -not -path './.venv/*' | head",
        "sed -n '10,40p' a.py; ls -la\nwc -l *.py",
        "rg -n chunked \\\n  src || true",
    ],
)
def test_a_line_of_allowed_and_reading_commands_is_allowed(line, tmp):
    assert allows(line, tmp)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "git push",
        "gt config set a b",
        "npm run linter",
        "ls && rm a",
        "ls\nrm a",
        "ls & rm a",
        "ls # it's\nrm a # isn't",
        "cat a > b",
        "cat a >/dev/null.txt",
        "echo $(rm a)",
        'echo "`rm a`"',
        'echo "$HOME"',
        "cat <(rm a)",
        'git commit -m "$(cat <<EOF\n$(rm a)\nEOF\n)"',
        "git commit -m \"$(cat <<'EOF'\na\nEOF\nrm a\nEOF\n)\"",
        "PAGER=rm git log",
        "git -c core.pager=rm log",
        "git -C .. restore .",
        "cd .. && git restore .",
        "cd && git restore .",
        "cd ~ && git restore .",
        "find . -delete",
        "find . -del\\\nete",
        "find . -{delete,print}",
        "find . \"$(cat <<'EOF'\n-delete\nEOF\n)\"",
        "find . -del\"$(cat <<'EOF'\nete\nEOF\n)\"",
        "find . \"$(cat <<'EOF'\n-del\nEOF\n)\"ete",
        "ls &>/dev/null rm a",
        "git diff --output=../a",
        "git --no-pager log -p --output ../a",
        "git rebase --exec 'rm a' main",
        "git rebase -ix 'rm a' main",
        "sed -i 1d a",
        "sed -n 1p a -i",
        "sed -n 'w b' a",
        "sort -ro a b",
        "uniq a b",
        "rg --pre rm a",
        "ls 'unclosed",
        pytest.param("ls " + "a" * 200_000, id="too long"),
    ],
)
def test_any_other_line_is_not(line, tmp):
    assert not allows(line, tmp)


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("uv run pytest -q -m 'not slow'", ("uv run pytest",)),
        ("python3 -m unittest discover -s tests", ("python3 -m unittest",)),
        ("uv run --with pytest pytest -q", ("uv run --with pytest pytest",)),
        ("uv run --extra test --frozen pytest -q", ("uv run --extra test --frozen pytest",)),
        ("docker compose run --rm test ./check", ("docker compose run --rm test ./check",)),
        ("env DIR=a/test jest --ci", ("env DIR=a/test jest",)),
        ("pip install pytest flask", ("pip install pytest flask",)),
        ("go vet ./...; go test ./...", ("go vet ./...", "go test")),
        ("sh -c 'make test'", ("sh -c 'make test'",)),
        ("npm ci && cp a $HOME", ("npm ci", "cp a $HOME", "npm ci && cp a $HOME")),
        ("for d in a b; do make -C $d; done", ("for d in a b; do make -C $d; done",)),
    ],
)
def test_the_projects_commands_end_at_the_test_runner(line, commands):
    assert project_commands(settings(line)) == commands


def test_the_projects_own_commands_may_have_any_syntax(tmp):
    setup = f"{MAKE_VENV} && .venv/bin/pip install -q -e '.[dev]'"
    test = f"{IN_VENV}python3 -m pytest"
    commands = project_commands(settings(test, setup))
    assert is_allowed(f"{setup} && {test} tests/test_a.py | tail", commands, tmp)
    assert not is_allowed(f"{test} $(rm a)", commands, tmp)
    assert not is_allowed(f"{IN_VENV}python3 -c 1", commands, tmp)


@pytest.mark.parametrize("entry", ["npm *", "a && b", "Bash(ls)", "''", "it's"])
def test_an_entry_that_is_not_the_start_of_a_command_is_refused(entry):
    with pytest.raises(ValidationError):
        AgentSettings(allow=[entry])


def test_a_later_folder_is_judged_from_the_earlier_one(tmp):
    (tmp / "box/src").mkdir(parents=True)
    (tmp / "box/src/shared").symlink_to(tmp)
    assert not allows("cd src && cd shared && git restore .", tmp / "box")
    assert not allows("cd src && git -C shared restore .", tmp / "box")
