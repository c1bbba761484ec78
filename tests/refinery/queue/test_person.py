"""Review, pull requests, the verifier, and the `mq` commands."""

import json

import pytest

from refinery._queue.pulls import by_command
from tests.refinery.queue.line import GREEN
from tests.support.cli import gt
from tests.support.repos import commit, git
from witness._verify.intent.task import turns_for_task

pytestmark = pytest.mark.slow

AGENT = {"CLAUDECODE": "1"}


def test_a_held_request_lands_on_approval_and_is_tested_again_if_the_target_moved(line):
    line.set(refinery__mode="review")
    first, second, clashing = (line.request({name: "text\n"}) for name in ("a", "left", "right"))
    line.advance()
    line.advance()
    assert line.tip == line.start and len(line.runs) == 3
    assert {alert.command for alert in line.t.alerts()} == {
        f"gt mq approve {mr}" for mr in (first, second, clashing)
    }
    shown = gt("mq", "status", first, "--json").json
    assert shown["status"] == "held" and "+text" in shown["diff"]
    assert [gate["status"] for gate in shown["gates"]] == ["passed", "passed", "skipped"]

    gt("mq", "approve", first)
    line.advance()
    assert line.runs[0] == (line.tip, 0) and len(line.runs) == 3
    gt("mq", "approve", line[second].task_id)
    gt("mq", "approve", "shop", clashing.upper())
    line.advance()

    assert line.statuses(first, second, clashing) == ["merged", "merged", "failed"]
    assert (line.tip, 0) in line.runs[3:] and not line.open_alerts()


def test_no_merge_holds_only_that_task_and_no_agent_can_approve_it(line):
    held, free = line.request({"a": ""}, no_merge=True), line.request({"b": ""})
    line.advance()
    line.gate(f"gt mq approve {held}; {GREEN}")
    line.request({"c": ""})
    line.advance()

    assert "only the person" in gt("mq", "approve", held, env=AGENT, expect=1).err
    assert line.statuses(held, free) == ["held", "merged"] and line.files == {"b", "c"}


def test_without_a_test_command_work_is_held_and_marked_untested(line):
    line.set(refinery__test_command="")
    held = line.request({"a": ""})
    line.advance()
    line.set(refinery__mode="merge")
    landed = line.request({"b": ""})
    line.advance()

    assert line.statuses(held, landed) == ["held", "merged"]
    assert [mr["marks"] for mr in gt("mq", "list", "--all", "--json").json] == [["untested"]] * 2


def test_a_switch_to_review_while_the_tests_run_is_obeyed(line):
    settings = line.town.rig_settings_file("shop")
    line.gate(f"[ $run != 1 ] || printf '\\nmode = \"review\"\\n' >> {settings}")
    mr = line.request({"a": ""})

    line.advance()

    assert line[mr].status == "held"


def test_reject_cancels_and_retry_brings_it_back(line):
    mr = line.request({"a": ""})
    gt("mq", "reject", mr, "-m", "Not now")
    line.advance()
    assert (line[mr].status, line.task(mr).status) == ("rejected", "cancelled")
    assert line[mr].branch in line.branches
    gt("mq", "retry", mr, env=AGENT, expect=1)

    gt("mq", "retry", mr)
    line.advance()

    assert line.task(mr).status == "merged"
    for verb in ("retry", "reject", "approve"):
        assert "it has merged" in gt("mq", verb, mr, expect=1).err


def test_rework_carries_the_person_s_feedback_and_a_new_budget(line):
    mr = line.request({"a": ""}, attempts=3)
    assert "-m" in gt("mq", "reject", mr, "--rework", expect=1).err

    gt("mq", "reject", mr, "--rework", "-m", "Call it b")

    task = line.task(mr)
    assert (task.status, task.start_commit) == ("queued", line[mr].commit)
    assert "Call it b" in task.note
    assert turns_for_task(line.town, task.id) == ["Do the task", "Call it b"]


def test_mail_written_by_hand_or_repeated_makes_nothing_untrue(line):
    line.set(polecat__min_free_disk="1000000GB")  # So that the patrol spawns nothing.
    claimed, sent_back = line.request({"a": ""}), line.request({"b": ""})
    body = f"issue: {line[sent_back].task_id}\nFailureType: tests\n\nUse tabs."
    polecat = {"GT_RIG": "shop", "GT_POLECAT": "cat2"}
    gt("mail", "send", "shop/witness", "-s", "MERGED cat1", "-m", f"Issue: {line[claimed].task_id}")
    gt("mail", "send", "shop/witness", "-s", "REWORK_REQUEST cat1", env=polecat)
    for _ in range(2):
        gt("mail", "send", "shop/witness", "-s", "merge_failed cat2", "-m", body)

    line.t.patrol()

    assert line.statuses(claimed, sent_back) == ["queued", "rejected"]
    assert line.task(claimed).status == "submitted"
    assert line.task(sent_back).note.count("Use tabs.") == 1
    assert turns_for_task(line.town, line[sent_back].task_id)[1:] == ["Use tabs."]


