"""A sandbox or a test run that comes from the cache is as one that was set up in full."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from gastown._core.rigs.detect_commands import detect_commands
from tests.projects.developer import Developer, shell
from tests.projects.projects import FORBIDDEN, PROJECTS
from tests.projects.sources import developers_machine
from tests.support.repos import commit, git, write
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(1500)

MARKUPSAFE, DEEP_IS = PROJECTS["markupsafe-uv-lfs"], PROJECTS["deep-is-npm-husky"]
# esbuild has an install script, and bufferutil native code.
SCRIPTED = "esbuild@0.21.5 bufferutil@4.0.8"
LOGS_ITS_SCRIPTS = """
    npm pkg set scripts.postinstall='echo postinstall >> scripts.log'
    npm pkg set scripts.prepare='husky && echo prepare >> scripts.log'
    echo scripts.log >> .gitignore
"""
PYTHON = {
    "pip": replace(
        MARKUPSAFE,
        adopt=f"""{MARKUPSAFE.adopt}
            rm uv.lock; sed -i.old 's/^dev = \\[/lint = [/' pyproject.toml; rm pyproject.toml.old
        """,
        install="",
        activate="",
        test=".venv/bin/pytest -q",
    ),
    "uv": replace(MARKUPSAFE, install="", activate="", test=".venv/bin/pytest -q"),
}
NODE = {
    "npm": replace(
        DEEP_IS, adopt=f"{DEEP_IS.adopt}npm i --silent -D {SCRIPTED}{LOGS_ITS_SCRIPTS}", install=""
    ),
    "pnpm": replace(
        DEEP_IS,
        adopt=f"""{DEEP_IS.adopt}
            rm -r package-lock.json node_modules; pnpm add --silent -D {SCRIPTED}{LOGS_ITS_SCRIPTS}
        """,
        install="",
    ),
}
WORKSPACE = {"pnpm-workspace": replace(PROJECTS["shell-quote-pnpm-workspace"], install="")}
CACHETOOLS = {"pip": replace(PROJECTS["cachetools-pip-pre-commit"], install="", activate="")}
LIBRARY = "from setuptools import setup\nsetup(name='lib', version='1', py_modules=['lib'])\n"
# These hold the time of the install, or hashes of files that hold the worktree's path.
DIFFERS = re.compile(r"__pycache__|/RECORD$|uv_cache\.json|\.modules\.yaml|\.package-lock\.json")


def each_of(projects):
    return pytest.mark.parametrize("person", projects.values(), ids=list(projects), indirect=True)


@pytest.fixture
def person(tmp, request):
    os.environ.update(developers_machine(tmp))
    return Developer(tmp, request.param)


def sling(person, *flags, warm=True):
    slung = person.gt("sling", "Work", "--agent", "exec sleep 1000", "--json", *flags)
    assert ("cannot come from the cache" not in slung.err) == warm, slung.err
    return Path(slung.json["clone_path"])


def with_real_paths(file):
    """A command's shim may name its script through a link, so compare the script that it runs."""
    if file.parent.name != ".bin":
        return file.read_bytes()

    def real(found):
        return os.fsencode((file.parent / os.fsdecode(found[1])).resolve(strict=True))

    return re.sub(rb'\$basedir/(\.\./[^"]+)', real, file.read_bytes())


def installed_in(worktree):
    """Each file that the package manager wrote, with the worktree's own path taken out."""
    found = {}
    for path in worktree.rglob("*"):
        name = str(path.relative_to(worktree))
        if re.search(r"(^|/)(\.venv|node_modules)/", name) and not DIFFERS.search(name):
            content = b""
            if path.is_symlink():
                content = os.fsencode(path.readlink())
            elif path.is_file():
                content = with_real_paths(path)
            found[name] = content.replace(os.fsencode(worktree), b"").replace(
                os.fsencode(worktree.name), b""
            )
    return found


