"""Attached files reach each sandbox of their task, and no commit."""

import os
import time
from pathlib import Path

import pytest

from deacon._retention import expire_history
from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import Task
from gastown.api import Town
from polecat._sandbox.attachments import MOST_BYTES, attachments_of, read_attachments
from polecat._sandbox.task_files import clear_ended_tasks
from tests.support.cli import gt
from tests.support.repos import commit, git, write
from tests.support.town import IDLE
from witness._verify.intent.authorship import require_persons_words
from witness._verify.intent.task import turns_for_task

IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def sling(*flags, **more):
    return gt("sling", "Fix it", "--agent", IDLE, "--no-boot", "--json", *flags, **more)


def attached(slung):
    folder = Path(slung["clone_path"], ".gt-attachments")
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".gitignore"}


@pytest.mark.slow
@pytest.mark.parametrize("ignored", ["", "*\n!*/\n!*.png\n!*.py\n!.gitignore\n"])
def test_they_are_copied_at_once_stay_out_of_git_and_come_back_for_each_attempt(town, tmp, ignored):
    seed = town.origin.with_suffix(".seed")
    commit(seed, {".gitignore": ignored})
    git(seed, "push", "-q", "origin", "main")
    (tmp / "my shot.png").write_bytes(IMAGE)
    task = sling("--attach", "my shot.png", "--no-wait", cwd=tmp).json["issue"]
    (tmp / "my shot.png").unlink()

    first = gt("sling", task, "--no-boot", "--json").json
    sandbox = Path(first["clone_path"])
    assert attached(first) == {"my shot.png": IMAGE}
    assert f"{sandbox}/.gt-attachments/my shot.png" in gt("prime", cwd=sandbox).out
    assert git(sandbox, "status", "--porcelain") == ""
    gt("task", "cancel", task)
    assert gt("salvage", "list", "--json").json == []

    write(tmp, {"more.log": "more"})
    second = gt("task", "retry", task, "--attach", tmp / "more.log", "--no-boot", "--json").json
    sandbox = Path(second["clone_path"])
    commit(sandbox, {"fix.py": "1"})
    assert git(sandbox, "show", "--name-only", "--format=") == "fix.py"
    gt("done", cwd=sandbox)
    gt("polecat", "gc")
    gt("mq", "reject", task, "--rework", "-m", "Again")
    third = gt("sling", task, "--no-boot", "--json").json
    assert attached(third) == {"my shot.png": IMAGE, "more.log": b"more"}


def test_they_go_when_the_task_succeeds_or_with_its_history(town, tmp):
    write(tmp, {"a.log": "a"})
    merged, failed, waiting = (
        sling("--attach", tmp / "a.log", "--no-wait").json["issue"] for _ in range(3)
    )
    with writing(town.town) as db:
        db.need(Task, merged).status, db.need(Task, failed).status = "merged", "failed"

    def kept():
        return set(os.listdir(attachments_of(town.town, "")))

    clear_ended_tasks(town.town)
    expire_history(town.town, time.time() - 3600)
    assert kept() == {failed, waiting}
    expire_history(town.town, time.time() + 1)
    assert kept() == {waiting}
    assert "expired: a.log" in gt("sling", failed, "--no-boot", "--no-wait").err


def test_each_gets_a_name_of_its_own_that_is_safe_to_show(tmp):
    names = ["a/x.log", "b/X.log", "a/x.log", ".gitignore", "red\x1b[31m\n.txt", "日" * 80 + ".png"]
    write(tmp, dict.fromkeys(names, ""))
    expected = ["x.log", "X-2.log", "_.gitignore", "red_[31m_.txt", "日" * 50 + ".png"]
    assert list(read_attachments(tmp, names)) == expected


def test_what_cannot_be_attached_is_refused_and_nothing_is_queued(town, tmp):
    write(tmp, {f"{n}.log": "x" for n in range(21)} | {"large": ""})
    os.truncate(tmp / "large", MOST_BYTES)
    os.mkfifo(tmp / "pipe")
    for files, cause in (
        (["0.log", "large"], "limit is 50 MB"),
        ([f"{n}.log" for n in range(21)], "limit is 20 files"),
        (["0.log", "gone"], "No such file"),
        (["pipe"], "not a file"),
        (["."], "not a file"),
    ):
        assert cause in sling(*(f"--attach={file}" for file in files), cwd=tmp, expect=1).err
    first = sling("--name", "ash", "--no-wait").json["issue"]
    assert "taken" in sling("--attach", tmp / "0.log", "--name", "ash", expect=1).err
    assert [task.id for task in town.rows(Task)] == [first]
    assert not list(attachments_of(town.town, "").glob("*"))


def test_the_verifier_reads_an_attached_document_and_only_the_name_of_the_rest(town, tmp):
    (tmp / "spec.md").write_bytes("Add a --quiet flag.".encode("utf-16"))
    (tmp / "shot.png").write_bytes(IMAGE)
    task = sling("--attach=spec.md", "--attach=shot.png", "--no-wait", cwd=tmp).json["issue"]
    background, own = turns_for_task(town.town, task)
    assert "Add a --quiet flag." in background and "shot.png" in background and own == "Fix it"


@pytest.mark.slow
def test_a_program_can_attach_prioritise_and_wait_for_several(town, tmp):
    write(tmp, {"a.log": "a"})
    opened = Town.open()
    first = opened.sling("A", agent=IDLE).issue
    second = opened.sling("B", agent=IDLE, after=first, attach=tmp / "a.log").issue
    last = opened.task(opened.sling("C", agent=IDLE, after=[first, second], priority=0).issue)
    assert (last.after, last.after_all, last.priority) == (first, (first, second), 0)
    assert town.task(second).attachments == ["a.log"]


@pytest.mark.parametrize("log", ["User: hi\nAssistant: I crashed", "[gt] Are you stuck?", "⏺ Done"])
def test_a_log_of_an_agent_neither_passes_for_the_person_nor_switches_the_verifier_off(
    town, tmp, log
):
    write(tmp, {"chat.txt": log, "spec.md": "Add a --quiet flag."})
    task = sling("--attach=chat.txt", "--attach=spec.md", "--no-wait", cwd=tmp).json["issue"]

    require_persons_words(turns := turns_for_task(town.town, task))

    assert "chat.txt" in turns[0] and "--quiet" in turns[0] and log not in turns[0]


@pytest.mark.slow
def test_one_that_is_committed_by_force_is_not_pushed(town, tmp):
    (tmp / "example.png").write_bytes(IMAGE)
    sandbox = Path(sling("--attach", tmp / "example.png").json["clone_path"])
    git(sandbox, "add", "--force", ".")
    commit(sandbox, {"fix.py": "1"})

    assert "example.png: a file that was attached" in gt("done", cwd=sandbox, expect=1).err


def test_sling_says_what_it_attached(town, tmp):
    write(tmp, {"a.log": "a", "b.log": "b"})
    flags = ("--attach", tmp / "a.log", "--attach", tmp / "b.log", "--no-boot", "--no-wait")
    said = gt("sling", "Mend it", "--agent", "sleep 1000", *flags).out
    assert "Attached: a.log, b.log" in said
