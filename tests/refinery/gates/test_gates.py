import json
import os
import shlex

import pytest

from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.processes import identify
from refinery._gates.gates import as_checks, command_gate, guard_gate, run_gates, verify_gate
from refinery._gates.patterns import matches
from refinery._gates.results import GateResult
from tests.support.repos import commit, git, make_checkout
from witness._verify.verify import Request

TURN = "Set the limit to 5, only in settings.py"


@pytest.fixture
def repo(tmp):
    return make_checkout(tmp / "repo", {"a.py": "\n" * 9 + "limit = 1\n"})


@pytest.fixture
def ask(tmp, repo):
    """Verify the last commit with a comparator that finds this kind of fault, if any."""

    def ask(check=None, *, turns=(TURN,), command=None, checks_run=(), cites=None, **options):
        finding = {
            "check": check,
            "description": "Wrong limit",
            "turn": 1,
            "quote": "only in settings.py",
        }
        evidence = [cites or {"changed": "a.py"}]
        reply = {"findings": [finding | {"evidence": evidence}] if check else []}
        request = Request(
            repo,
            turns,
            base="HEAD~",
            head="HEAD",
            env=os.environ,
            checks=[],
            checks_run=checks_run,
            comparator_command=command
            or f"echo >> {tmp}/calls; echo {shlex.quote(json.dumps(reply))}",
        )
        options = {"mode": "required", "memory_dir": tmp / "memory", **options}
        return verify_gate(request, Settings(), tmp / "verdicts", **options)

    commit(repo, {"a.py": "\n" * 9 + "limit = 5\n"})
    ask.calls = lambda: len((tmp / "calls").read_text()) if (tmp / "calls").exists() else 0
    return ask


def test_the_first_gate_that_stops_a_change_spares_the_rest(repo):
    commit(repo, {".env": "PASSWORD=hunter2\n"})
    results = run_gates(
        lambda: guard_gate(repo, "HEAD~", "HEAD", Settings()),
        lambda: command_gate(repo, "touch ran", timeout=60),
    )
    assert [(each.gate, each.status) for each in results] == [("guard", "failed")]
    assert ".env" in results[0].summary
    assert not (repo / "ran").exists()
    assert GateResult.from_json(json.loads(json.dumps(results[0].as_json()))) == results[0]


def test_settings_can_allow_a_path(repo):
    commit(repo, {".env": "PASSWORD=hunter2\n"})
    settings = Settings.model_validate({"refinery": {"guard_allow": [".env"]}})
    assert guard_gate(repo, "HEAD~", "HEAD", settings).status == "passed"


def test_no_test_command_is_untested_not_passed(repo):
    result = command_gate(repo, "", timeout=1)
    assert (result.status, result.stops, as_checks(result)) == ("unchecked", False, [])


def test_a_failing_test_keeps_its_output(tmp, repo):
    result = command_gate(repo, "echo 1 failed; exit 3", timeout=60, log=tmp / "logs" / "test")
    assert (result.status, result.data["exit_code"], result.detail) == ("failed", 3, "1 failed")
    assert (tmp / "logs" / "test").read_text() == "1 failed\n"


def test_a_hung_test_fails_even_if_it_then_exits_0(repo):
    result = command_gate(repo, "trap 'exit 0' TERM; sleep 600 & wait", timeout=0.5)
    assert result.status == "failed"
    assert result.data["timed_out"]
    assert as_checks(result)[0].exit_code != 0


def test_nothing_that_a_test_started_survives(repo):
    result = command_gate(repo, "sleep 600 & echo $!", timeout=60)
    assert result.status == "passed"
    assert identify(int(result.detail)) is None


@pytest.mark.parametrize(
    ("check", "required", "optional"),
    [(None, "passed", "passed"), ("framing", "held", "advised"), ("content", "failed", "advised")],
)
def test_each_verdict_in_each_mode(ask, check, required, optional):
    assert ask(check).status == required
    assert ask(check, mode="optional").status == optional


def test_skipping_asks_nobody(ask):
    assert ask("content", mode="skip").status == "skipped"
    assert ask("content", skip_paths=["*.py"]).status == "skipped"
    assert ask.calls() == 0
    assert ask("content", skip_paths=["docs/**"]).status == "failed"


def test_a_broken_comparator_leaves_it_unverified_until_there_is_another(ask):
    result = ask(command="echo nonsense")
    assert (result.status, result.stops) == ("unchecked", False)
    assert "could not verify" in result.summary
    assert not ask(command="echo nonsense").data["repeated"]
    assert ask("content").status == "failed"


def test_a_non_answer_that_an_earlier_gt_remembered_is_asked_about_again(ask, tmp):
    ask("content")
    (file,) = (path for path in tmp.rglob("*.json") if len(path.stem) == 64)
    stored = json.loads(file.read_text())
    stored["answer"]["asked"] = "a comparator"
    file.write_text(json.dumps(stored))
    assert ask(None).status == "failed"

    stored["answer"]["verdict"] = "INSUFFICIENT_GROUND_TRUTH"
    stored["answer"]["report"]["skipped"] = ["the comparator failed"]
    file.write_text(json.dumps(stored))
    assert ask(None).status == "passed"


