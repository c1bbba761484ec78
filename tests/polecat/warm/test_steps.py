"""Which set-up commands have a recipe."""

import pytest

from gastown._core.rigs.detect_commands import detect_commands
from polecat._warm.recipes.python import Pip
from polecat._warm.recipes.steps import steps_of
from tests.support.repos import make_checkout, write

PACKAGE = '{"dependencies": {"a": "1"}}'
PROJECT = "[project]\nname = 'a'\ndependencies = ['b']\n[project.optional-dependencies]\ndev = []\n"
GROUPS = "[dependency-groups]\ntest = []\n"


def kinds(steps):
    return [step if isinstance(step, str) else step.kind for step in steps]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "a", "requirements/dev.txt": "b"}, ["pip"]),
        ({"pyproject.toml": PROJECT + GROUPS, "conftest.py": "", "test_a.py": ""}, ["pip"]),
        ({"pyproject.toml": f"{PROJECT}{GROUPS}[tool.uv.workspace]\na = 1", "uv.lock": ""}, ["uv"]),
        ({"package.json": PACKAGE}, ["npm"]),
        ({"package.json": PACKAGE, "package-lock.json": ""}, ["npm"]),
        ({"package.json": PACKAGE, "pnpm-lock.yaml": ""}, ["pnpm"]),
        ({"package.json": PACKAGE, "pnpm-workspace.yaml": ""}, ["pnpm"]),
        (
            {"requirements.txt": "", "package.json": PACKAGE, "go.mod": "", "go.sum": ""},
            ["pip", "npm", "go mod download"],
        ),
        ({"pdm.lock": "", "package.json": PACKAGE}, ["PDM_IGNORE_ACTIVE_VENV=1 pdm sync", "npm"]),
    ],
)
def test_each_part_of_a_detected_command_is_known(tmp, files, expected):
    command = detect_commands(make_checkout(tmp / "project", files)).setup
    steps = steps_of(command, ())
    assert kinds(steps) == expected
    assert " && ".join(getattr(step, "command", step) for step in steps) == command


def test_a_tool_without_a_recipe_does_not_keep_another_from_the_cache(tmp):
    files = {"pyproject.toml": PROJECT, "poetry.lock": "", "package.json": PACKAGE}
    assert kinds(steps_of(detect_commands(make_checkout(tmp / "a", files)).setup, ()))[1] == "npm"


@pytest.mark.parametrize(
    "command",
    [
        "make deps",
        "npm ci && npm run build",
        "cd web && npm ci",
        "npm ci; createdb test_$GT_SLOT",
        "npm ci && docker compose up -d",
        "uv sync --frozen --reinstall",
        "bundle install && cargo fetch --locked",
    ],
)
def test_any_other_command_is_run_as_it_is_unless_its_inputs_are_named(command):
    assert steps_of(command, ()) == [command]
    assert kinds(steps_of(command, ["deps.txt"])) == ["set-up"]


def test_the_inputs_of_pip_are_followed_through_its_files(tmp):
    files = {"a.txt": "-r sub/b.txt\n", "sub/b.txt": "--constraint=c.txt\r\n-r ../a.txt\nsome-r x"}
    write(tmp, files | {"sub/c.txt": "x<2", "setup.py": ""})
    inputs = Pip("pip install -q -r a.txt").inputs(tmp)
    assert {str(path.relative_to(tmp)) for path in inputs} == {*files, "sub/c.txt", "setup.py"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("-r b.txt", "sub/b.txt"),
        ("-r 'with space.txt'  # Shared", "sub/with space.txt"),
        ("--constraint \\\r\n  b.txt", "sub/b.txt"),
        ("--find-links wheels", "sub/wheels"),
        ("-f file:vendor", "vendor"),
    ],
)
def test_they_are_found_however_the_file_names_them(tmp, line, named, encoding):
    write(tmp, {"sub/wheels/a.whl": "", "vendor/a.whl": ""})
    (tmp / "sub/a.txt").write_bytes(
        f"{line}\r\nsix # Don't pin\r\n-f {tmp.parent}".encode(encoding)
    )
    inputs = set(Pip("pip install -q -r sub/a.txt").inputs(tmp))
    assert tmp / named in inputs and tmp.parent not in inputs