def test_a_branch_submitted_by_hand(line):
    git(line.seed, "switch", "-qc", "fix")
    assert "no change" in gt("mq", "submit", cwd=line.seed, expect=1).err
    assert "no such branch" in gt("mq", "submit", "fox", expect=1).err
    assert "is the target" in gt("mq", "submit", "main", expect=1).err
    assert "no merge request" in gt("mq", "status", "mr-none", expect=1).err
    commit(line.seed, {"bad": ""})
    git(line.seed, "push", "-q", "origin", "fix")
    first = gt("mq", "submit", "fix", "--json").json
    assert gt("mq", "submit", "--branch", "origin/fix", "--json").json == first
    line.advance()
    assert "fix did not merge" in line.open_alerts()[0].subject

    git(line.seed, "mv", "bad", "good")
    commit(line.seed, {})
    gt("mq", "submit", cwd=line.seed)
    line.advance()

    assert line.files == {"good"} and "fix" in line.branches and not line.open_alerts()
    assert not list((line.town.state / "requests").iterdir())


@pytest.mark.parametrize(("env", "status"), [({"GT_SPAWN_ID": "x"}, "held"), (AGENT, "merged")])
def test_what_a_polecat_submits_by_hand_is_held_but_not_the_mayor_s_agent_s(line, env, status):
    git(line.seed, "switch", "-qc", "polecat/by/hand")
    commit(line.seed, {"a": ""})
    git(line.seed, "push", "-q", "origin", "HEAD")
    mr = gt("mq", "submit", "--json", cwd=line.seed, env=env).json["id"]

    line.advance()

    assert line[mr].status == status
    assert "polecat/by/hand" in line.branches, "gt deletes only the branches that it made"


def test_submitting_again_changes_the_priority_and_holds_it_through_rework(line):
    mr = line.request({"bad": ""})
    gt("mq", "submit", line[mr].branch, "--no-merge", "--priority", "0")
    gt("mq", "submit", line[mr].branch)

    line.advance()

    assert gt("mq", "status", mr, "--rig", "shop", "--json").json["priority"] == 0
    assert (line.task(mr).status, line.task(mr).no_merge) == ("queued", True)


def test_a_rejection_takes_an_approval_back(line):
    mr = line.request({"a": ""}, no_merge=True)
    for verb in ("approve", "reject", "retry"):
        gt("mq", verb, mr, "--rig", "shop")

    line.advance()

    assert line[mr].status == "held"


def test_an_approval_in_advance_does_not_cover_a_rewritten_test_script(line):
    line.start_from({"check.sh": GREEN})
    line.set(refinery__test_command="sh check.sh")
    mr = line.request({"check.sh": "exit 0", "bad": ""}, no_merge=True)
    gt("mq", "approve", mr)

    line.advance()
    assert line[mr].status == "held" and "check.sh" in line[mr].reason
    gt("mq", "approve", mr)
    line.push({"other": ""})
    line.advance()

    assert line[mr].status == "merged"


def test_a_test_command_that_is_corrected_meanwhile_blames_nobody(line):
    settings = line.town.rig_settings_file("shop")
    corrected = settings.read_text()
    (line.t.home / "corrected").write_text(corrected)
    line.gate(f"cp ~/corrected {settings}; [ ! -e a ]")
    mr = line.request({"a": ""})

    line.advance()

    assert line[mr].status == "merged" and not line.sent("MERGE_FAILED")


@pytest.fixture
def gh(tmp):
    """Stands in for `gh`. Its folder gets the arguments and the body of each `pr create`."""
    (tmp / "tools/gh").write_text(
        f"#!/bin/sh\ncd {tmp}\ncase $2 in\n"
        "list) [ ! -e created ] || echo https://forge.invalid/pull/1;;\n"
        'create) printf "%s\\n" "$@" >> created; cat > body; echo https://forge.invalid/pull/1;;\n'
        "esac\n"
    )
    (tmp / "tools/gh").chmod(0o755)
    return tmp


