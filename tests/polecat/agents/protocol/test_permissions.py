"""What a protocol agent may do without a dialog, and what the dialog says."""

import pytest

from polecat._agents.protocol.calls import Call
from polecat._agents.protocol.permissions import needs_no_dialog
from polecat._agents.protocol.plan import Plan, plan_for
from polecat._agents.registry import find_protocol
from tests.polecat.agents.protocol.scripted import settings_with


def run(command, **more):
    return {"kind": "execute", "title": "ls", "rawInput": {"command": command, **more}}


def touch(kind, *paths):
    return {"kind": kind, "locations": [{"path": path} for path in paths]}


@pytest.fixture
def allows(tmp_path):
    (tmp_path / "out").symlink_to(tmp_path.parent)
    settings = settings_with({"it": {"acp": "it", "allow": ["npm run"]}}, test_command="make test")
    plan = plan_for("it", find_protocol("it", settings))
    return lambda fields: needs_no_dialog(Call(fields), plan, tmp_path)


@pytest.mark.parametrize(
    "fields",
    [
        run("git add -A && git commit -m 'a; b' && gt done"),
        run("make test 2>&1 | tail -5"),
        run("npm run lint", workdir="src"),
        run(["grep", "-r", "a; rm b", "."]),
        touch("edit", "src/new.py"),
        touch("move", "a", "b"),
        touch("read", "README.md"),
    ],
)
def test_ordinary_work_needs_no_dialog(allows, fields):
    assert allows(fields)


@pytest.mark.parametrize(
    "fields",
    [
        run("make test && git push"),
        run("gt answer alder --allow"),
        run("ls $(rm a)"),
        run("make test", cwd=".."),
        run(""),
        {"kind": "other", "rawInput": {"command": "ls"}},
        touch("edit"),
        touch("edit", "a", "../b"),
        touch("edit", "out/a"),
        touch("edit", "~/a"),
        touch("edit", "a\0"),
        touch("edit", ".git"),
        touch("delete", "."),
        touch("edit", "a") | {"content": [{"type": "diff", "path": "../b", "newText": ""}]},
        touch("read", "../a"),
        touch("fetch", "a"),
    ],
)
def test_all_else_is_asked_unless_permissions_are_bypassed(allows, fields, tmp_path):
    assert not allows(fields)
    assert needs_no_dialog(Call(fields), Plan("it", [], bypass=True), tmp_path)


def test_a_comparator_is_allowed_nothing(tmp_path):
    assert not needs_no_dialog(
        Call(run("ls")), Plan("it", [], bypass=True, no_tools=True), tmp_path
    )


def test_a_dialog_has_the_exact_command_or_edit():
    assert Call(run("rm a\nrm b", cwd="/x")).description() == "rm a\nrm b\n(in /x)"
    diff = {"type": "diff", "path": "/a", "oldText": "one\ntwo\n", "newText": "one\n2\n"}
    assert Call({"content": [diff]}).description() == "Edit /a\n@@ -1,2 +1,2 @@\n one\n-two\n+2"
    fetch = {"title": "Fetch", "rawInput": {"url": "u"}}
    assert Call(fetch).description() == 'Fetch\n{\n "url": "u"\n}'