@each_of(PYTHON | NODE | WORKSPACE)
def test_a_later_sandbox_has_what_a_fresh_set_up_gives_whatever_an_earlier_agent_did(tmp, person):
    first = sling(person, "--name", "earlier-polecat")
    installed = [first / name for name in installed_in(first)]
    files = [path for path in installed if path.is_file() and not path.is_symlink()]
    # The script of esbuild links two of its own files.
    assert [path for path in files if path.stat().st_nlink > 1 and "esbuild" not in str(path)] == []
    for file in files[::20]:
        with file.open("ab") as edited:
            edited.write(b"An agent's edit")
    (files[0].parent / "planted").touch()
    until(lambda: person.checks("and a spare"), 120, step=1)
    from_spare, copied = (sling(person, "--name", f"polecat-{name}") for name in "ab")

    fresh = tmp / "fresh-worktree"
    git(person.checkout, "worktree", "add", "-q", "--detach", fresh)
    shell(fresh, detect_commands(fresh).setup)
    expected = installed_in(fresh)
    assert not [name for name, content in expected.items() if b"An agent's edit" in content]
    for sandbox in (from_spare, copied):
        found = installed_in(sandbox)
        assert found.keys() == expected.keys()
        assert [name for name in found if found[name] != expected[name]] == []
        assert git(sandbox, "status", "--porcelain") == ""
        shell(sandbox, person.project.test)


@each_of(PYTHON)
def test_the_c_extension_is_built_from_each_commits_own_source(person):
    def escaped_in(sandbox):
        code = "from markupsafe import _speedups as s; print(s._escape_inner('<'), s.__file__)"
        text, file = shell(sandbox, f'cd /; {sandbox}/.venv/bin/python -c "{code}"').split()
        assert Path(file).is_relative_to(sandbox)
        return text

    assert escaped_in(sling(person)) == "&lt;"
    broken = person.hand_out("breaking", person.project.breaking)
    assert (broken["status"], broken["failure"]) == ("failed", "tests")
    shell(person.checkout, f"{person.project.breaking}; git commit -qam 'Change the C'")
    assert escaped_in(sling(person)) == "&xt;"
    assert len(person.checks(" as of ")) == 1


@each_of(NODE)
def test_scripts_run_and_husky_is_installed_in_each_sandbox(person):
    git(person.checkout, "config", "--unset", "core.hooksPath")  # So only the set-up can bring it.
    for sandbox in (sling(person), sling(person)):
        assert (sandbox / "scripts.log").read_text().split() == ["postinstall", "prepare"]
        shell(sandbox, "node_modules/.bin/esbuild --version; node -e 'require(\"bufferutil\")'")
        shell(sandbox, f"echo '{FORBIDDEN}' > note; git add note; ! git commit -qm Note")


@each_of({name: replace(project, test="npm test") for name, project in NODE.items()})
def test_a_request_is_tested_with_the_dependencies_of_its_own_lock_file(person):
    tool = "pnpm" if (person.checkout / "pnpm-lock.yaml").exists() else "npm"
    uses = "echo \"require('is-number')\" > test/number.js"
    undeclared = person.hand_out(
        "undeclared", f"{tool} add is-number@7.0.0; git checkout -- .; {uses}"
    )
    assert person.noted("undeclared.passed") and undeclared["failure"] == "tests"
    assert person.hand_out("declared", f"{tool} add is-number@7.0.0; {uses}")["status"] == "merged"


@each_of(CACHETOOLS)
def test_dependencies_that_setup_py_reads_from_another_file_are_not_stale(person):
    script = "from setuptools import setup\nsetup(install_requires=open('needs').read().split())\n"
    commit(person.checkout, {"setup.py": script, "needs": "six==1.16.0"})
    shell(sling(person), ".venv/bin/python -c 'import six'")
    commit(person.checkout, {"needs": "idna==3.10"})
    sandbox = sling(person, warm=False)
    shell(sandbox, ".venv/bin/python -c 'import idna'; ! .venv/bin/python -c 'import six'")


@each_of(NODE)
def test_a_dependency_that_is_a_copy_of_the_projects_files_is_not_cached(person):
    tool = "pnpm" if (person.checkout / "pnpm-lock.yaml").exists() else "npm"
    own = {"lib/package.json": json.dumps({"name": "lib", "version": "1.0.0"})}
    commit(person.checkout, own | {"lib/index.js": "console.log('one')", ".npmrc": "install-links"})
    shell(person.checkout, f"{tool} add file:lib; git commit -qam 'Use lib'")
    sling(person, warm=False)
    commit(person.checkout, {"lib/index.js": "console.log('two')"})
    assert shell(sling(person, warm=False), "node -e \"require('lib')\"") == "two\n"