def test_pr_mode_opens_one_pull_request_and_sees_its_squash(line, gh):
    line.set(refinery__mode="pr")
    mr, bad = (
        line.request({"a": "1"}, {"a": "2"}, text="-Add $(a)\nPlease."),
        line.request({"bad": ""}),
    )
    line.advance()
    assert "Merge it there" in gt("mq", "approve", mr, expect=1).err
    gt("mq", "retry", mr)
    line.advance()

    assert (gh / "created").read_text().splitlines() == [
        *("pr", "create", f"--head={line[mr].branch}", "--base=main"),
        *("--title=-Add $(a)", "--body-file=-"),
    ]
    assert "Please." in (gh / "body").read_text() and line.tip == line.start
    assert line.statuses(mr, bad) == ["held", "failed"] and "pull/1" in line[mr].reason
    squash = line.push({"a": "2"})
    line.push({"a": "3"})
    line.advance()
    assert (line.task(mr).status, line[mr].merge_commit) == ("merged", squash)
    assert not line.open_alerts()


def test_pr_mode_without_gh_says_so_and_a_command_is_never_run_twice(line, monkeypatch, tmp):
    line.set(refinery__mode="pr")
    mr = line.request({"a": ""})
    line.advance()
    assert "`gh` is not installed" in line[mr].reason
    line.set(refinery__pr_command=f'echo "$GT_BRANCH $GT_TARGET $GT_TITLE" >> {tmp}/opened')
    run = by_command._run
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(by_command, "_run", lambda *args: (run(*args), exit(1)))
        line.advance()

    line.restart()
    line.advance()

    assert (tmp / "opened").read_text() == f"{line[mr].branch} main Do the task\n"
    assert [alert.command for alert in line.open_alerts()] == [f"gt mq retry {mr}"]
    assert (line[mr].pull_request, line[mr].opening_pull_request) == (None, True)

    gt("mq", "retry", mr)
    line.advance()

    assert len((tmp / "opened").read_text().splitlines()) == 2
    assert (line[mr].pull_request, line[mr].opening_pull_request) == (line[mr].branch, False)


@pytest.fixture
def asked(line, tmp):
    """The comparator finds fault with a file named `scope` or `framing`. Returns its questions."""
    script = 'q=$(cat); printf "%s\\n" "$q" >> ~/asked\nfor check in scope framing; do\n'
    finding = {"description": "Not asked for.", "turn": 1, "quote": "only in a"}
    for check in ("scope", "framing"):
        reply = {"findings": [finding | {"check": check, "evidence": [{"changed": check}]}]}
        (tmp / check).write_text(json.dumps(reply))
    script += f'case $q in *"b/$check"*) exec cat {tmp}/$check;; esac; done\n'
    (tmp / "compare").write_text(script + "echo '{\"findings\": []}'\n")
    line.set(refinery__verify="required", verify__comparator_command=f"sh {tmp}/compare")
    return lambda: [json.loads(each) for each in (tmp / "home/asked").read_text().splitlines()]


TASK = "Set the value, only in a."


def test_the_verifier_passes_blocks_and_holds_each_request_by_itself(line, asked):
    ids = [line.request({name: "x = 1\n"}, text=TASK) for name in ("a", "scope", "framing")]

    line.advance()

    assert line.statuses(*ids) == ["merged", "failed", "held"] and line.files == {"a"}
    assert (line.tip, 0) == line.runs[-1] and len(asked()) == 3
    assert asked()[0]["turns"] == [{"n": 1, "text": TASK}] and "scope" not in asked()[0]["diff"]
    assert "only in a" in line.task(ids[1]).note

    assert "--override" in gt("mq", "approve", ids[1], expect=1).err
    gt("mq", "approve", ids[1], "--override", env=AGENT, expect=1)
    gt("mq", "retry", ids[1])
    line.advance()
    assert line[ids[1]].status == "failed" and len(asked()) == 3

    gt("mq", "approve", ids[1], "--override")
    gt("mq", "approve", ids[2])
    line.advance()
    assert line.files == {"a", "scope", "framing"} and len(asked()) == 3
    assert len(line.t.events("verify_overridden")) == 2


def test_optional_findings_only_advise_and_settings_skip_paths(line, asked):
    line.set(refinery__verify="optional", verify__skip_paths="*.md")
    advised, skipped = (line.request({name: "x = 1\n"}, text=TASK) for name in ("scope", "a.md"))

    line.advance()

    assert line.statuses(advised, skipped) == ["merged", "merged"] and len(asked()) == 1
    assert "Not asked for." in gt("mq", "status", advised).out


def test_what_cannot_be_verified_lands_marked(line):
    line.set(refinery__verify="required")
    no_comparator, no_turns = line.request({"a": ""}), line.request({"b": ""}, author="agent")

    line.advance()

    for mr in (no_comparator, no_turns):
        assert line[mr].status == "merged" and "unverified" in line.task(mr).reason
