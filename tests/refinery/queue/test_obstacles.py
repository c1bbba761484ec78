"""What is not a request's fault costs it nothing."""

import os
import shutil

import pytest

from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import Polecat
from refinery._queue.landing import deliver
from tests.refinery.queue.line import Line
from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout, write

pytestmark = pytest.mark.slow


def test_the_queue_pauses_while_the_remote_is_gone(line):
    mr = line.request({"a": ""})
    away = line.origin.rename(line.origin.with_name("away"))

    delays = [line.advance() for _ in range(8)]

    assert delays == [1, 2, 4, 8, 16, 32, 60, 60]
    assert line[mr].status == "queued" and "cannot fetch" in line[mr].reason
    assert len(line.t.alerts()) == 1
    away.rename(line.origin)
    line.advance()
    assert (line[mr].status, line.task(mr).attempts) == ("merged", 1) and not line.open_alerts()


def test_without_credentials_a_batch_waits_whole_and_is_not_tested_again(line):
    ids = line.request({"a": ""}), line.request({"b": ""})
    allowed = 'test -n "$TOKEN" || { echo Permission denied >&2; exit 1; }; git-receive-pack'
    git(line.repo, "config", "remote.origin.receivepack", allowed)

    line.advance()
    line.advance()
    assert "Permission denied" in line[ids[1]].reason and len(line.t.alerts()) == 1
    for mr in ids:
        gt("mq", "retry", mr, env={"TOKEN": "new"})
    line.advance()

    assert line.statuses(*ids) == ["merged", "merged"] and len(line.runs) == 1


def test_a_rejected_push_merges_nothing_and_says_why(line):
    ids = line.request({"a": ""}), line.request({"b": ""})
    hook = line.hook("pre-receive", "echo main is protected >&2; exit 1")

    line.advance()
    runs = len(line.runs)
    line.advance()

    assert line.statuses(*ids) == ["queued", "queued"] and line.tip == line.start
    assert "main is protected" in line[ids[0]].reason and "mode pr" in line[ids[0]].reason
    assert not line.sent("MERGED") and len(line.branches) == 3
    assert len(line.t.alerts()) == 1 and len(line.runs) == runs
    hook.unlink()
    line.advance()
    assert line.statuses(*ids) == ["merged", "merged"] and not line.open_alerts()


def test_one_request_that_the_remote_rejects_holds_up_no_other(line):
    ids = line.request({"unwelcome": ""}), line.request({"a": ""})
    line.hook("update", '[ "$1" != refs/heads/main ] || ! git cat-file -e "$3:unwelcome"')

    line.advance()

    assert line.statuses(*ids) == ["queued", "merged"]


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_refinery_that_dies_just_after_its_push_merges_once(line, monkeypatch, cancelled):
    line.set(refinery__strategy="squash")
    mr = line.request({"a": "1"})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(deliver, "mark_merged", lambda *_, **__: exit(1))
        line.advance()
    landed = line.tip
    later = line.push({"a": "2"})
    if cancelled:
        gt("task", "cancel", line[mr].task_id)

    line.restart()
    line.advance()

    assert (line[mr].status, line[mr].merge_commit, line.tip) == ("merged", landed, later)
    assert len(line.sent("MERGED")) == 1 and line.task(mr).status == "merged"
    assert len(line.t.mail()) == cancelled


def test_a_task_cancelled_while_its_batch_is_tested_does_not_merge(line):
    kept, dropped = line.request({"a": ""}), line.request({"b": ""})
    line.gate(f"[ $run != 1 ] || gt task cancel {line[dropped].task_id}")

    line.advance()

    assert line.statuses(kept, dropped) == ["merged", "rejected"] and line.files == {"a"}
    assert line.runs[1:] == [(line.tip, 0)]