def value_in(sandbox):
    return shell(sandbox, ".venv/bin/python -c 'import lib; print(lib.VALUE)'").strip()


@each_of(CACHETOOLS)
def test_a_path_that_an_old_pip_installs_without_a_record_is_not_cached(tmp, person):
    """Before 23.1, as on Debian 12 and Ubuntu 22.04, pip runs `setup.py install`."""
    old = "import ensurepip; assert ensurepip.version() < '23.1'"
    if subprocess.run(["sh", "-c", f'/usr/bin/python3 -c "{old}"'], timeout=60).returncode:
        pytest.skip("the system's Python has no pip that old")
    (tmp / "tools/python3").unlink()
    commit(person.checkout, {"requirements.txt": "libs/lib", "libs/lib/setup.py": LIBRARY})
    for value in "12":
        commit(person.checkout, {"libs/lib/lib.py": f"VALUE = {value}"})
        assert value_in(sling(person, warm=False)) == value


def build_wheel(tmp, value, folder):
    write(tmp / value, {"setup.py": LIBRARY, "lib.py": f"VALUE = {value}"})
    shell(tmp, f"{sys.executable} -m pip wheel -q -w {folder} ./{value}")


@each_of(CACHETOOLS)
def test_a_wheel_that_the_project_keeps_is_not_stale(tmp, person):
    for value in "12":
        build_wheel(tmp, value, person.checkout / "wheels")
        commit(person.checkout, {"requirements.txt": "--find-links wheels\nlib==1"})
        assert value_in(sling(person)) == value


@each_of(CACHETOOLS)
def test_a_dependency_that_the_project_takes_from_a_path_is_not_lost(tmp, person):
    build_wheel(tmp, "1", tmp)
    needs = f"lib @ file://localhost{tmp}/lib-1-py3-none-any.whl"
    commit(
        person.checkout,
        {"setup.py": f"import setuptools as s\ns.setup(install_requires='{needs}')"},
    )
    assert value_in(sling(person, warm=False)) == "1"


@each_of({"npm": replace(DEEP_IS, install="")})
def test_npm_10_leaves_nothing_of_a_workspaces_scripts_in_the_cache(tmp, person):
    """It runs a workspace's `prepare` in spite of `--ignore-scripts`."""
    shell(tmp, "npm install --silent --no-package-lock --prefix old npm@10.9.2")
    (tmp / "tools/npm").unlink()
    (tmp / "tools/npm").symlink_to(tmp / "old/node_modules/.bin/npm")
    member = {"name": "member", "scripts": {"prepare": "cp -R made ../node_modules/.made"}}
    files = {"member/package.json": json.dumps(member), "member/made/a": "", "member/made/b": ""}
    commit(person.checkout, files)
    shell(person.checkout, "npm pkg set 'workspaces[0]=member'; npm i; git commit -qam Member")
    sling(person)
    shell(person.checkout, "git rm -q member/made/b; git commit -qm Less")
    assert os.listdir(sling(person) / "node_modules/.made") == ["a"]


@each_of({"npm": replace(DEEP_IS, install="")})
def test_an_aliased_package_is_built_and_a_fixtures_node_modules_is_left_alone(person):
    shell(person.checkout, "npm i --silent other@npm:esbuild@0.21.5")
    commit(person.checkout, {".gitignore": "/node_modules/", "fixture/node_modules/a/a.js": "Old"})
    sling(person)
    commit(person.checkout, {"fixture/node_modules/a/a.js": "New"})
    sandbox = sling(person)
    assert (sandbox / "fixture/node_modules/a/a.js").read_text() == "New"
    # Its install script puts the native program in place of this script.
    assert not (sandbox / "node_modules/other/bin/esbuild").read_bytes().startswith(b"#!")


@each_of({"npm": replace(DEEP_IS, install="")})
def test_a_workspaces_command_is_made_executable(person):
    member = {"name": "member", "bin": "cli.js"}
    script = "#!/usr/bin/env node\nconsole.log('Ran')"
    commit(person.checkout, {"member/package.json": json.dumps(member), "member/cli.js": script})
    shell(person.checkout, "npm pkg set 'workspaces[0]=member'; npm i; git checkout -- member")
    git(person.checkout, "commit", "-qam", "Member")
    assert shell(sling(person), "node_modules/.bin/member") == "Ran\n"