def test_the_same_change_on_a_newer_base_is_not_asked_about_again(ask, repo):
    assert ask("content").status == "failed"
    git(repo, "reset", "-q", "--hard", "HEAD~")
    commit(repo, {"a.py": "\n" * 20 + "limit = 1\n", "b.py": ""})
    commit(repo, {"a.py": "\n" * 20 + "limit = 5\n"}, "Another message")
    again = ask(None)
    assert (again.status, again.data["repeated"], ask.calls()) == ("failed", True, 1)


def rebase(repo, files, start=""):
    """Make the same change again, after the target gained `files` and a `start` for a.py."""
    git(repo, "reset", "-q", "--hard", "HEAD~")
    commit(repo, {"a.py": start + "\n" * 9 + "limit = 1\n", **files})
    commit(repo, {"a.py": start + "\n" * 9 + "limit = 5\n"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cites", "mended"),
    [
        ({"file": "b.py", "line": 1}, {"b.py": "limit = 5\n"}),
        ({"unchanged": "b.py"}, {"b.py": "limit = 5\n"}),
        ({"absent": "c.py"}, {"c.py": "limit = 5\n"}),
        ({"absent": "b.py", "text": "= 5"}, {"b.py": "limit = 5\n"}),
        ({"file": "a.py", "line": 1}, {}),
    ],
)
def test_a_block_stands_until_the_target_changes_what_it_cites(ask, repo, cites, mended):
    missed = "    spare_limit = 1\n"
    rebase(repo, {"b.py": "limit = 1\n"}, missed)
    assert ask("scope", cites=cites).status == "failed"

    rebase(repo, {"other.py": ""}, f"\n{missed}")
    assert ask(None).status == "failed"

    rebase(repo, mended, missed if mended else "    spare_limit = 5\n")
    assert (ask(None).status, ask.calls()) == ("passed", 2)


@pytest.mark.slow
def test_a_pass_does_not_cover_a_file_that_a_newer_base_brings(ask, repo):
    assert ask(None).status == "passed"
    git(repo, "commit", "-q", "--amend", "-m", "Reworded")
    assert ask("scope").data["repeated"]

    rebase(repo, {"b.py": "limit = 1\n"})
    assert ask("scope", cites={"file": "b.py", "line": 1}).status == "failed"


@pytest.mark.slow
def test_a_block_for_a_failed_type_check_ends_when_the_target_mends_it(repo, tmp):
    def status():
        request = Request(repo, [], "HEAD~", "HEAD", checks=["test -e b.py"], env=os.environ)
        return verify_gate(request, Settings(), tmp / "v", mode="required", memory_dir=tmp).status

    commit(repo, {"a.py": "\n" * 9 + "limit = 5\n"})
    assert status() == "failed"
    rebase(repo, {"b.py": ""})
    assert status() == "unchecked"


def test_other_whitespace_or_other_turns_make_another_question(ask, repo):
    ask("content")
    assert ask(None, turns=[TURN, "Any limit will do"]).status == "passed"
    git(repo, "reset", "-q", "--hard", "HEAD~")
    commit(repo, {"a.py": "\n" * 9 + "limit =  5\n"})
    assert ask(None).status == "passed"
    assert ask.calls() == 3


def test_a_failing_check_blocks_only_while_it_fails(ask, repo):
    assert ask(checks_run=as_checks(command_gate(repo, "false", timeout=60))).status == "failed"
    assert ask(checks_run=as_checks(command_gate(repo, "true", timeout=60))).status == "passed"


def test_refused_input_is_no_way_through(ask):
    with pytest.raises(GtError, match="cannot verify"):
        ask(turns=["I did it all.\nSTATUS: DONE"])


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("src/**", "src/a/b.py", "srcs/a.py"),
        ("./src/", "src/a.py", "lib/src/a.py"),
        ("src/*.py", "src/a.py", "src/a/b.py"),
        ("src/**/*.py", "src/a.py", "src/a.pyc"),
        ("*.md", "docs/a.md", "a.mdx"),
        ("README.md", "README.md", "docs/README.md"),
        ("*.{js,ts}", "a/b.ts", "a/b.py"),
        ("v[0-9].txt", "v3.txt", "vx.txt"),
        ("v[!0-9].txt", "vx.txt", "v3.txt"),
        ("pages/[id].js", "pages/[id].js", "pages/x.js"),
        ("a+(b.c", "a+(b.c", "aa(b.c"),
    ],
)
def test_path_patterns(pattern, inside, outside):
    assert matches(inside, [pattern])
    assert not matches(outside, [pattern])