def test_the_request_of_a_held_polecat_waits_for_its_release(line):
    mr = line.request({"a": ""})
    with writing(line.town) as db:
        db.need(Polecat, line[mr].task_id).phase = "completed"
    gt("polecat", "hold", "cat1")

    line.advance()
    assert [alert.command for alert in line.open_alerts()] == ["gt polecat release shop/cat1"]
    assert line.tip == line.start
    gt("polecat", "release", "cat1")
    line.advance()

    assert line[mr].status == "merged" and not line.open_alerts()
    assert git(line.repo, "for-each-ref", "refs/gt/requests"), "its sandbox still needs the pin"


def test_a_frozen_rig_does_nothing(line):
    mr = line.request({"a": ""})
    with writing(line.town) as db:
        db.town.frozen_file("shop").touch()

    assert line.advance() is None
    assert line[mr].status == "queued" and not line.runs


def test_a_branch_that_has_moved_on_is_kept_and_only_the_pinned_commit_lands(line):
    mr = line.request({"a": ""})
    git(line.seed, "pull", "-q", "origin", line[mr].branch)
    commit(line.seed, {"later": ""})
    git(line.seed, "push", "-q", "origin", f"HEAD:{line[mr].branch}")

    line.advance()

    assert line.files == {"a"} and line[mr].branch in line.branches


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen to sign")
def test_merges_are_signed_as_the_person_signs(line, tmp):
    mr = line.request({"a": ""})
    for key, value in (
        ("commit.gpgsign", "1"),
        ("gpg.format", "ssh"),
        ("user.signingkey", tmp / "k"),
    ):
        git(tmp, "config", "--global", key, value)
    line.advance()
    assert line[mr].status == "queued" and "signing key" in line[mr].reason

    assert os.system(f"ssh-keygen -q -t ed25519 -N '' -f {tmp}/k") == 0
    line.advance()

    assert "SSH SIGNATURE" in git(line.origin, "cat-file", "commit", "main")


@pytest.fixture
def own(town, tmp):
    """A rig whose target is in the person's checkout."""
    checkout = make_checkout(
        tmp / "own", {"README.md": "0\n", "notes": "0\n", ".gitignore": "*.db"}
    )
    gt("rig", "add", "own", checkout)
    return Line(town, "own", checkout)


def test_work_lands_in_a_checkout_around_the_person_s_edits(own):
    mr = own.request({"a": "1"})
    write(own.origin, {"notes": "staged", "draft": "new"})
    git(own.origin, "add", "notes")
    git(own.origin, "config", "merge.autoStash", "true")
    own.hook("commit-msg", 'echo "Hooked: yes" >> "$1"', own.origin / ".git")
    before = git(own.origin, "status", "--porcelain")

    own.advance()

    assert own[mr].status == "merged" and own.runs == [(own.tip, 0)]
    assert (own.origin / "a").read_text() == "1"
    assert git(own.origin, "status", "--porcelain") == before and own.branches == ["main"]
    assert "Hooked: yes" in git(own.origin, "log", "-1", "--format=%B")


@pytest.mark.parametrize(
    ("name", "theirs"), [("notes", "edit"), ("notes", None), ("new", "draft"), ("x.db", "ignored")]
)
def test_a_file_in_the_way_is_untouched_and_holds_up_only_its_request(own, name, theirs):
    blocked, free = own.request({name: "ours"}), own.request({"a": ""})
    path = own.origin / name
    path.write_text(theirs) if theirs else path.unlink()

    own.advance()

    assert own.statuses(blocked, free) == ["queued", "merged"] and name in own[blocked].reason
    assert (path.read_text() if path.exists() else None) == theirs
    assert len(own.open_alerts()) == 1
    path.write_text("0\n") if name == "notes" else path.unlink()
    own.advance()
    assert own[blocked].status == "merged" and not own.open_alerts()


def test_nothing_lands_in_mid_rebase(own):
    mr = own.request({"a": ""})
    theirs = commit(own.origin, {"notes": "1"})
    git(own.origin, "rebase", "--exec", "false", "HEAD^", check=False)

    own.advance()
    assert own.tip == theirs and "rebase is under way" in own[mr].reason
    git(own.origin, "rebase", "--abort")
    own.advance()

    assert own[mr].status == "merged" and len(own.runs) == 1


def test_the_target_moves_while_the_person_is_on_another_branch(own):
    own.request({"notes": "ours"})
    git(own.origin, "switch", "-qc", "elsewhere")
    write(own.origin, {"notes": "theirs"})

    own.advance()

    assert git(own.origin, "show", "main:notes") == "ours"
    assert (own.origin / "notes").read_text() == "theirs"
    assert git(own.origin, "rev-parse", "HEAD") == own.start


@pytest.mark.parametrize("checked_out", [True, False])
def test_landing_runs_none_of_the_checkout_s_hooks_there(own, checked_out):
    mr = own.request({"a.up": "text"})
    if not checked_out:
        git(own.origin, "switch", "-qc", "elsewhere")
    write(own.origin, {".git/info/attributes": "*.up filter=upper"})
    git(own.origin, "config", "filter.upper.smudge", "tr a-z A-Z")
    git(own.origin, "config", "filter.upper.clean", "tr A-Z a-z")
    for name in ("post-merge", "reference-transaction", "pre-receive", "update", "post-receive"):
        own.hook(name, f'echo "{name} $PWD" >> ~/ran', own.origin / ".git")
    (own.t.home / "ran").touch()

    own.advance()

    assert own[mr].status == "merged" and own[mr].branch not in own.branches
    assert str(own.origin) not in (own.t.home / "ran").read_text()
    assert not checked_out or (own.origin / "a.up").read_text() == "TEXT"


@pytest.mark.parametrize("refs", ["files", "reftable"])
@pytest.mark.parametrize("operation", ["revert", "cherry-pick"])
def test_nothing_lands_in_mid_revert_or_cherry_pick(town, tmp, refs, operation):
    checkout = tmp / "own"
    options = ["--ref-format=reftable"] if refs == "reftable" else []
    if not git(tmp, "init", *options, checkout, check=False):
        pytest.skip("this git has no reftable")
    first, *_, last = (commit(checkout, {"notes": text}) for text in "012")
    gt("rig", "add", "own", checkout)
    own = Line(town, "own", checkout)
    mr = own.request({"a": ""})
    git(checkout, operation, first, check=False)
    git(checkout, "checkout", "HEAD", "--", "notes")  # The conflict is resolved, but no more.

    own.advance()
    assert own.tip == last and f"{operation} is under way" in own[mr].reason
    git(checkout, operation, "--abort")
    own.advance()

    assert own[mr].status == "merged"


def test_a_target_that_is_another_name_for_the_checked_out_branch_moves_its_files(own):
    git(own.origin, "symbolic-ref", "refs/heads/master", "refs/heads/main")
    own.request({"a": "1"}, target="master")

    own.advance()

    assert own.files >= {"a"} and git(own.origin, "status", "--porcelain") == ""


def test_a_deleted_worktree_that_had_the_target_is_named_with_what_mends_it(own, tmp):
    mr = own.request({"a": "1"})
    git(own.origin, "switch", "-qc", "elsewhere")
    git(own.origin, "worktree", "add", "-q", tmp / "gone", "main")
    shutil.rmtree(tmp / "gone")

    own.advance()
    assert own.tip == own.start and "worktree prune" in own.t.mail()[-1]["body"]
    git(own.origin, "worktree", "prune")
    own.advance()

    assert own[mr].status == "merged"


def test_status_gives_the_whole_cause_of_a_request_that_cannot_land(town, tmp):
    checkout = tmp / ("a-long-way-down-" * 4) / "project"
    checkout.parent.mkdir()
    git(tmp, "clone", "-q", town.origin, checkout)
    gt("rig", "add", "mine", checkout)
    line = Line(town, "mine", checkout)
    line.request({"settings.py": "new"})
    (checkout / "settings.py").write_text("unsaved")
    line.advance()

    rows = gt("status", "mine").out.splitlines()

    advice = "it would overwrite your unsaved settings.py Commit, stash or move what is in the way."
    assert advice in " ".join(" ".join(rows).split())
    assert [row for row in rows if len(row) > 80] == [f"    git -C {checkout} status"]
